"""The ways to train a model. They share the head, the matcher, the losses and the loop."""

from hyrs.training.recipes.base import Recipe, Schedules, Task
from hyrs.training.recipes.end_to_end import PAPER
from hyrs.training.recipes.staged import FAST

__all__ = ["FAST", "PAPER", "RECIPES", "Recipe", "Schedules", "Task"]

RECIPES: dict[str, Recipe] = {recipe.name: recipe for recipe in (FAST, PAPER)}

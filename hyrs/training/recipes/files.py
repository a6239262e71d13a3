"""Recipes as TOML files: the name of a built-in one, and the settings that differ from it."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import tomlkit

from hyrs.config import ModelConfig
from hyrs.config.backbones import BACKBONES
from hyrs.config.schema import parse, plain
from hyrs.errors import HyrsError
from hyrs.training.recipes import FAST, RECIPES, Recipe
from hyrs.training.recipes.base import DESIGN

T = TypeVar("T")


def read_recipe(path: Path | None, name: str | None = None) -> Recipe:
    """`name` is the recipe to start from, which the file may give instead."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
        named = settings.pop("recipe", name or FAST.name)
        if name not in (None, named):
            raise ValueError(f"its recipe is {named}, not {name}")
        if isinstance(backbone := settings.get("backbone"), str):
            settings["backbone"] = plain(_named("backbone", backbone, BACKBONES))
        return _changed(_named("recipe", named, RECIPES), settings)
    except (ValueError, RecursionError) as error:
        raise HyrsError(f"Cannot use {path or '--recipe'}: {error}.") from error


def recipe_of(config: ModelConfig) -> Recipe:
    """That which trains such a model from the start."""
    if config.recipe not in RECIPES:
        raise HyrsError(f"This model was not made by `hyrs train`: its recipe is {config.recipe}.")
    stored = plain(replace(config, proposals=config.proposals.untaught()))
    design = {name: stored[name] for name in DESIGN}
    return _changed(RECIPES[config.recipe], design | config.training.get("settings", {}))


def to_toml(recipe: Recipe) -> str:
    return tomlkit.dumps({"recipe": recipe.name} | _stated(plain(recipe)))


def _named(what: str, name: object, choices: Mapping[str, T]) -> T:
    if str(name) not in choices:
        raise ValueError(f"there is no {what} {name}. Choose from {', '.join(choices)}")
    return choices[str(name)]


def _changed(recipe: Recipe, settings: dict[str, Any]) -> Recipe:
    return parse(type(recipe), _merged(plain(recipe), settings))


def _merged(base: Any, changes: Any) -> Any:
    """Tables are merged key by key, unless they are of different kinds."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if "kind" in base and changes.get("kind", base["kind"]) != base["kind"]:
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _stated(settings: dict[str, Any]) -> dict[str, Any]:
    """TOML has no way to write None."""
    return {
        key: _stated(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if value not in (None, [])
    }

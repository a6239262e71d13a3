"""Operating points, each with a name. At one of them, all heads report as many boxes."""

from dataclasses import dataclass, replace

import numpy as np

from hyrs.analysis.decide import Decision, decide
from hyrs.analysis.metrics import Scoring, matched_run, rank_within
from hyrs.analysis.run import Run
from hyrs.rules import Rules, Thresholds

DEFAULT_BUDGET = 10


@dataclass(frozen=True)
class Budget:
    """Scores mean different things in different heads, so a cut would favour the boldest."""

    radius: float
    known: int  # Boxes in all the images together.
    unknown: int  # Boxes an image.

    @classmethod
    def of(cls, run: Run, thresholds: Thresholds, unknown: int = DEFAULT_BUDGET) -> "Budget":
        """As many known boxes as this run has at these thresholds."""
        known = int(decide(run, thresholds).known.sum())
        return cls(run.rules.under(thresholds).radius, known, unknown)

    def __str__(self) -> str:
        return (
            f"Equal budget: each head's best {self.unknown} unknown boxes an image and its best "
            f"{self.known:,} known boxes in all, at τρ = {self.radius:g}."
        )

    def decide(self, run: Run) -> Decision:
        ranked = decide(run, Thresholds(self.radius).ranked())
        rows, kept = ranked.best_first, np.zeros(len(run), bool)
        known, unknown = rows[~ranked.unknown[rows]], rows[ranked.unknown[rows]]
        kept[known[: self.known]] = True
        kept[unknown[rank_within(run.image[unknown]) < self.unknown]] = True
        label = np.where(kept, ranked.label, len(run.classes) + 1)
        return replace(ranked, label=label, detected=kept, unknown=ranked.unknown & kept)

    def metrics(self, run: Run) -> dict[str, float]:
        """Recalls of just these boxes, so that two heads differ by what only one of them finds."""
        scoring = Scoring(matched_run(run, self.decide(run)))
        return {
            "Known recall": scoring.precision_and_recall()["Recall"],
            f"U-Recall@{self.unknown}": float(scoring.unknown_recall(self.unknown)[0]),
        }


def subject_of(model: str, data: str, run: Run, total: int = 0) -> str:
    """What a figure or a table is of. `total` is how many images the data has, if known."""
    count = len(run.images)
    images = f"of its {total:,} images" if count < total else "image" + "s" * (count != 1)
    return f"{model} on {data}, {count:,} {images}."


def ranked_output(run: Run, thresholds: Thresholds) -> str:
    """The name of the operating point at which benchmarks score."""
    tau = run.rules.under(thresholds).radius
    return f"Ranked output: no score cuts, at most 100 unknown boxes an image, τρ = {tau:g}."


def at_thresholds(run: Run, thresholds: Thresholds) -> str:
    """The name of the operating point at which users detect."""
    rules = run.rules.under(thresholds)
    return f"At τρ = {rules.radius:g}, objectness {rules.objectness:g} and {score_cut(rules)}."


def score_cut(rules: Rules) -> str:
    return "each class's own score" if rules.class_scores else f"class score {rules.score:g}"

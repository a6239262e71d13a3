"""What a lesson concludes from its check: which classes to learn, and the threshold of each."""

from collections.abc import Mapping

import numpy as np

from hyrs.config import ModelConfig
from hyrs.data.labels.boxes import BACKGROUND
from hyrs.outcome import Outcome
from hyrs.training.incremental.check import Checked, Found

CUTS = np.arange(0.15, 0.75, 0.01)
DOUBT = 25  # With this many held-out labels, their threshold and the usual one count the same.
MARGIN = 0.03  # By how much a trial must beat the parent on a class that the parent knows.


def judged(
    parent: ModelConfig, counts: Mapping[str, int], checks: Mapping[str, Checked], usual_cut: float
) -> list[Outcome]:
    """A known class is taught again only if that is shown to help."""
    outcomes = []
    for name in sorted(set(counts) - {BACKGROUND}):
        is_new, kept = name not in parent.classes, parent.rules.least_score(name)
        if (check := checks.get(name)) is None:
            outcomes.append(Outcome(name, is_new, usual_cut if is_new else kept))
            continue
        before, after = check.parent, check.student
        cut = threshold(after, usual_cut)
        gains = after.average_precision - before.average_precision, after.f1(cut) - before.f1(kept)
        taught = is_new or (min(gains) >= 0 and max(gains) > MARGIN)
        scores = (
            None if is_new else round(before.average_precision, 3),
            round(after.average_precision, 3),
        )
        outcomes.append(Outcome(name, taught, cut if taught else kept, after.labels, *scores))
    return outcomes


def threshold(found: Found, usual: float) -> float:
    """The middle of the cuts that give nearly the best F1, drawn toward the usual one."""
    f1 = np.array([found.f1(cut) for cut in CUTS])
    if not f1.any():
        return usual
    best = np.average(CUTS, weights=(f1 / f1.max()) ** 10)
    return round(float(usual + (best - usual) * found.labels / (found.labels + DOUBT)), 2)

"""The numbers by which proposals become detections: a model's own, and those that a user sets."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from hyrs.errors import HyrsError


@dataclass(frozen=True)
class Thresholds:
    """What a user sets. One that is left as None is the model's own."""

    radius: float | None = None  # τρ: below it a proposal may be unknown, and from it up, known.
    objectness: float | None = None  # The least objectness of an unknown.
    score: float | None = None  # The least class score of a known.

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            if not 0 <= value <= 1:
                raise HyrsError(f"The {name} threshold must be from 0 to 1, not {value}.")

    @property
    def given(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def ranked(self) -> "Thresholds":
        """Without the score cuts: the output that benchmarks score."""
        return replace(self, objectness=0, score=0)


@dataclass(frozen=True, kw_only=True)
class Rules:
    """All that `decide` needs beside a run's rows. A model stores them, and its runs carry them.

    An unknown's score is its objectness, times
    min(1, lone_weight + twin_gain * repeats) ** twin_power, times
    (1 - familiarity / familiarity_limit) ** novelty_power. A power of 0 switches its factor off.
    """

    radius: float = 0.3  # The default of each of the three `Thresholds`.
    objectness: float = 0.55
    score: float = 0.3
    class_scores: tuple[tuple[str, float], ...] = ()  # In place of `score`, for taught classes.

    known_nms: float = 0.5  # Above this IoU, two boxes of one known class are duplicates.
    nested: float = 1  # They are duplicates too if more than this share of one lies in the other.
    unknown_nms: float = 0.45  # Above this IoU, two unknowns are duplicates.
    cover_iou: float = 0.5  # Above this IoU, an unknown lies on a known detection.
    confident: float = 0.3  # No unknown is reported on a known detection with this score.
    nameless: float = 0  # Below this class score a proposal may be unknown, whatever its radius.
    faint: float = 0.1  # Without HUL, a proposal whose class score is lower may be unknown.

    lone_weight: float = 0.2
    twin_gain: float = 1.6
    twin_power: float = 1 / 2
    familiarity_limit: float = 1.2
    novelty_power: float = 1 / 3

    def __post_init__(self) -> None:
        unbounded = {"twin_gain": 0, "twin_power": 0, "novelty_power": 0, "familiarity_limit": 1}
        numbers = {name: value for name, value in vars(self).items() if name != "class_scores"}
        numbers |= {f"class_scores.{name}": value for name, value in self.class_scores}
        for name, value in numbers.items():
            low, high = (unbounded[name], float("inf")) if name in unbounded else (0, 1)
            if not isinstance(value, int | float) or not low <= value <= high:
                span = f"at least {low}" if name in unbounded else "from 0 to 1"
                raise HyrsError(f"The rule {name} must be a number {span}, not {value!r}.")

    def under(self, thresholds: Thresholds) -> "Rules":
        """With a user's thresholds in place of the model's. Their score holds for every class."""
        given: dict[str, Any] = thresholds.given
        return replace(self, **given, class_scores=() if "score" in given else self.class_scores)

    def least_score(self, name: str) -> float:
        return dict(self.class_scores).get(name, self.score)

    @property
    def cuts(self) -> dict[str, Any]:
        """The thresholds alone, for the record of a result."""
        cuts = {"radius": self.radius, "objectness": self.objectness, "score": self.score}
        return cuts | ({"class_scores": dict(self.class_scores)} if self.class_scores else {})

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"class_scores": dict(self.class_scores)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Rules":
        names = [rule.name for rule in fields(cls)]
        if strays := sorted(set(stored) - set(names)):
            raise HyrsError(f"There is no rule {strays[0]!r}. The rules are: {', '.join(names)}.")
        by_class = tuple(dict(stored.get("class_scores", ())).items())
        return cls(**{**stored, "class_scores": by_class})


# Models and runs of format 1 store no rules, and were made for these. They must never change.
FORMAT_1_RULES = Rules(
    radius=0.3,
    objectness=0.55,
    score=0.3,
    class_scores=(),
    known_nms=0.5,
    nested=1,
    unknown_nms=0.45,
    cover_iou=0.5,
    confident=0.3,
    nameless=0,
    faint=0.1,
    lone_weight=0.2,
    twin_gain=1.6,
    twin_power=1 / 2,
    familiarity_limit=1.2,
    novelty_power=1 / 3,
)

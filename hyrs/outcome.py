"""What a lesson did about one class, as its model records it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """The scores are average precisions on held-out labels, from 0 to 1."""

    name: str
    taught: bool  # Or else the parent's way of finding it is kept.
    threshold: float
    held_out: int = 0
    parent: float | None = None
    trial: float | None = None

    def __str__(self) -> str:
        did = f"learned, with threshold {self.threshold:g}" if self.taught else "left as it was"
        if self.trial is None:
            return f"{self.name}: {did}. There are too few labels to check a lesson on it."
        before = "" if self.parent is None else f", and the parent {100 * self.parent:.0f}"
        scores = f"a trial scored {100 * self.trial:.0f} AP{before}"
        return f"{self.name}: {did}. On {self.held_out} held-out labels {scores}."

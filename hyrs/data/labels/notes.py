"""What reading left out or repaired, as a short summary."""

from collections import Counter

SHOWN = 3  # Examples of each reason.
DETECTIONS = "Files left out because they hold detections (name one to use it as labels)"
SKIPPED = "Label files skipped because they cannot be read"
UNREADABLE = "Images skipped because they or their labels cannot be read"


class Notes:
    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._examples: dict[str, list[str]] = {}

    def say(self, sentence: str) -> None:
        self._examples.setdefault(sentence, [])

    def count(self, reason: str, example: object = "", times: int = 1) -> None:
        if times:
            self._counts[reason] += int(times)
            examples, text = self._examples.setdefault(reason, []), str(example).rstrip(".")
            if text and text not in examples and len(examples) <= SHOWN:
                examples.append(text)

    def lines(self) -> list[str]:
        """One for each reason, however many files it applies to."""
        return [
            f"{reason}: {self._counts[reason]:,}{some_of(examples)}."
            if reason in self._counts
            else reason
            for reason, examples in self._examples.items()
        ]

    def after(self, sentence: str) -> str:
        """An error's message, with all that may explain it."""
        return " ".join([sentence, *self.lines()])


def some_of(examples: list[str]) -> str:
    shown = examples[:SHOWN] + ["and more"] * (len(examples) > SHOWN)
    return f" ({'; '.join(shown)})" if shown else ""

"""How far a long job has come, as data that one process can pass to another."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float  # The share of the whole job, from 0 to 1.

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, line: str) -> "Progress":
        return cls(**json.loads(line))


Report = Callable[[Progress], object]

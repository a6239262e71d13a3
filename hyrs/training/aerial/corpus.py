"""The data sets that a general model is built from."""

import tomllib
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hyrs.config.schema import Count, Positive, Share, Size, parse
from hyrs.data.imagery.files import find_images, open_scene
from hyrs.data.labels.boxes import CROWD, Labels, class_key
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.layouts import read_split
from hyrs.errors import HyrsError
from hyrs.training.views.render import View
from hyrs.training.views.roles import NO_CLASS, Role

BUILT_IN = Path(__file__).with_suffix(".toml")


@dataclass(frozen=True)
class Source:
    """The built-in file explains each field."""

    path: str
    views: Size
    zoom: tuple[Positive, Positive]
    split: str = "all"
    without: tuple[str, ...] = ()  # Images that are kept for tests.
    having: tuple[str, ...] = ()
    unlabelled: tuple[str, ...] = ()
    windows: Count = 0
    side: Size = 512
    segmented: Share = 0
    pasted: bool = True

    def samples(self, root: Path) -> list[Sample]:
        if self.split == "unlabelled":
            paths = find_images([root / self.path])
            found = [Sample(p, Labels.of([]), p.name, open_scene(p).size) for p in paths]
        else:
            found = read_split(root / self.path, self.split).samples
        found = [sample for sample in found if sample.name not in self.without]
        return [s for s in found if not self.having or set(self.having) & set(s.labels.names)]


@dataclass(frozen=True)
class Corpus:
    classes: tuple[str, ...]
    synonyms: dict[str, tuple[str, ...]]
    sources: dict[str, Source]

    @classmethod
    def read(cls, path: Path = BUILT_IN) -> "Corpus":
        try:
            return parse(cls, tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except ValueError as error:
            raise HyrsError(f"{path}: {error}") from error

    def class_of(self, label: str) -> str | None:
        """The known class that a data set's label is a kind of."""
        for name in self.classes:
            if class_key(label) in map(class_key, (name, *self.synonyms.get(name, ()))):
                return name
        return None

    def view_of(self, sample: Sample, source: str) -> View:
        ids = {
            n: self.classes.index(k) for n in set(sample.labels.names) if (k := self.class_of(n))
        }
        classes = np.array([ids.get(name, NO_CLASS) for name in sample.labels.names], np.int64)
        crowd = sample.labels.kinds == CROWD
        roles = np.select([crowd, classes == NO_CLASS], [Role.IGNORED, Role.OBJECT], Role.KNOWN)
        return View(
            *(sample.open().pixels, sample.labels.boxes_xyxy, np.where(crowd, NO_CLASS, classes)),
            roles,
            source=source,
            unlabelled=tuple(map(self.classes.index, self.sources[source].unlabelled)),
        )

    def windows(self, samples: list[Sample], source: str) -> list[Sample]:
        """Those that SAM segments: each round a label, if its image has one."""
        rng, settings = np.random.default_rng(zlib.crc32(source.encode())), self.sources[source]
        windows = []
        for index in np.resize(rng.permutation(len(samples)), settings.windows):
            sample = samples[index]
            size, boxes = np.array(sample.size), sample.labels.boxes_xyxy
            span = np.minimum(size, settings.side)
            focus = (
                boxes[rng.integers(len(boxes))].reshape(2, 2).mean(0) if len(boxes) else size / 2
            )
            x, y = (
                (focus - span * rng.uniform(0.25, 0.75, 2))
                .clip(0, size - span)
                .astype(int)
                .tolist()
            )
            windows.append(sample.part((x, y, x + int(span[0]), y + int(span[1]))))
        return windows

"""The general model's training views: real ground at many scales, with objects pasted on some."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from hyrs.geometry.overlap import extents, share_inside
from hyrs.training.aerial.corpus import Corpus
from hyrs.training.aerial.cutouts import cut_out, paste_rows, radial_sprite
from hyrs.training.aerial.segments import outlined_labels, segments_of, with_segments
from hyrs.training.views.looks import vary_look
from hyrs.training.views.render import View, covered_share, map_boxes, turn
from hyrs.training.views.roles import NO_CLASS, Role
from hyrs.training.views.shapes import paste_shapes

SIDES = (336, 420, 476, 560, 644)  # All but the first span two of the backbone's windows.
SIDE_SHARES = (0.15, 0.25, 0.3, 0.2, 0.1)
SMALLEST = 6  # Pixels. A smaller object is ignored.
GROUPS = ("harbor",)
WATER = ("ship", "harbor")
EVERYWHERE = ("nwpu", "naip", "dota")  # Never left out, so any view may use their cut-outs.
RADIAL = "radial"


@dataclass(frozen=True)
class Pasted:
    share: float
    lengths: tuple[float, float]  # Pixels.


PASTED = {
    "airplane": Pasted(0.12, (22, 120)),
    "ship": Pasted(0.12, (20, 100)),
    "storage tank": Pasted(0.05, (9, 70)),
    "tennis court": Pasted(0.02, (30, 110)),
    "vehicle": Pasted(0.22, (13, 90)),
    RADIAL: Pasted(0.17, (22, 150)),
    None: Pasted(0.3, (12, 90)),
}


class Scenes:
    """A view depends only on its source and its number, and names each source that it shows."""

    def __init__(self, corpus: Corpus, root: Path, seed: int = 0) -> None:
        self.corpus, self.seed = corpus, seed
        self.samples = {name: source.samples(root) for name, source in corpus.sources.items()}
        self.segmented = defaultdict[str, list[View]](list)
        self.sprites = defaultdict[str | None, dict[str, list[Image.Image]]](dict)
        groups = [k for k, name in enumerate(corpus.classes) if name in GROUPS]
        windows = [(n, w) for n, s in self.samples.items() for w in corpus.windows(s, n)]
        for source, window in tqdm(windows, "Segmenting", unit="window"):
            self._segment(corpus.view_of(window, source), groups)

    def __iter__(self) -> Iterator[View]:
        numbers = [(n, k) for n, source in self.corpus.sources.items() for k in range(source.views)]
        return (self.view(*number) for number in tqdm(numbers, "Features", unit="view"))

    def view(self, source: str, number: int) -> View:
        rng = np.random.default_rng([self.seed, zlib.crc32(source.encode()), number])
        settings, samples = self.corpus.sources[source], self.samples[source]
        if self.segmented[source] and rng.random() < settings.segmented:
            whole = self.segmented[source][rng.integers(len(self.segmented[source]))]
        else:
            whole = self.corpus.view_of(samples[number % len(samples)], source)
        zoom = math.exp(rng.uniform(*np.log(settings.zoom))) if rng.random() < 0.85 else 1
        view = _cut(whole, zoom, rng)
        view = turn(view, rng) if rng.random() < 7 / 8 else view
        names = {self.corpus.classes[k] for k in whole.classes if k != NO_CLASS}
        on_water, draw = not names.isdisjoint(WATER), rng.random()
        if settings.pasted and draw < (0.65 if on_water else 0.3):
            for _ in range(rng.integers(2, 6)):
                view = self._with_rows(view, on_water, rng)
        elif draw > 0.88:
            image = Image.fromarray(view.pixels)
            shapes = paste_shapes(image, int(rng.integers(3, 9)), rng, rng.random() < 0.3)
            view = _pasted_over(view, image, shapes, NO_CLASS)
        return replace(view, pixels=np.array(vary_look(Image.fromarray(view.pixels), rng)))

    def _segment(self, view: View, groups: list[int]) -> None:
        segments = segments_of(view)
        marked, clear = with_segments(view, segments, groups)
        self.segmented[view.source].append(marked)
        labels = zip(
            outlined_labels(view), segments.label_logits, segments.label_quality, strict=True
        )
        objects = [
            (view.classes[label], logits, view.boxes_xyxy[label])
            for label, logits, quality in labels
            if quality > 0.6 and 18 < extents(view.boxes_xyxy)[label] < 170
        ]
        if view.source in EVERYWHERE:
            objects += [
                (NO_CLASS, segments.masks[k] - 0.5, segments.boxes_xyxy[k]) for k in clear[:3]
            ]
        for class_id, logits, box in objects:
            if sprite := cut_out(view.pixels, logits, box):
                name = None if class_id == NO_CLASS else self.corpus.classes[class_id]
                self.sprites[name].setdefault(view.source, []).append(sprite)

    def _with_rows(self, view: View, on_water: bool, rng: np.random.Generator) -> View:
        names, shares = list(PASTED), [pasted.share for pasted in PASTED.values()]
        name = (
            "ship" if on_water and rng.random() < 0.8 else names[rng.choice(len(names), p=shares)]
        )
        shown = view.source.split("+")
        usable = {
            s: v
            for s, v in self.sprites[name].items()
            if len(shown) < 2 or s in (*shown, *EVERYWHERE)
        }
        if name == RADIAL:
            sprites = [radial_sprite(rng) for _ in range(3)]
        elif usable:
            weights = np.array([len(sprites) ** 0.75 for sprites in usable.values()])
            source = list(usable)[rng.choice(len(usable), p=weights / weights.sum())]
            sprites, shown = usable[source], [*shown, *{source} - {*shown, *EVERYWHERE}]
        else:
            return view
        tight = name in ("ship", "vehicle") and rng.random() < (0.45 if name == "ship" else 0.2)
        length = math.exp(rng.uniform(*np.log((24, 60) if tight else PASTED[name].lengths)))
        image, labelled = (
            Image.fromarray(view.pixels),
            ~np.isin(view.roles, (Role.FOUND, Role.LIKELY)),
        )
        boxes = paste_rows(image, sprites, length, view.boxes_xyxy[labelled], rng, tight)
        class_id = self.corpus.classes.index(name) if name in self.corpus.classes else NO_CLASS
        return replace(_pasted_over(view, image, boxes, class_id), source="+".join(shown))


def _cut(view: View, zoom: float, rng: np.random.Generator) -> View:
    """A magnified and slightly stretched part, most often round a label."""
    size = np.array(view.pixels.shape[1::-1])
    zooms = zoom * np.exp(rng.normal(0, 0.04) * np.array([1, -1]))
    sides = np.minimum(rng.choice(SIDES, 2, p=SIDE_SHARES), (size * zooms).astype(int))
    labels, span = view.boxes_xyxy[np.isin(view.roles, (Role.KNOWN, Role.OBJECT))], sides / zooms
    on_label = len(labels) and rng.random() < 0.85
    focus = rng.choice(labels).reshape(2, 2).mean(axis=0) if on_label else rng.uniform(0, size)
    corner = (focus - span * rng.uniform(0.2, 0.8, 2)).clip(0, (size - span).clip(0))
    part = (*corner, *np.minimum(corner + span, size))
    pixels = np.array(Image.fromarray(view.pixels).resize(tuple(sides.tolist()), box=part))
    boxes = map_boxes(view.boxes_xyxy, np.c_[np.diag(zooms), -corner * zooms])
    visible = share_inside(boxes, np.array([0, 0, *sides]))
    boxes = boxes.clip(0, np.tile(sides, 2)).astype(np.float32)
    view = _doubted(
        replace(view, pixels=pixels, boxes_xyxy=boxes),
        (visible < 0.5) | (extents(boxes) < SMALLEST),
    )
    kept = visible > 0.05
    return replace(view, boxes_xyxy=boxes[kept], classes=view.classes[kept], roles=view.roles[kept])


def _pasted_over(view: View, image: Image.Image, boxes_xyxy: np.ndarray, class_id: int) -> View:
    pixels, role = np.array(image), Role.OBJECT if class_id == NO_CLASS else Role.KNOWN
    view = _doubted(view, covered_share(view, pixels) > 0.35)
    return replace(
        view,
        pixels=pixels,
        boxes_xyxy=np.concatenate([view.boxes_xyxy, boxes_xyxy]),
        classes=np.concatenate([view.classes, np.full(len(boxes_xyxy), class_id)]),
        roles=np.concatenate([view.roles, np.full(len(boxes_xyxy), role)]),
    )


def _doubted(view: View, which: np.ndarray) -> View:
    doubt = np.where(np.isin(view.roles, (Role.FOUND, Role.LIKELY)), Role.LIKELY, Role.IGNORED)
    classes, roles = np.where(which, NO_CLASS, view.classes), np.where(which, doubt, view.roles)
    return replace(view, classes=classes, roles=roles)

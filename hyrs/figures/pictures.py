"""Imagery with boxes drawn on it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from hyrs.analysis.decide import Decision, label_names
from hyrs.analysis.run import Run
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import Labels
from hyrs.figures import colours

PICTURE_SIDE = 1200
CROP_SIDE = 160


@dataclass(frozen=True)
class Box:
    xyxy: np.ndarray
    colour: str
    name: str = ""
    detail: str = ""
    tint: str = ""  # Its class's colour.


def detection_boxes(run: Run, decision: Decision, rows: Iterable[int]) -> list[Box]:
    names = label_names(run)
    shade = [*[colours.KNOWN] * len(run.classes), colours.NOVEL, colours.NEUTRAL]
    tints = [colours.class_style(name, run.classes)[0] for name in names]
    return [
        Box(
            run.boxes_xyxy[row],
            shade[label],
            names[label],
            f"{decision.score[row]:.2f}",
            tints[label],
        )
        for row in rows
        for label in [decision.label[row]]
    ]


def label_boxes(labels: Labels) -> list[Box]:
    pairs = zip(labels.boxes_xyxy, labels.names, strict=True)
    return [Box(xyxy, colours.LABELLED, name) for xyxy, name in pairs]


def detections(
    scene: Scene, run: Run, decision: Decision, image: int, side: int = PICTURE_SIDE, line: int = 4
) -> Image.Image:
    rows = np.flatnonzero(decision.detected & (run.image == image))
    return annotate(scene, detection_boxes(run, decision, rows), side, line)


def annotate(
    scene: Scene, boxes: list[Box], side: int = PICTURE_SIDE, line: int = 4
) -> Image.Image:
    """Each name is written once, on its first box, to keep crowded pictures readable."""
    picture = _overview(scene, side).copy()
    scale, size = side / max(scene.size), picture.size
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(6 * line)
    for box in boxes:
        x1, y1, x2, y2 = (box.xyxy * scale).tolist()
        width = max(1, min(line, round(min(x2 - x1, y2 - y1) / 8)))
        draw.rectangle((x1, y1, x2, y2), outline=box.colour, width=width)
    for name, box in {box.name: box for box in boxes[::-1]}.items():
        x, y = (box.xyxy[:2] * scale).tolist()
        corner = min(x + 2, size[0] - draw.textlength(name, font)), max(0, y - 7 * line)
        left, top, right, bottom = draw.textbbox(corner, name, font)
        tag = box.tint or box.colour
        draw.rectangle((left - 2, top - 2, right + 2, bottom + 2), tag)
        draw.text(corner, name, "black" if ImageColor.getcolor(tag, "L") > 125 else "white", font)  # type: ignore[operator]
    return picture


def crop(scene: Scene, box: Box) -> Image.Image:
    """A square around a box, with some of its surroundings."""
    corners = box.xyxy.reshape(2, 2).astype(float)
    half = max(16, 0.75 * np.ptp(corners, axis=0).max())
    origin, zoom = corners.mean(axis=0) - half, CROP_SIDE / (2 * half)
    low, high = origin.clip(0), np.minimum(origin + 2 * half, scene.size)
    width, height = ((high - low) * zoom).round().clip(1).astype(int).tolist()
    x, y = ((low - origin) * zoom).round().astype(int).tolist()
    picture = Image.new("RGB", (CROP_SIDE, CROP_SIDE))
    picture.paste(Image.fromarray(scene.read((*low, *high), (width, height)).pixels), (x, y))
    outline = (corners - origin) * zoom
    ImageDraw.Draw(picture).rectangle(outline.ravel().tolist(), outline=box.colour, width=2)
    return picture


def most_telling(run: Run, decision: Decision) -> list[int]:
    """Images in order of how well they mix known and unknown objects.

    Labels decide where there are any, so that examples are not picked for being detected well.
    """
    images, ids = run.truth.image, run.truth.class_id
    if not run.labelled:
        images, ids = run.image[decision.detected], decision.label[decision.detected]
    counts = np.zeros((len(run.images), len(run.classes) + 1), int)
    np.add.at(counts, (images, ids), 1)
    merit = (1 + counts[:, :-1].clip(max=2).sum(axis=1)) * (1 + counts[:, -1].clip(max=6))
    return [int(index) for index in np.argsort(-merit, kind="stable")]


@lru_cache(4)  # A large scene takes seconds to read, and thresholds change only its boxes.
def _overview(scene: Scene, side: int) -> Image.Image:
    width, height = (max(1, round(pixels * side / max(scene.size))) for pixels in scene.size)
    return Image.fromarray(scene.read(size=(width, height)).pixels)

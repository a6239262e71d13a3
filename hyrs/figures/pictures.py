"""Imagery with boxes drawn on it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hyrs.analysis.decide import Decision, label_names
from hyrs.analysis.run import Run
from hyrs.data.dataset import Labels
from hyrs.figures import colours

PICTURE_SIDE = 1200
CROP_SIDE = 160


@dataclass(frozen=True)
class Box:
    xyxy: np.ndarray
    colour: str
    name: str = ""
    detail: str = ""


def detection_boxes(run: Run, decision: Decision, rows: Iterable[int]) -> list[Box]:
    names = label_names(run)
    shade = [*[colours.KNOWN] * len(run.classes), colours.NOVEL, colours.NEUTRAL]
    return [
        Box(run.boxes_xyxy[row], shade[label], names[label], f"{decision.score[row]:.2f}")
        for row in rows
        for label in [decision.label[row]]
    ]


def label_boxes(labels: Labels) -> list[Box]:
    pairs = zip(labels.boxes_xyxy, labels.names, strict=True)
    return [Box(xyxy, colours.LABELLED, name) for xyxy, name in pairs]


def annotate(pixels: np.ndarray, boxes: list[Box], line: int = 4) -> Image.Image:
    """Each name is written once, on its first box, to keep crowded pictures readable."""
    scale = PICTURE_SIDE / max(pixels.shape[:2])
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    picture = Image.fromarray(pixels).resize((size[0], size[1]), Image.Resampling.BILINEAR)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(6 * line)
    for box in boxes:
        draw.rectangle((box.xyxy * scale).tolist(), outline=box.colour, width=line)
    for name, box in {box.name: box for box in boxes[::-1]}.items():
        x, y = (box.xyxy[:2] * scale).tolist()
        corner = min(x + 2, size[0] - draw.textlength(name, font)), max(0, y - 7 * line)
        left, top, right, bottom = draw.textbbox(corner, name, font)
        draw.rectangle((left - 2, top - 2, right + 2, bottom + 2), box.colour)
        draw.text(corner, name, "black", font)
    return picture


def crop(pixels: np.ndarray, box: Box) -> Image.Image:
    """A square around a box, with some of its surroundings."""
    corners = box.xyxy.reshape(2, 2)
    half = max(16, round(0.75 * np.ptp(corners, axis=0).max()))
    x, y = (corners.mean(axis=0).round().astype(int) - half).tolist()
    inside = Image.fromarray(pixels[max(0, y) : y + 2 * half, max(0, x) : x + 2 * half])
    square = inside.crop((min(0, x), min(0, y), min(0, x) + 2 * half, min(0, y) + 2 * half))
    picture = square.resize((CROP_SIDE, CROP_SIDE))
    outline = (corners - (x, y)) * CROP_SIDE / (2 * half)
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

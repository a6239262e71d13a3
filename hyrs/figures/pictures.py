"""Imagery with boxes drawn on it."""

import base64
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import shapely
from PIL import Image, ImageColor, ImageDraw, ImageFont

from hyrs.analysis.detections import CORNERS, Detections
from hyrs.data.imagery.scene import Scene, Window
from hyrs.data.labels.boxes import UNKNOWN, Labels
from hyrs.figures import colours

OUTLINE = "outline"  # The column of polygons, as WKT in pixels, that take the place of the boxes.
PICTURE_SIDE = 1200
CROP_SIDE = 160
MAX_WINDOW = 3072  # Pixels a side.
LONGEST_NAME = 40
LEGEND_GROUND = "#202124"


@dataclass(frozen=True)
class Box:
    xyxy: np.ndarray
    colour: str
    name: str = ""
    detail: str = ""
    outline: shapely.Geometry | None = None  # It is drawn in place of the box.


def outlines_of(table: pd.DataFrame) -> np.ndarray:
    """Each row's polygon in pixels, or None."""
    texts = (
        table[OUTLINE].to_numpy(object, na_value=None) if OUTLINE in table else [None] * len(table)
    )
    return np.asarray(shapely.from_wkt(np.array(texts, object)), object)


def shapes_of(table: pd.DataFrame) -> np.ndarray:
    """Each row's outline, or else its box."""
    outlines = outlines_of(table)
    return np.where(
        shapely.is_missing(outlines), shapely.box(*table[CORNERS].to_numpy(float).T), outlines
    )


def table_boxes(table: pd.DataFrame, classes: Sequence[str]) -> list[Box]:
    """Rows of a table of detections, each in the colour of its class."""
    colour = {name: colours.box_colour(name, classes) for name in table["label"].unique()}
    rows = zip(
        table[CORNERS].to_numpy(float),
        table["label"],
        table["score"],
        outlines_of(table),
        strict=True,
    )
    return [
        Box(xyxy, colour[name], name, "" if pd.isna(score) else f"{score:.2f}", outline)
        for xyxy, name, score, outline in rows
    ]


def palette_order(found: Detections) -> tuple[str, ...]:
    """The classes to colour by: the method's, then any other that a row has."""
    others = set(found.table["label"].unique()) - {*found.classes, UNKNOWN}
    return (*found.classes, *sorted(others))


def label_boxes(labels: Labels) -> list[Box]:
    pairs = zip(labels.boxes_xyxy, labels.names, strict=True)
    return [Box(xyxy, colours.LABELLED, name) for xyxy, name in pairs]


def picture_of(
    scene: Scene,
    found: Detections,
    image: str,
    side: int = PICTURE_SIDE,
    line: int = 4,
    legend: bool = False,
) -> Image.Image:
    """One image with its detections. A legend adds a strip underneath, and so hides nothing."""
    boxes = table_boxes(found.table[found.table["image"] == image], palette_order(found))
    if not legend:
        return annotate(scene, boxes, side, line)
    counts = Counter((box.name, box.colour) for box in boxes).most_common()
    entries = {f"{shortened(name)} ({count:,})": colour for (name, colour), count in counts}
    return _with_legend(annotate(scene, boxes, side, line, tags=False), entries)


def annotate(
    scene: Scene, boxes: list[Box], side: int = PICTURE_SIDE, line: int = 4, tags: bool = True
) -> Image.Image:
    """Each name is written once, on its first box, to keep crowded pictures readable."""
    picture = _overview(scene, side).copy()
    scale, draw = side / max(scene.size), ImageDraw.Draw(picture)
    for box in boxes[::-1]:
        x1, y1, x2, y2 = (box.xyxy * scale).tolist()
        width = max(1, min(line, round(min(x2 - x1, y2 - y1) / 8)))
        if box.outline:
            ring = shapely.get_coordinates(box.outline) * scale
            draw.line(ring.ravel().tolist(), box.colour, width, joint="curve")
        else:
            draw.rectangle((x1, y1, x2, y2), outline=box.colour, width=width)
    for name, box in {box.name: box for box in boxes[::-1] if tags}.items():
        text, font = _lettering(shortened(name), 6 * line)
        x, y = (box.xyxy[:2] * scale).tolist()
        corner = min(x + 2, picture.width - draw.textlength(text, font)), max(0, y - 7 * line)
        left, top, right, bottom = draw.textbbox(corner, text, font)
        draw.rectangle((left - 2, top - 2, right + 2, bottom + 2), box.colour)
        is_light = ImageColor.getcolor(box.colour, "L") > 125  # type: ignore[operator]
        draw.text(corner, text, "black" if is_light else "white", font)
    return picture


def window_picture(scene: Scene, window: Window, reduction: int) -> Image.Image:
    """With empty pixels transparent."""
    span = np.subtract(window[2:], window[:2])
    width, height = np.ceil(span / max(reduction, span.max() / MAX_WINDOW)).astype(int).tolist()
    patch = scene.read(window, (width, height))
    picture = Image.fromarray(patch.pixels).convert("RGBA")
    if patch.valid is not None:
        picture.putalpha(Image.fromarray(patch.valid))
    return picture


def crop(scene: Scene, box: Box) -> Image.Image:
    """A square around a box, with some of its surroundings."""
    corners = box.xyxy.reshape(2, 2).astype(float)
    half = max(16, 0.75 * np.ptp(corners, axis=0).max())
    origin, zoom = corners.mean(axis=0) - half, CROP_SIDE / (2 * half)
    low, high = (
        np.maximum(origin, scene.bounds[:2]),
        np.minimum(origin + 2 * half, scene.bounds[2:]),
    )
    width, height = ((high - low) * zoom).round().clip(1).astype(int).tolist()
    x, y = ((low - origin) * zoom).round().astype(int).tolist()
    picture = Image.new("RGB", (CROP_SIDE, CROP_SIDE))
    picture.paste(Image.fromarray(scene.read((*low, *high), (width, height)).pixels), (x, y))
    outline = (corners - origin) * zoom
    ImageDraw.Draw(picture).rectangle(outline.ravel().tolist(), outline=box.colour, width=2)
    return picture


def data_url(pixels: np.ndarray) -> str:
    """RGB or RGBA."""
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "WEBP", quality=85, method=0)
    return f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def telling_images(found: Detections) -> list[int]:
    """Indices of the images, in order of how well they mix known and unknown objects.

    Labels decide where there are any, so that examples are not picked for being detected well.
    """
    if all(image.labels is not None for image in found.images):
        counts = [Counter(image.labels) for image in found.images]
    else:
        labels = dict(iter(found.table["label"].groupby(found.table["image"])))
        counts = [Counter(labels.get(image.name, ())) for image in found.images]

    def merit(count: Counter[str]) -> int:
        known = [count[name] for name in found.classes]
        return (1 + sum(min(n, 2) for n in known)) * (1 + min(count.total() - sum(known), 6))

    return sorted(range(len(counts)), key=lambda index: -merit(counts[index]))


def _with_legend(picture: Image.Image, entries: Mapping[str, str]) -> Image.Image:
    """`entries` gives each text its colour."""
    size = max(14, max(picture.size) // 60)
    placed, x, y = [], size, size // 2
    for words, colour in (entries or {"Nothing detected": LEGEND_GROUND}).items():
        text, font = _lettering(words, size)
        width = round(2.8 * size + font.getlength(text))
        if x > size and x + width > picture.width:
            x, y = size, y + round(1.5 * size)
        placed.append((x, y, text, font, colour))
        x += width
    widest = max(x + round(2 * size + font.getlength(text)) for x, _, text, font, _ in placed)
    shape = max(picture.width, widest), picture.height + y + 2 * size
    sheet = Image.new("RGB", shape, LEGEND_GROUND)
    sheet.paste(picture)
    draw = ImageDraw.Draw(sheet)
    for x, y, text, font, colour in placed:
        top = picture.height + y + size // 4
        draw.rectangle((x, top, x + size, top + size), outline=colour, width=size // 5)
        draw.text((x + 1.4 * size, top + size / 2), text, "white", font, anchor="lm")
    return sheet


def shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 11]}…{name[-10:]}"


def _lettering(text: str, size: int) -> tuple[str, ImageFont.FreeTypeFont]:
    from hyrs.figures import fonts  # It imports matplotlib, which a table of boxes does not need.

    return fonts.legible(text), ImageFont.truetype(fonts.file_for(text), size)


@lru_cache(4)  # A large scene takes seconds to read, and thresholds change only its boxes.
def _overview(scene: Scene, side: int) -> Image.Image:
    width, height = (max(1, round(pixels * side / max(scene.size))) for pixels in scene.size)
    return Image.fromarray(scene.read(size=(width, height)).pixels)

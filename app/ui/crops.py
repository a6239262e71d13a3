"""Crops of a project's images, for the widgets and for `st.image`."""

import base64
import io
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from hyrs.analysis.detections import CORNERS
from hyrs.errors import HyrsError
from hyrs.figures import colours, pictures
from hyrs.project import Project
from hyrs.project.disk import File, read

CLOSE, WIDE = 1.5, 3  # The side of a thumbnail and of a crop to review, as multiples of the box's.
LEAST = 32  # Pixels a side of a thumbnail.

Window = tuple[float, ...]


def for_widget(project: Project, table: pd.DataFrame, wide: bool = False) -> list[dict[str, Any]]:
    """Each row's picture, and where it lies in its image. The widget draws the box."""
    classes, crops = project.classes(), [dict[str, Any]() for _ in range(len(table))]
    boxes, names = table[CORNERS].to_numpy(float).tolist(), table["label"].tolist()
    for image, rows in table.groupby("image").indices.items():  # A JPEG is decoded whole.
        file = project.imagery.file(str(image))
        for row in rows:
            close = _around(boxes[row], 1)
            window = _around(boxes[row], WIDE / CLOSE) if wide else close
            try:
                url, bounds = _square(file, window, 384 if wide else 160), read(file).bounds
            except HyrsError:  # The page says which files are gone.
                url, bounds = "", (0, 0, 0, 0)
            colour = colours.box_colour(names[row], classes)
            crops[row] |= {"image": image, "box": boxes[row], "colour": colour, "bounds": bounds}
            crops[row] |= {"picture": url, "window": window, "close": close}
    return crops


def picture(project: Project, image: str, box: Sequence[float], colour: str) -> bytes:
    return _outlined(project.imagery.file(image), tuple(box), colour)


def strip(project: Project, table: pd.DataFrame, places: int = 4) -> Image.Image:
    """The first rows side by side."""
    side = pictures.CROP_SIDE
    joined = Image.new("RGBA", (places * side, side))
    for place, (image, *box) in enumerate(table[["image", *CORNERS]][:places].to_numpy()):
        crop = picture(project, image, box, colours.NOVEL)
        joined.paste(Image.open(io.BytesIO(crop)), (place * side, 0))
    return joined.reduce(2)


def jpeg(image: Image.Image) -> bytes:
    image.save(encoded := io.BytesIO(), "JPEG", quality=88)
    return encoded.getvalue()


def data_url(image: Image.Image) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg(image)).decode()}"


def _around(box: Sequence[float], times: float) -> Window:
    corners = np.reshape(box, (2, 2))
    half = times * max(LEAST, CLOSE * np.ptp(corners, axis=0).max()) / 2
    return tuple(np.r_[corners.mean(axis=0) - half, corners.mean(axis=0) + half].tolist())


@lru_cache(1024)
def _square(file: File, window: Window, most: int) -> str:
    """Dark beyond the image's edge. It is enlarged at most twice, and the browser does the rest."""
    scene, span = read(file), window[2] - window[0]
    zoom = (side := min(most, round(2 * span))) / span
    low, high = np.clip([window[:2], window[2:]], scene.bounds[:2], scene.bounds[2:])
    square = Image.new("RGB", (side, side), "#202428")
    if (size := ((high - low) * zoom).round().astype(int)).all():
        part = Image.fromarray(scene.read((*low, *high), tuple(size.tolist())).pixels)
        square.paste(part, tuple(((low - window[:2]) * zoom).round().astype(int).tolist()))
    return data_url(square)


@lru_cache(256)
def _outlined(file: File, box: Window, colour: str) -> bytes:
    return jpeg(pictures.crop(read(file), pictures.Box(np.array(box), colour)))

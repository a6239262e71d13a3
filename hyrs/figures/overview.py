"""All images on one sheet of paper, with their boxes: as a map where they lie close together."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Affine2D

from hyrs.analysis.detections import CORNERS, Detections, RunImage
from hyrs.data.imagery.scene import Scene
from hyrs.figures import colours
from hyrs.figures.pictures import palette_order, window_picture

PICTURES = 150  # With more images, each is too small to show more than its outline.
SHEET = 1800  # Pixels across the map.
SPARSE = 0.04  # Images that fill less of a map would be specks on it, and go side by side.
METRES_A_DEGREE = 111_320
RASTER_FROM = 3000  # Boxes. More would make a PDF slow to open.
GROUND = "#3C4043"


def draw(
    axes: Axes,
    found: Detections,
    open_scene: Callable[[str], Scene],
    outlines: Sequence[tuple[str, shapely.Geometry]] = (),
) -> str:
    """`outlines` are shapes in the pixels of named images. Returns where the map is, in words."""
    images, frame = found.images, axes.get_window_extent()
    on_earth = _on_earth(images)
    places, where = on_earth or _side_by_side(images, frame.width / frame.height)
    corners = np.array([places[image.name].transform(_corners(image)) for image in images])
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    across = 1.02 * max((high - low) * (1, frame.width / frame.height))
    axes.add_collection(PolyCollection(list(corners), facecolors=GROUND, zorder=0))
    for image, outline in list(zip(images, corners, strict=True))[::-1] * (len(images) <= PICTURES):
        pixels = SHEET * np.ptp(outline, axis=0).max() / across
        reduction = max(1, int(max(image.width, image.height) / max(pixels, 1)))
        picture = window_picture(
            open_scene(image.name), (0, 0, image.width, image.height), reduction
        )
        extent, place = (0, image.width, image.height, 0), places[image.name] + axes.transData
        axes.imshow(picture, extent=extent, transform=place, aspect="auto")
    _draw_boxes(axes, found, places)
    rings = [
        places[name].transform(shapely.get_coordinates(part.exterior))
        for name, shape in outlines
        for part in shapely.get_parts(shape)
        if part.area
    ]
    axes.add_collection(PolyCollection(rings, facecolors="#FFFFFF55", edgecolors="w", zorder=4))
    centre, half = (low + high) / 2, np.array([1, frame.height / frame.width]) * across / 2
    axes.set(xlim=centre[0] + half[0] * np.array([-1, 1]), xticks=[], yticks=[], frame_on=False)
    axes.set_ylim(centre[1] - half[1], centre[1] + half[1])
    if on_earth:
        _draw_scale(axes, low, high)
    return where


def _on_earth(images: Sequence[RunImage]) -> tuple[dict[str, Affine2D], str] | None:
    """From each image's pixels to metres east and north of the first, if they make a map."""
    located = [i.georeference.to_world(_corners(i)) for i in images if i.georeference]
    if len(located) < len(images):
        return None
    origin = located[0][0]
    degrees = (np.array(located) - origin + 180) % 360 - 180
    metres = degrees * METRES_A_DEGREE * np.array([math.cos(math.radians(origin[1])), 1])
    if shapely.area(shapely.polygons(metres)).sum() < SPARSE * np.ptp(metres, axis=(0, 1)).prod():
        return None
    places = {}
    for image, (start, right, _, below) in zip(images, metres, strict=True):
        steps = *(right - start) / image.width, *(below - start) / image.height
        places[image.name] = Affine2D.from_values(*steps, *start)
    east, north = origin + (degrees.min(axis=(0, 1)) + degrees.max(axis=(0, 1))) / 2
    east = (east + 180) % 360 - 180
    latitude = f"{abs(north):.4f}° {'N' if north >= 0 else 'S'}"
    return places, f"North is up. Centre: {latitude}, {abs(east):.4f}° {'E' if east >= 0 else 'W'}."


def _side_by_side(images: Sequence[RunImage], aspect: float) -> tuple[dict[str, Affine2D], str]:
    shape = float(np.median([image.width / image.height for image in images]))
    columns = min(
        range(1, len(images) + 1),
        key=lambda n: max(n * shape / aspect, math.ceil(len(images) / n)),
    )
    places = {}
    for index, image in enumerate(images):
        zoom = 0.97 * min(shape / image.width, 1 / image.height)
        corner = index % columns * shape, -(index // columns)
        places[image.name] = Affine2D().scale(zoom, -zoom).translate(*corner)
    return places, "The images are side by side, not in place." * (len(images) > 1)


def _corners(image: RunImage) -> np.ndarray:
    return np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (image.width, image.height)


def _draw_boxes(axes: Axes, found: Detections, places: dict[str, Affine2D]) -> None:
    table, order = found.table, palette_order(found)
    rings = table[CORNERS].to_numpy(float)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    for name, rows in table.groupby("image").indices.items():
        rings[rows] = places[str(name)].transform(rings[rows].reshape(-1, 2)).reshape(-1, 4, 2)
    for name, rows in table.groupby("label").indices.items():
        colour = colours.box_colour(str(name), order)
        boxes = PolyCollection(rings[rows], facecolors="none", edgecolors=colour, linewidths=0.7)
        boxes.set(zorder=3, rasterized=len(table) > RASTER_FROM)
        axes.add_collection(boxes)


def _draw_scale(axes: Axes, low: np.ndarray, high: np.ndarray) -> None:
    quarter = (high[0] - low[0]) / 4
    unit = 10 ** math.floor(math.log10(quarter))
    length = unit * max(step for step in (1, 2, 5) if step * unit <= quarter)
    x, y = low + 0.04 * min(high - low)
    style: dict[str, Any] = {"color": "black", "zorder": 4}
    style["path_effects"] = [withStroke(linewidth=3, foreground="white")]
    axes.plot([x, x + length], [y, y], linewidth=1.5, **style)
    words = f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m"
    axes.annotate(words, (x, y), (0, 4), textcoords="offset points", size=7, **style)

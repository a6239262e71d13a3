"""Shapes in GeoJSON, as labels of the georeferenced images beside the file."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hyrs.data.imagery.files import images_under, open_scene
from hyrs.data.imagery.georeference import WGS84
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import PLAIN, Labels
from hyrs.data.labels.formats.entry import Entry, parse_json, split_in
from hyrs.errors import HyrsError

CLASS_FIELDS = ("label", "class", "class_name", "classname", "category")
# Areas of interest have these too, so they count only in a file that the user names.
VAGUE_FIELDS = ("type", "name")
TILE = 1344  # People label parts of a large scene, and the rest must not pass for background.


@dataclass(frozen=True)
class Shapes:
    file: Path
    crs: str
    names: tuple[str, ...]
    points: np.ndarray  # Every shape's vertices, [points, 2].
    starts: np.ndarray  # Each shape's first.

    def on(self, scene: Scene) -> Labels:
        """Those that touch a scene."""
        assert scene.georeference
        with np.errstate(invalid="ignore"):
            pixels = scene.georeference.to_pixels(self.points, self.crs)
            low, high = (f.reduceat(pixels, self.starts) for f in (np.minimum, np.maximum))
            touches = ((high > 0) & (low < scene.size) & np.isfinite(low + high)).all(axis=1)
        kinds = np.full(len(low), PLAIN, np.int8)
        return Labels(np.hstack([low, high]).astype(np.float32), self.names, kinds).where(touches)


def entries(path: Path) -> list[Entry]:
    named = not path.is_dir()
    root = path.parent if named else path
    files = [path] if named else sorted([*path.glob("[!.]*"), *path.glob("*/[!.]*")])
    files = [file for file in files if file.suffix.lower() in (".geojson", ".json")]
    layers = [shapes for file in files if (shapes := _read_shapes(file, named))]
    if not layers:
        return []
    found = []
    for image in images_under(root):
        scene = open_scene(image, (1,))
        touching = [s for s in layers if scene.georeference and len(s.on(scene))]
        # Overlapping images often come with a file each, which would label their objects twice.
        mine = [s for s in touching if s.file.stem == image.stem] or touching
        if mine:
            splits = {name for shapes in mine for name in split_in(shapes.file.relative_to(root))}
            splits = set(split_in(image.parent.relative_to(root))) or splits
            found.append(Entry(image, partial(_labels, mine), tuple(sorted(splits)), tile=TILE))
    if not found:
        raise HyrsError(
            f"No georeferenced image in {root} lies under the shapes of {layers[0].file.name}. "
            "Put the GeoTIFF in that folder, and check the CRS of both."
        )
    return found


def _labels(layers: list[Shapes], scene: Scene) -> Labels:
    return sum((shapes.on(scene) for shapes in layers), Labels.of([]))


def _read_shapes(file: Path, named: bool) -> Shapes | None:
    """In a folder, a file of other shapes, or of HyRS's own detections, is passed over."""
    data = file.read_bytes()
    if not named and (b"FeatureCollection" not in data or b'"objectness"' in data):
        return None
    import shapely

    document, number = parse_json(data, file), 0
    try:
        features = document["features"]
        fields = [{k.lower(): v for k, v in (f["properties"] or {}).items()} for f in features]
        present = {key for properties in fields for key in properties}
        field = next((f for f in CLASS_FIELDS + VAGUE_FIELDS * named if f in present), None)
        if field is None:
            if named:
                raise HyrsError(f"The shapes in {file} have no class. Add a field named label.")
            return None
        names, outlines = [], []
        for number, (feature, properties) in enumerate(zip(features, fields, strict=True), 1):
            if feature["geometry"]:  # QGIS keeps a row whose shape was deleted.
                name = properties.get(field)
                if name is None or not str(name).strip():
                    raise HyrsError(f"{file}, feature {number}: its {field} is empty. Name it.")
                outline = shapely.get_coordinates(shapely.geometry.shape(feature["geometry"]))
                if len(outline):
                    names.append(str(name).strip())
                    outlines.append(outline)
    except (KeyError, TypeError, ValueError, AttributeError, shapely.errors.ShapelyError) as error:
        where = f", feature {number}" * bool(number)
        raise HyrsError(f"{file}{where}: expected a FeatureCollection of polygons.") from error
    if not outlines:
        return None
    points, starts = np.concatenate(outlines), np.cumsum([0, *map(len, outlines[:-1])])
    return Shapes(file, _crs(document, points, file), tuple(names), points, starts)


def _crs(document: dict[str, Any], points: np.ndarray, file: Path) -> str:
    """QGIS still writes the `crs` member that RFC 7946 dropped."""
    from pyproj.database import get_codes

    stated = str(document.get("crs") or "CRS84")
    if (code := re.search(r"EPSG:(?:[\d.]*:)?(\d+)", stated)) and code[1] in get_codes(
        "EPSG", "CRS"
    ):
        return f"EPSG:{code[1]}"
    if "CRS84" not in stated or (np.abs(points) > (360, 90)).any():
        raise HyrsError(
            f"{file} is not in longitude and latitude, and names no EPSG code. "
            "Export it again as EPSG:4326."
        )
    return WGS84

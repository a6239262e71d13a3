"""Write detections to a file whose extension picks the format."""

import io
import re
import tempfile
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import shapely
from PIL.PngImagePlugin import PngInfo

from hyrs.analysis.detections import COLUMNS, CORNERS, Detections
from hyrs.analysis.formatting import to_csv
from hyrs.analysis.run import RunImage
from hyrs.data.imagery.folders import PICTURE_MARK
from hyrs.data.imagery.geo import on_earth
from hyrs.data.imagery.georeference import WGS84
from hyrs.data.imagery.scene import Scene, Unreadable
from hyrs.data.labels.boxes import UNKNOWN, Labels, class_key
from hyrs.data.labels.formats import coco
from hyrs.errors import HyrsError
from hyrs.export import styles
from hyrs.export.layers import (
    ABOUT,
    records,
    to_json,
    write_geojson,
    write_geopackage,
    write_parquet,
)
from hyrs.figures import colours, pictures
from hyrs.figures.pictures import OUTLINE

LAYER = "detections"
PLACED = (".geojson", ".gpkg")  # These need georeferencing.
ONE_PICTURE = (".png", ".jpg")
PICTURE_SIDE = 4096
COCO_FIELDS = ["id", "image_id", "category_id", "bbox", "area", "iscrowd"]


@dataclass(frozen=True)
class Exporter:
    detections: Detections
    open: Callable[[str], Scene]  # By an image's name. Only pictures need it.
    image_ids: dict[str, coco.Id] = field(default_factory=dict)
    category_ids: dict[str, coco.Id] = field(default_factory=dict)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Image by image, and best first within each."""
        order = np.argsort(self._image, kind="stable")
        return self.detections.table.iloc[order].reset_index(drop=True)

    @cached_property
    def rows(self) -> list[slice]:
        """Each image's part of the table."""
        counts = np.bincount(self._image, minlength=len(self.detections.images))
        return [slice(end - n, end) for n, end in zip(counts, counts.cumsum(), strict=True)]

    @cached_property
    def _image(self) -> np.ndarray:
        numbers = {image.name: number for number, image in enumerate(self.detections.images)}
        return np.asarray(self.detections.table["image"].map(numbers), int)

    def count(self, suffix: str) -> int:
        """How many detections a file of this kind will hold."""
        return int(self._is_placed.sum()) if suffix in PLACED else len(self.table)

    def placed(self, crs: str = WGS84) -> tuple[pd.DataFrame, np.ndarray]:
        """The detections in georeferenced images, and their polygons."""
        shapes = [
            on_earth(self.shapes[rows], image.georeference, crs)
            for image, rows in zip(self.detections.images, self.rows, strict=True)
            if image.georeference and rows.start < rows.stop
        ]
        table = self.table[self._is_placed].drop(columns=OUTLINE, errors="ignore")
        return table, np.concatenate([np.zeros(0, object), *shapes])

    @cached_property
    def shapes(self) -> np.ndarray:
        """In each image's pixels."""
        return pictures.shapes_of(self.table)

    @property
    def _is_placed(self) -> np.ndarray:
        placed = np.array([bool(image.georeference) for image in self.detections.images], bool)
        return np.asarray(placed[np.sort(self._image)])

    def write(self, path: Path) -> None:
        """With no care for what is there: for a path that a user names, write within `Output`."""
        WRITERS[path.suffix.lower()](self, path)

    def encode(self, suffix: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.write(path := Path(folder) / f"detections{suffix}")
            return path.read_bytes()


def crs_of(images: Sequence[RunImage]) -> str:
    """Theirs if they have just one, and else longitude and latitude."""
    from pyproj import CRS

    stated = dict.fromkeys(image.georeference.crs for image in images if image.georeference)
    first, *others = stated or [WGS84]
    is_one = all(CRS(first).equals(other, ignore_axis_order=True) for other in others)
    return first if is_one else WGS84


def check_format(path: Path, images: int) -> None:
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise HyrsError(f"Cannot write {path}: give a file that ends in {', '.join(WRITERS)}.")
    if suffix in ONE_PICTURE and images > 1:
        raise HyrsError(f"{path} can show one image. For all {images}, write a .zip.")


def check_placeable(name: object, scene: Scene, suffix: str) -> None:
    if suffix.lower() in PLACED and scene.georeference is None:
        raise Unreadable(
            f"{name} has no georeferencing ({scene.unplaced or 'a transform and a CRS'}), so it "
            "has no place on a map. Write CSV, or georeference it in a GIS."
        )


def _csv(export: Exporter, path: Path) -> None:
    """It has no header for the record, so each fact is a column."""
    facts = {
        name: _as_text(value)
        for name, value in export.detections.about.items()
        if name not in export.table
    }
    path.write_text(to_csv(export.table.assign(**facts)), encoding="utf-8")


def _as_text(value: object) -> str:
    if not isinstance(value, Mapping):
        return str(value)
    return "; ".join(
        f"{name}=({_as_text(part)})" if isinstance(part, Mapping) else f"{name}={part}"
        for name, part in value.items()
    )


def _geojson(export: Exporter, path: Path) -> None:
    write_geojson(path, *export.placed(), LAYER, export.detections.about)


def _geopackage(export: Exporter, path: Path) -> None:
    found, crs = export.detections, crs_of(export.detections.images)
    (table, shapes), palette = export.placed(crs), pictures.palette_order(found)
    shades = {name: colours.box_colour(name, palette) for name in sorted(table["label"].unique())}
    write_geopackage(path, table, shapes, LAYER, found.about, styles.by_class(shades), crs)


def _parquet(export: Exporter, path: Path) -> None:
    all_placed = all(image.georeference for image in export.detections.images)
    table, shapes = export.placed() if all_placed else (export.table, None)
    write_parquet(path, table, shapes, export.detections.about)


def _coco(export: Exporter, path: Path) -> None:
    found, table = export.detections, export.table
    boxes, names = table[CORNERS].to_numpy(float), table["label"].tolist()
    others = table.columns.difference([*COLUMNS, *COCO_FIELDS, OUTLINE], sort=False)
    extras = records(table[["score", *others]])
    if OUTLINE in table:
        for extra, shape in zip(extras, export.shapes, strict=True):
            extra["segmentation"] = [shapely.get_coordinates(shape)[:-1].ravel().tolist()]
            extra["area"] = round(shape.area, 3)
    images = [
        coco.CocoImage(
            image.name,
            (image.width, image.height),
            Labels(boxes[rows], tuple(names[rows]), np.zeros(len(boxes[rows]))),
            export.image_ids.get(image.name),
            extras[rows],
        )
        for image, rows in zip(found.images, export.rows, strict=True)
    ]
    categories: dict[str, coco.Id | None] = dict(export.category_ids)
    for name in dict.fromkeys([*found.classes, UNKNOWN, *names]):
        if class_key(name) not in map(class_key, categories):
            categories[name] = None
    info = {"description": coco.GENERATOR, "classes": found.classes, ABOUT: found.about}
    path.write_text(to_json(coco.encode(images, categories) | {"info": info}), encoding="utf-8")


def _picture(export: Exporter, path: Path) -> None:
    with path.open("wb") as file:
        _draw(export, 0, file, path.suffix.lower())


def _pictures(export: Exporter, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for index, image in enumerate(export.detections.images):
            _draw(export, index, encoded := io.BytesIO(), ".jpg")
            # Numbered, because two folders may hold the same name; flat, so none can name a path.
            name = re.sub(r"[^\w .,@-]", "_", Path(image.name).name)
            archive.writestr(f"{index + 1:04}-{name}.jpg", encoded.getvalue())


def _draw(export: Exporter, index: int, file: IO[bytes], suffix: str) -> None:
    found = replace(export.detections, table=export.table[export.rows[index]])
    name = found.images[index].name
    scene = export.open(name)
    side = int(np.clip(max(scene.size), pictures.PICTURE_SIDE, PICTURE_SIDE))
    picture = pictures.picture_of(scene, found, name, side, line=3, legend=True)
    scene.close()
    comment = f"{PICTURE_MARK}. {to_json(found.about)}"
    if suffix == ".png":
        (text := PngInfo()).add_text("Comment", comment)
        picture.save(file, "PNG", pnginfo=text)
    else:
        picture.save(file, "JPEG", quality=92, comment=comment[:60_000])


WRITERS: dict[str, Callable[[Exporter, Path], None]] = {
    ".csv": _csv,
    ".geojson": _geojson,
    ".gpkg": _geopackage,
    ".parquet": _parquet,
    ".json": _coco,
    ".zip": _pictures,
    **dict.fromkeys(ONE_PICTURE, _picture),
}

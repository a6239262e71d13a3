"""Write a run's detections to a file whose extension picks the format."""

import io
import json
import re
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from hyrs.analysis.decide import Decision
from hyrs.analysis.run import Run
from hyrs.analysis.table import CORNERS, proposal_table, to_csv
from hyrs.data.imagery import geo
from hyrs.data.imagery.georeference import WGS84, Georeference
from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import UNKNOWN, Labels, class_key
from hyrs.data.labels.formats import coco
from hyrs.errors import HyrsError
from hyrs.figures import pictures
from hyrs.paths import atomic

PLACED = (".geojson", ".gpkg")  # These need georeferencing.
ONE_PICTURE = (".png", ".jpg")
PICTURE_SIDE = 4096


@dataclass(frozen=True)
class Export:
    run: Run
    decision: Decision
    open: Callable[[str], Scene]  # By an image's name. Only pictures need it.
    image_ids: dict[str, coco.Id] = field(default_factory=dict)
    category_ids: dict[str, coco.Id] = field(default_factory=dict)

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """Each image's detections, best first."""
        rows = self.decision.best_first
        rows = rows[np.argsort(self.run.image[rows], kind="stable")]
        return np.split(rows, np.searchsorted(self.run.image[rows], range(1, len(self.run.images))))

    @cached_property
    def table(self) -> pd.DataFrame:
        return proposal_table(self.run, self.decision, np.concatenate(self.rows))

    def placed(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The detections in georeferenced images, and their rings."""
        pairs = list(zip(self.run.images, self.rows, strict=True))
        rings = [
            geo.box_rings(self.run.boxes_xyxy[rows], image.georeference)
            for image, rows in pairs
            if image.georeference
        ]
        keep = np.repeat(
            [bool(image.georeference) for image, _ in pairs], list(map(len, self.rows))
        )
        return self.table[keep], np.concatenate(rings)

    def write(self, path: Path) -> None:
        with atomic(path) as scratch:
            WRITERS[path.suffix.lower()](self, scratch)

    def encode(self, suffix: str) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.write(path := Path(folder) / f"detections{suffix}")
            return path.read_bytes()


def check_output(path: Path, inputs: list[Path]) -> None:
    """Fail before the work, not after it."""
    suffix = path.suffix.lower()
    if suffix not in WRITERS or path.is_dir():
        raise HyrsError(f"Cannot write {path}: give a file that ends in {', '.join(WRITERS)}.")
    if suffix in ONE_PICTURE and len(inputs) > 1:
        raise HyrsError(f"{path} can show one image. For all {len(inputs)}, write a .zip.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise HyrsError(f"{path} is one of the inputs. Choose another --out.")
    if suffix in (".json", ".geojson", ".gpkg") and path.exists() and not _is_export(path):
        raise HyrsError(f"{path} holds other data, perhaps your labels. Choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)


def check_placeable(name: object, georeference: Georeference | None, suffix: str) -> None:
    if suffix.lower() in PLACED and georeference is None:
        raise HyrsError(
            f"{name} has no georeferencing (a transform and a CRS), so it has no place on a map. "
            "Write CSV, or assign both in a GIS."
        )


def _is_export(path: Path) -> bool:
    if path.suffix.lower() == ".gpkg":
        import pyogrio

        with suppress(pyogrio.errors.DataSourceError):
            return set(pyogrio.list_layers(path)[:, 0]) <= {"detections"}
        return True
    with path.open("rb") as file:
        start = file.read(4096)
    holds_labels = b'"properties"' in start if b"Feature" in start else len(start) > 100
    return not holds_labels or b'"objectness"' in start or coco.GENERATOR.encode() in start


def _csv(export: Export, path: Path) -> None:
    path.write_text(to_csv(export.table), encoding="utf-8")


def _geojson(export: Export, path: Path) -> None:
    """A piece at a time, since features take fifty times the memory of their rows."""
    (table, rings), step = export.placed(), 10_000
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for start in range(0, len(rings), step):
            part = geo.feature_collection(table[start : start + step], rings[start:][:step])
            file.write("," * bool(start) + json.dumps(part["features"])[1:-1])
        file.write("]}")


def _geopackage(export: Export, path: Path) -> None:
    from pyogrio import raw

    table, rings = export.placed()
    raw.write(
        path,
        _polygons(rings),
        [column.to_numpy() for _, column in table.items()],
        list(table),
        layer="detections",
        driver="GPKG",
        geometry_type="Polygon",
        crs=WGS84,
    )


def _parquet(export: Export, path: Path) -> None:
    """GeoParquet, if every image is georeferenced."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_pandas(export.table, preserve_index=False).replace_schema_metadata()
    if all(image.georeference for image in export.run.images):
        column = {"encoding": "WKB", "geometry_types": ["Polygon"]}
        about = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
        table = table.append_column(
            "geometry", pa.array(_polygons(export.placed()[1]), pa.binary())
        )
        table = table.replace_schema_metadata({"geo": json.dumps(about)})
    pq.write_table(table, path)


def _coco(export: Export, path: Path) -> None:
    images, start = [], 0
    for image, rows in zip(export.run.images, export.rows, strict=True):
        table = export.table[start : (start := start + len(rows))]
        labels = Labels(table[CORNERS].to_numpy(), tuple(table["label"]), np.zeros(len(table)))
        size, id_ = (image.width, image.height), export.image_ids.get(image.name)
        scores = [{"score": score} for score in table["score"]]
        images.append(coco.CocoImage(image.name, size, labels, id_, scores))
    taken = set(map(class_key, export.category_ids))
    ours = {name: None for name in (*export.run.classes, UNKNOWN) if class_key(name) not in taken}
    document = coco.encode(images, {**export.category_ids, **ours})
    path.write_text(json.dumps(document | {"info": {"description": coco.GENERATOR}}))


def _picture(export: Export, path: Path) -> None:
    _annotated(export, 0).save(path, quality=92)


def _pictures(export: Export, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for index, image in enumerate(export.run.images):
            encoded = io.BytesIO()
            _annotated(export, index).save(encoded, "JPEG", quality=92)
            # Numbered, because two folders may hold the same name; flat, so none can name a path.
            name = re.sub(r"[^\w .,@-]", "_", Path(image.name).name)
            archive.writestr(f"{index + 1:04}-{name}.jpg", encoded.getvalue())


def _annotated(export: Export, index: int) -> Image.Image:
    scene = export.open(export.run.images[index].name)
    side = int(np.clip(max(scene.size), pictures.PICTURE_SIDE, PICTURE_SIDE))
    return pictures.detections(scene, export.run, export.decision, index, side, line=3)


def _polygons(rings: np.ndarray) -> np.ndarray:
    import shapely

    return np.asarray(shapely.to_wkb(shapely.polygons(rings)))


WRITERS: dict[str, Callable[[Export, Path], None]] = {
    ".csv": _csv,
    ".geojson": _geojson,
    ".gpkg": _geopackage,
    ".parquet": _parquet,
    ".json": _coco,
    ".zip": _pictures,
    **dict.fromkeys(ONE_PICTURE, _picture),
}

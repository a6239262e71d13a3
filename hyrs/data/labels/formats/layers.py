"""The features of a GeoJSON file, a GeoPackage or a Shapefile.

GDAL follows links and picks a driver by content, so it is given only bytes in memory that are
known to be a GeoPackage or a Shapefile. GeoJSON, whose `crs` may be a link, never reaches it.
"""

import io
import re
import sqlite3
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from hyrs.data.imagery.georeference import WGS84
from hyrs.data.labels.formats.entry import field_key, parse_json, read_bytes
from hyrs.errors import HyrsError

SHAPEFILE = (".shp", ".shx", ".dbf", ".prj", ".cpg")
SHAPEFILE_CODE = b"\0\0\x27\x0a"
MAX_UNZIPPED = 10**9  # Bytes.


@dataclass(frozen=True)
class Layer:
    title: str  # The file, for messages, and the layer if the file has several.
    name: str  # The layer's own name, if the file has several.
    crs: str | None
    geometries: np.ndarray  # Shapely's, or None where a row has no shape.
    fields: Mapping[str, Sequence[Any]]  # By `field_key`.


def read_layers(file: Path) -> list[Layer]:
    if file.suffix.lower() == ".gpkg":
        # Through SQLite, which adds the edits that an open QGIS still holds in the -wal file.
        return _geopackage(f"{file.absolute().as_uri()}?mode=ro", b"", file)
    if file.suffix.lower() == ".shp":
        paths = (file.with_suffix(s) for suffix in SHAPEFILE for s in (suffix.upper(), suffix))
        return _shapefile({p.suffix.lower(): read_bytes(p) for p in paths if p.is_file()}, file)
    return decode(read_bytes(file), file)


def decode(data: bytes, name: str | Path) -> list[Layer]:
    suffix = Path(name).suffix.lower()
    if suffix == ".gpkg":
        return _geopackage(":memory:", data, name)
    if suffix == ".zip":
        return _zipped(data, name)
    return [_geojson(parse_json(data, name), name)]


def _geojson(document: Any, name: object) -> Layer:
    import shapely

    geometries, rows = [], []
    try:
        for feature in [document] if document["type"] == "Feature" else document["features"]:
            shape = feature.get("geometry")
            rows.append({field_key(k): v for k, v in (feature.get("properties") or {}).items()})
            geometries.append(shapely.geometry.shape(shape) if shape else None)
    except (
        *(LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError),
        shapely.errors.ShapelyError,
    ) as error:
        where = f", feature {len(geometries) + 1}" * bool(rows)
        raise HyrsError(
            f"{name}{where}: expected a FeatureCollection of polygons or points."
        ) from error
    shapes = np.array(geometries, object)
    fields = {key: [row.get(key) for row in rows] for key in set().union(*rows)}
    return Layer(str(name), "", _stated_crs(document, shapes), shapes, fields)


def _stated_crs(document: dict[str, Any], shapes: np.ndarray) -> str | None:
    """QGIS still writes the `crs` member that RFC 7946 dropped."""
    import shapely
    from pyproj.database import get_codes

    stated = str(document.get("crs") or "CRS84")
    code = re.search(r"EPSG:(?:[\d.]*:)?(\d+)", stated, re.IGNORECASE)
    if code and code[1] in get_codes("EPSG", "CRS", allow_deprecated=True):
        return f"EPSG:{code[1]}"
    in_degrees = not (np.abs(shapely.get_coordinates(shapes)) > (360, 90)).any()
    return WGS84 if "CRS84" in stated and in_degrees else None


def _geopackage(address: str, data: bytes, name: object) -> list[Layer]:
    try:
        with closing(sqlite3.connect(address, uri=True)) as db:
            if data:
                db.deserialize(_without_log(data))
            query = "SELECT table_name FROM gpkg_contents WHERE data_type = 'features'"
            tables = [str(table) for (table,) in db.execute(query)]
            query = "SELECT sql FROM sqlite_master WHERE type = 'table' AND NOT rootpage"
            index = r'(?i)CREATE VIRTUAL TABLE ("[^"]*"|\w+) USING rtree ?\('
            if not all(re.match(index, sql) for (sql,) in db.execute(query)):
                raise HyrsError(f"{name} has a table that reads other files. Export it again.")
            data = _without_log(db.serialize()) if tables else b""
    except sqlite3.Error as error:
        raise HyrsError(f"{name} is not a readable GeoPackage: {error}.") from error
    return [_through_gdal(data, name, table, len(tables) > 1) for table in tables]


def _without_log(database: bytes) -> bytes:
    """Bytes 18 and 19 ask for a write-ahead log, which a database in memory cannot have."""
    return database[:18] + b"\1\1" + database[20:]


def _zipped(data: bytes, name: object) -> list[Layer]:
    shapefiles: dict[str, dict[str, bytes]] = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNZIPPED:
                raise HyrsError(f"{name} holds over 1 GB. Zip the Shapefile alone.")
            for member in archive.namelist():
                path = PurePosixPath(member)
                if path.suffix.lower() in SHAPEFILE and not path.name.startswith("."):
                    parts = shapefiles.setdefault(str(path.with_suffix("")), {})
                    parts[path.suffix.lower()] = archive.read(member)
    except (zipfile.BadZipFile, RuntimeError, EOFError, OSError) as error:
        raise HyrsError(f"{name} is not a readable ZIP file: {error}.") from error
    if not shapefiles:
        raise HyrsError(f"{name} holds no Shapefile. Unzip it, and give the folder.")
    return [
        layer for stem, parts in shapefiles.items() for layer in _shapefile(parts, f"{name}/{stem}")
    ]


def _shapefile(parts: Mapping[str, bytes], name: object) -> list[Layer]:
    if absent := [suffix for suffix in SHAPEFILE[:3] if suffix not in parts]:
        raise HyrsError(f"{name} lacks its {absent[0]} file. Keep a Shapefile's files together.")
    if not all(parts[suffix].startswith(SHAPEFILE_CODE) for suffix in SHAPEFILE[:2]):
        raise HyrsError(f"{name} is not a Shapefile. Export it again.")
    if len(parts[".shp"]) < 2 * int.from_bytes(parts[".shp"][24:28]):  # Its length, in words.
        raise HyrsError(f"{name} is truncated. Copy or export it again.")
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for suffix, data in parts.items():
            archive.writestr(f"layer{suffix}", data)
    return [_through_gdal(buffer.getvalue(), name, "layer", False)]


def _through_gdal(data: bytes, name: object, layer: str, several: bool) -> Layer:
    import shapely
    from pyogrio import errors, raw

    warnings.filterwarnings("ignore", ".*non conformant file extension")  # Bytes have none.
    try:
        about, _, shapes, columns = raw.read(data, layer=layer, force_2d=True)
    except (errors.DataSourceError, errors.DataLayerError, UnicodeDecodeError) as error:
        raise HyrsError(f"{name} is damaged or incomplete. Export it again.") from error
    fields = {field_key(k): v.tolist() for k, v in zip(about["fields"], columns, strict=True)}
    title = f"{name}, layer {layer}" if several else str(name)
    shapes = (
        shapely.from_wkb(shapes, on_invalid="fix") if shapes is not None else np.zeros(0, object)
    )
    return Layer(title, layer * several, about["crs"], shapes, fields)

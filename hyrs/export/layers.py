"""A table with a polygon for each row, in the formats of a GIS."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hyrs.data.imagery.georeference import WGS84
from hyrs.export.styles import with_style

if TYPE_CHECKING:
    import pyarrow as pa

ABOUT = "hyrs_about"  # The name under which a file records how it was made, as JSON.
FEATURES_AT_ONCE = 10_000  # They take fifty times the memory of their rows.


def write_parquet(
    path: Path, table: pd.DataFrame, shapes: np.ndarray | None, about: Mapping[str, Any]
) -> None:
    """GeoParquet, if there are shapes, which are in longitude and latitude."""
    import pyarrow.parquet as pq

    metadata = {ABOUT: to_json(about)}
    if shapes is not None:
        kinds = ["Polygon", *["MultiPolygon"] * _any_is_cut(shapes)]
        columns = {"geometry": {"encoding": "WKB", "geometry_types": kinds}}
        metadata["geo"] = json.dumps(
            {"version": "1.1.0", "primary_column": "geometry", "columns": columns}
        )
    with path.open("wb") as file:
        pq.write_table(_to_arrow(table, shapes).replace_schema_metadata(metadata), file)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as JSON can hold them: with null, since it has no NaN."""
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))


def to_json(value: object) -> str:
    return json.dumps(value, default=lambda v: v.item() if isinstance(v, np.generic) else str(v))


def write_geojson(
    path: Path, table: pd.DataFrame, shapes: np.ndarray, layer: str, about: Mapping[str, Any]
) -> None:
    """The shapes are in longitude and latitude."""
    import shapely

    with path.open("w", encoding="utf-8") as file:
        head = {"type": "FeatureCollection", "name": layer, ABOUT: about}
        file.write(f'{to_json(head)[:-1]}, "features": [')
        for start in range(0, len(shapes), FEATURES_AT_ONCE):
            rows = slice(start, start + FEATURES_AT_ONCE)
            some = shapely.transform(shapes[rows], lambda points: points.round(8))
            features = (
                f'\n{{"type": "Feature", "geometry": {shape}, "properties": {to_json(row)}}}'
                for shape, row in zip(shapely.to_geojson(some), records(table[rows]), strict=True)
            )
            file.write("," * bool(start) + ",".join(features))
        file.write("\n]}\n")


def write_geopackage(
    path: Path,
    table: pd.DataFrame,
    shapes: np.ndarray,
    layer: str,
    about: Mapping[str, Any],
    style: str,
    crs: str = WGS84,
) -> None:
    """In memory first: GDAL takes a `!` in a path for an archive, and can miss a full disk."""
    import pyogrio
    import shapely

    package = io.BytesIO()
    if is_multiple := _any_is_cut(shapes):  # A layer has one kind of geometry.
        parts, rows = shapely.get_parts(shapes, return_index=True)
        shapes = shapely.multipolygons(parts, indices=rows)
    pyogrio.write_arrow(
        _to_arrow(table, shapes),
        package,
        layer=layer,
        driver="GPKG",
        geometry_name="geometry",
        geometry_type="MultiPolygon" if is_multiple else "Polygon",
        crs=crs,
        layer_metadata={ABOUT: to_json(about)},
        dataset_options={"VERSION": "1.2"},  # Older GDALs warn of the newer default.
        layer_options={"GEOMETRY_NAME": "geom"},
    )
    path.write_bytes(with_style(package.getvalue(), style))


def _to_arrow(table: pd.DataFrame, shapes: np.ndarray | None) -> "pa.Table":
    import pyarrow as pa

    # A column of objects has no type while it is empty.
    texts = dict.fromkeys(table.select_dtypes(["object", "category"], exclude="str"), "str")
    columns = pa.Table.from_pandas(table.astype(texts), preserve_index=False)
    if shapes is None:
        return columns
    import shapely

    return columns.append_column("geometry", pa.array(shapely.to_wkb(shapes), pa.binary()))


def _any_is_cut(shapes: np.ndarray) -> bool:
    import shapely

    return bool((shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOLYGON).any())

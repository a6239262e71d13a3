"""Runs on disk: one Parquet file, with a row per proposal."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hyrs.analysis.run import ROW_FIELDS, Run, RunImage, Runs
from hyrs.data.imagery.georeference import Georeference
from hyrs.errors import HyrsError
from hyrs.paths import atomic
from hyrs.rules import FORMAT_1_RULES, Rules

FORMAT_VERSION = 2
SHARED = ("image", "scale", "appearance", "repeats")  # The other columns are each variant's own.


def save_runs(runs: Runs, path: Path) -> None:
    first = next(iter(runs.values()))
    header = {
        "format_version": FORMAT_VERSION,
        "classes": first.classes,
        "new_classes": first.new_classes,
        "curvature": first.curvature,
        "uses_radius": {variant: run.uses_radius for variant, run in runs.items()},
        "rules": {variant: run.rules.to_dict() for variant, run in runs.items()},
        "images": [asdict(image) for image in first.images],
    }
    columns = {
        _column(variant, name): _to_arrow(getattr(run, name), name)
        for variant, run in runs.items()
        for name in ROW_FIELDS
    }
    paths = {
        name: name + ".list.element" * pa.types.is_fixed_size_list(column.type)
        for name, column in columns.items()
    }
    with atomic(path) as scratch:
        pq.write_table(
            pa.table(columns, metadata={"hyrs": json.dumps(header)}),
            scratch,
            compression="zstd",
            use_dictionary=[path for name, path in paths.items() if name == "appearance"],
            use_byte_stream_split=[path for name, path in paths.items() if name != "appearance"],
            write_page_checksum=True,
        )


def load_runs(path: Path) -> Runs:
    try:
        table = pq.ParquetFile(path, page_checksum_verification=True).read()
        header = json.loads(table.schema.metadata[b"hyrs"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise HyrsError(f"The run {path} is missing or damaged. Detect again.") from error
    if header["format_version"] > FORMAT_VERSION:
        raise HyrsError(f"The run {path} has a newer format than this HyRS reads. Upgrade HyRS.")
    if header["format_version"] == 1:
        header["rules"] = dict.fromkeys(header["uses_radius"], FORMAT_1_RULES.to_dict())

    images = tuple(map(_image, header["images"]))
    columns = {name: _to_numpy(table[name]) for name in table.column_names}
    return {
        variant: Run(
            classes=tuple(header["classes"]),
            new_classes=tuple(header["new_classes"]),
            curvature=header["curvature"],
            uses_radius=uses_radius,
            rules=Rules.from_dict(header["rules"][variant]),
            images=images,
            **{name: columns[_column(variant, name)] for name in ROW_FIELDS},
        )
        for variant, uses_radius in header["uses_radius"].items()
    }


def _column(variant: str, name: str) -> str:
    return name if name in SHARED else f"{variant}/{name}"


def _image(stored: dict[str, Any]) -> RunImage:
    def frozen(fields: dict[str, Any]) -> dict[str, Any]:
        return {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}

    place = stored["georeference"] and Georeference(**frozen(stored["georeference"]))
    return replace(RunImage(**frozen(stored)), georeference=place)


def _to_arrow(values: np.ndarray, name: str) -> pa.Array:
    is_score = values.dtype.kind == "f" and name not in ("boxes_xyxy", "scale")
    flat = pa.array(values.ravel().astype("f2" if is_score else values.dtype))
    return pa.FixedSizeListArray.from_arrays(flat, values.shape[1]) if values.ndim == 2 else flat


def _to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    array = column.combine_chunks()
    if pa.types.is_fixed_size_list(array.type):
        values = array.flatten().to_numpy().reshape(-1, array.type.list_size)
    else:
        values = array.to_numpy()
    return np.asarray(values, np.float32 if values.dtype.kind == "f" else None)

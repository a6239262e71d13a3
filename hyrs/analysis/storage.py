"""Runs on disk: one Parquet file, with a row per proposal and variant."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hyrs.analysis.run import ROW_FIELDS, Run, RunImage, Runs
from hyrs.errors import HyrsError
from hyrs.paths import atomic

FORMAT_VERSION = 1
HALF_PRECISION = ("embedding", "energy", "mahalanobis")  # No decision depends on these.


def save_runs(runs: Runs, path: Path) -> None:
    first = next(iter(runs.values()))
    header = {
        "format_version": FORMAT_VERSION,
        "classes": first.classes,
        "new_classes": first.new_classes,
        "curvature": first.curvature,
        "uses_radius": {variant: run.uses_radius for variant, run in runs.items()},
        "images": [asdict(image) for image in first.images],
    }
    columns = {"variant": pa.array(np.repeat(list(runs), len(first)), pa.string())}
    for name in ROW_FIELDS:
        values = np.concatenate([getattr(run, name) for run in runs.values()])
        flat = pa.array(values.ravel().astype("f2" if name in HALF_PRECISION else values.dtype))
        is_list = values.ndim == 2
        columns[name] = (
            pa.FixedSizeListArray.from_arrays(flat, values.shape[1]) if is_list else flat
        )
    with atomic(path) as scratch:
        pq.write_table(
            pa.table(columns, metadata={"hyrs": json.dumps(header)}),
            scratch,
            compression="zstd",
            use_dictionary=["variant"],
            use_byte_stream_split=True,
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

    images = tuple(
        RunImage(
            image["name"],
            image["width"],
            image["height"],
            None if image["labels"] is None else tuple(image["labels"]),
            tuple(image["difficult"]),
        )
        for image in header["images"]
    )
    variants = header["uses_radius"]
    columns = {name: np.split(_to_numpy(table[name]), len(variants)) for name in ROW_FIELDS}
    shared = tuple(header["classes"]), tuple(header["new_classes"]), header["curvature"]
    return {
        variant: Run(*shared, uses_radius, images, *(columns[name][index] for name in ROW_FIELDS))
        for index, (variant, uses_radius) in enumerate(variants.items())
    }


def _to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    array = column.combine_chunks()
    if pa.types.is_fixed_size_list(array.type):
        values = array.flatten().to_numpy().reshape(-1, array.type.list_size)
    else:
        values = array.to_numpy()
    return np.asarray(values, np.float32 if values.dtype.kind == "f" else None)

"""How well outlines fit DOTA's oriented labels, and how long they take.

    python benchmarks/outlines.py DOTA [--scenes P0706] [--model NAME]

The boxes are the upright ones around the labels or, with a model, its detections that lie on a
label. An object is slanted if it fills less than 70% of its upright box. Nothing is cached.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import typer

import hyrs
from hyrs.analysis.detections import CORNERS
from hyrs.analysis.run import MATCH_IOU
from hyrs.data.imagery.files import open_scene
from hyrs.geometry.overlap import iou
from hyrs.outlines import OUTLINE, outlined_table
from hyrs.outlines.polygons import OUTLINED
from hyrs.outlines.segmenter import loaded

SLANTED = 0.7


def oriented_labels(file: Path) -> np.ndarray:
    """Without those that the edge of a tile has cut, whose difficulty is 2."""
    rows = [line.split() for line in file.read_text().splitlines()]
    corners = [row[:8] for row in rows if len(row) > 8 and row[9:] != ["2"]]
    return np.asarray(
        shapely.convex_hull(shapely.polygons(np.array(corners, float).reshape(-1, 4, 2)))
    )


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    common = shapely.area(shapely.intersection(first, second))
    return np.asarray(common / (shapely.area(first) + shapely.area(second) - common))


def measure(image: Path, labels: np.ndarray, model: str | None) -> pd.DataFrame:
    scene = open_scene(image)
    boxes = shapely.bounds(labels).clip(0, scene.size * 2)
    if model:
        found = hyrs.load(model).detect(image)[CORNERS].to_numpy()
        fits = iou(boxes[:, None], np.r_[found, np.zeros((1, 4))])
        on_label = fits.max(axis=1) > MATCH_IOU
        boxes, labels = found[fits.argmax(axis=1)[on_label]], labels[on_label]
    wall, cpu = time.perf_counter(), time.process_time()
    table = outlined_table(pd.DataFrame(boxes, columns=CORNERS), scene)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    rectangles = shapely.oriented_envelope(shapely.from_wkt(table[OUTLINE].to_numpy()))
    return table.assign(
        slanted=shapely.area(labels) < SLANTED * shapely.area(shapely.envelope(labels)),
        rectangle=overlap(rectangles, labels),
        box=overlap(shapely.box(*boxes.T), labels),
        kept=table["shape"] != OUTLINED,
        seconds=wall / max(1, len(table)),
        cpu_seconds=cpu / max(1, len(table)),
    )


def main(dota: Path, scenes: list[str] | None = None, model: str | None = None) -> None:
    loaded()
    tables = {}
    with tempfile.TemporaryDirectory() as os.environ["HYRS_CACHE"]:
        for file in sorted((dota / "labelTxt").glob("*.txt")):
            if not scenes or file.stem in scenes:
                image = next((dota / "images").glob(f"{file.stem}.*"))
                tables[file.stem] = measure(image, oriented_labels(file), model)
    table = pd.concat(tables, names=["scene", "row"])
    means = {"objects": ("box", "size")} | {n: (n, "mean") for n in ("rectangle", "box", "kept")}
    print("IoU with the label of the rectangle around the outline, and of the upright box:")
    print(table.groupby(["slanted", "scene"]).agg(**means).round(3), end="\n\n")
    print(table.groupby("slanted").agg(**means).round(3), end="\n\n")
    print(table["shape"].value_counts(), end="\n\n")
    print("For each object:")
    print(table.groupby("scene")[["seconds", "cpu_seconds"]].mean().round(3))


if __name__ == "__main__":
    typer.run(main)

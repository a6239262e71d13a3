"""How often a checked count's interval holds the truth, and how many cells the detector saves.

    python benchmarks/estimates.py DOMAINS [--detections FOLDER] [--trials 500]

DOMAINS holds a data set for each kind of imagery, whose val labels play the user. FOLDER holds
DOMAIN.csv for each, as `benchmarks/domains.py --keep FOLDER` writes them. Without it, detectors of
several qualities are made up from the labels.
"""

from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import typer
from scipy import stats

from hyrs.analysis import cells
from hyrs.analysis.detections import CORNERS, RunImage
from hyrs.analysis.estimates import FEWEST_CELLS, Interval, Tally, draw
from hyrs.data.labels.layouts import read_split

CHECKED = (FEWEST_CELLS, 40, 80)
COMPARED = 40  # The cells at which methods are compared, on a domain's most common class.
# The share of objects that each finds, its false alarms for each object, and whether it finds
# or misses neighbours together.
MADE_UP = {
    "nearly perfect": (0.98, 0.02, False),
    "good": (0.88, 0.12, False),
    "blind in patches": (0.9, 0.0, True),
    "poor": (0.35, 0.5, True),
}


def main(domains: Path, detections: Path | None = None, trials: int = 500) -> None:
    rows = []
    for folder in sorted(path for path in domains.iterdir() if (path / "val").is_dir()):
        rng = np.random.default_rng(0)
        images, objects = labelled(folder)
        if detections is None:
            detectors = {name: made_up(images, objects, *how, rng) for name, how in MADE_UP.items()}
        elif (file := detections / f"{folder.name}.csv").exists():
            table = pd.read_csv(file, dtype={"image": str, "label": str})
            detectors = {"given": table.assign(image=table["image"].map(lambda n: Path(n).name))}
        else:
            print(f"Left out, since there is no {file}.")
            continue
        for name, table in detectors.items():
            result = simulate(images, objects, table, trials, rng)
            rows.append({"domain": folder.name, "detector": name, **result})
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.0f}".format))


def labelled(folder: Path) -> tuple[list[RunImage], pd.DataFrame]:
    samples = {sample.path.name: sample for sample in read_split(folder, "val").samples}
    tables = [
        pd.DataFrame(s.labels.boxes_xyxy, columns=CORNERS).assign(image=name, label=s.labels.names)
        for name, s in samples.items()
        if len(s.labels)
    ]
    images = [RunImage(name, *sample.size) for name, sample in samples.items()]
    return images, pd.concat(tables, ignore_index=True)


def made_up(
    images: list[RunImage],
    objects: pd.DataFrame,
    recall: float,
    alarms: float,
    together: bool,
    rng: np.random.Generator,
) -> pd.DataFrame:
    patch = objects.groupby(["image", objects["x1"] // 256, objects["y1"] // 256]).ngroup()
    luck = rng.random(len(objects))
    found = objects[(luck[patch] if together else luck) < recall]
    false = objects.sample(round(alarms * len(objects)), random_state=rng)
    # False alarms gather in a few images.
    where = rng.choice(len(images), len(false), p=rng.dirichlet(np.full(len(images), 0.5)))
    corners = false[CORNERS].to_numpy().reshape(-1, 2, 2)
    half = np.ptp(corners, axis=1) / 2
    centres = rng.random(half.shape) * np.array([(i.width, i.height) for i in images])[where]
    false[CORNERS] = np.c_[centres - half, centres + half]
    return pd.concat([found, false.assign(image=[images[index].name for index in where])])


def simulate(
    images: list[RunImage],
    objects: pd.DataFrame,
    detections: pd.DataFrame,
    trials: int,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Shares are in percent. "Held" is the share of the intervals given that held the truth."""
    classes = list(objects["label"].value_counts().index)
    detections = detections[detections["label"].isin(classes)]
    whole = [shapely.box(0, 0, image.width, image.height) for image in images]
    grounds = cells.grounds_of(images, whole, cells.object_size(detections))
    grid = cells.Cells({g.image: g for g in grounds}, cells.cell_side(grounds, detections))
    counts, area = grid.compare(detections, objects, classes), grid.table["area"].to_numpy()
    outcomes = pd.DataFrame(_outcomes(counts, area, trials, rng))
    held = outcomes.pivot_table("held", "measure", "checked").mean(axis=1)
    totals = outcomes[outcomes["measure"] == "total"]
    first = totals[(totals["class"] == 0) & (totals["checked"] == COMPARED)]
    detected, actual = counts[0, :2]
    # The classes that get an interval in most trials: for the others, the share is too noisy.
    usual = totals.groupby("class")["held"].agg(["mean", "size"]).query(f"size > {1.5 * trials}")
    return {
        "cells": len(grid),
        "objects": actual.sum(),
        "detected": detected.sum(),
        **{f"held at {n}": 100 * totals["held"][totals["checked"] == n].mean() for n in CHECKED},
        "worst class": 100 * usual["mean"].min(),
        "precision held": 100 * held.get("precision", np.nan),
        "recall held": 100 * held.get("recall", np.nan),
        "given": 100 * len(first) / trials,
        "width": 100 * first["width"].mean() / actual.sum(),
        "plain cells": plain_cells(actual, area, first["width"].mean(), trials // 4),
        "textbook cells": textbook_cells(actual, first["width"].mean()),
        "textbook held": 100 * textbook_held(actual, trials, rng),
        "DISCount held": 100 * discount_held(detected, actual, trials, rng),
    }


def _outcomes(
    counts: np.ndarray, area: np.ndarray, trials: int, rng: np.random.Generator
) -> Iterator[dict[str, object]]:
    """One for each interval that is given."""
    for _ in range(trials):
        drawn = draw(counts[:, 0].T, area, rng)
        for index, (detected, actual, right, found) in enumerate(counts.sum(axis=2)):
            for checked in (n for n in CHECKED if n < len(area)):
                tally = Tally.of(drawn, counts[index], checked)
                if not tally.enough:
                    continue
                for measure, interval, truth in (
                    ("total", tally.total(), actual),
                    ("precision", tally.precision(), right / max(1, detected)),
                    ("recall", tally.recall(), found / actual),
                ):
                    if interval:
                        held, width = _holds(interval, truth), interval.high - interval.low
                        place = {"measure": measure, "class": index, "checked": checked}
                        yield {**place, "held": held, "width": width}


def _holds(interval: Interval, truth: float) -> bool:
    return bool(interval.low - 1e-9 <= truth <= interval.high + 1e-9)


def plain_cells(actual: np.ndarray, area: np.ndarray, width: float, trials: int) -> int:
    """The cells that give this mean width with no detector, by the same interval."""
    rng, counts = np.random.default_rng(0), np.outer([0, 1, 0, 0], actual)
    draws = [draw(counts[:1].T, area, rng) for _ in range(trials)]

    def is_narrow(checked: int) -> bool:
        totals = filter(None, (Tally.of(drawn, counts, checked).total() for drawn in draws))
        return bool(np.mean([total.high - total.low for total in totals] or np.inf) <= width)

    return bisect_left(range(len(actual)), True, key=is_narrow)


def textbook_cells(actual: np.ndarray, width: float) -> int:
    """The cells that give this width with no detector, by the mean and 1.96 standard errors."""
    spread = (2 * 1.96 * len(actual)) ** 2 * actual.var(ddof=1)
    return round(spread / (width**2 + spread / len(actual)))


def textbook_held(actual: np.ndarray, trials: int, rng: np.random.Generator) -> float:
    samples = rng.permuted(np.tile(actual, (trials, 1)), axis=1)[:, :COMPARED]
    error = stats.sem(samples, axis=1) * np.sqrt(1 - COMPARED / len(actual))
    return float(np.mean(abs(samples.mean(axis=1) - actual.mean()) <= 1.96 * error))


def discount_held(
    detected: np.ndarray, actual: np.ndarray, trials: int, rng: np.random.Generator
) -> float:
    """After DISCount: draws in proportion to the detections, and a normal interval."""
    chance = detected + 0.1 * max(detected.mean(), 1e-9)  # So that every cell can be drawn.
    chance = chance / chance.sum()
    samples = rng.choice(actual / chance, (trials, COMPARED), p=chance)
    error = stats.sem(samples, axis=1)
    return float(np.mean(abs(samples.mean(axis=1) - actual.sum()) <= 1.96 * error))


if __name__ == "__main__":
    typer.run(main)

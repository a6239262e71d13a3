"""The paper's tables, with our models' rows beside the published ones."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hyrs.analysis.decide import Thresholds
from hyrs.analysis.metrics import bootstrap, measure
from hyrs.analysis.run import Run, Runs
from hyrs.config import BEFORE, FULL, VARIANTS
from hyrs.errors import HyrsError
from hyrs.geometry.hyperbolicity import SAMPLE, estimate
from hyrs.paths import METRICS, model_files

PUBLISHED = "Published, on another split"
MEASURED = "Measured on val"
UNMEASURED = "Not measured"
TASK_METRICS = {
    "U-Recall": "U-Recall@100",
    "previously known": "Previously known mAP",
    "currently known": "Currently known mAP",
    "both": "mAP",
}

Results = dict[int, dict[str, Any]]  # Each task's metrics.json, by its number.


def published(number: int) -> pd.DataFrame:
    """A table of the HyRS-OWOD paper (Li, Zhou, Wang and Li, arXiv 2609.09626)."""
    return pd.read_csv(Path(__file__).parent / "published" / f"table-{number}.csv")


def trainings() -> dict[str, Results]:
    """The recorded results of the shipped models and the user's, by the name of each training."""
    found: dict[str, Results] = {}
    for name, path in model_files(METRICS).items():
        try:
            results = json.loads(path.read_text(encoding="utf-8"))
        except ValueError as error:
            raise HyrsError(f"{path} is damaged. Run its `hyrs train` command again.") from error
        training = name.split("/")[0] if "/" in name else results["protocol"]
        if results["protocol"] != "all":
            found.setdefault(training, {}).setdefault(results["task"], results)
    return found


def increments() -> dict[str, Results]:
    """The trainings that have more than one task."""
    return {name: results for name, results in trainings().items() if len(results) > 1}


def benchmark_table(number: int) -> pd.DataFrame:
    """Table II, III or IV. Our U-Recall allows 100 boxes an image; the paper states no cap."""
    table = published(number)
    columns, ours, rows = list(table.columns[2:]), trainings(), []
    for protocol, theirs in table.groupby("Protocol", sort=False):
        rows += theirs.assign(Source=PUBLISHED).to_dict("records")
        mine = {n: r for n, r in ours.items() if next(iter(r.values()))["protocol"] == protocol}
        for name, results in mine.items():
            method = "HyRS" if name == protocol else f"HyRS ({name})"
            cells = {column: _cell(results, column) for column in columns}
            rows.append({"Protocol": protocol, "Method": method, "Source": MEASURED, **cells})
        if not mine:
            rows.append({"Protocol": protocol, "Method": "HyRS", "Source": UNMEASURED})
    return pd.DataFrame(rows)[["Protocol", "Method", "Source", *columns]]


def forgetting(results: Results) -> pd.DataFrame:
    """Each class's AP after each task: classes down, tasks across."""
    return pd.DataFrame(
        {
            task: {name: r["metrics"][FULL].get(f"AP {name}", np.nan) for name in r["classes"]}
            for task, r in sorted(results.items())
        }
    )


def ablation_table(runs: Runs, thresholds: Thresholds) -> pd.DataFrame:
    """Table V in long form. Intervals hold 95% of the resamples of the images.

    The change is against the first variant, on the same resamples.
    """
    names = [name for name in VARIANTS if name in runs and name != BEFORE]
    scored = {name: _with_resamples(runs[name], thresholds.ranked()) for name in names}
    reference, reference_draws = scored[names[0]]
    rows = []
    for name, (values, draws) in scored.items():
        for metric, value in values.items():
            if not metric.startswith("AP ") and not np.isnan(value):
                low, high = np.nanpercentile(draws[metric], [2.5, 97.5])
                change = np.nanpercentile(draws[metric] - reference_draws[metric], [2.5, 97.5])
                title = variant_title(name, runs[name])
                rows.append((title, metric, value, low, high, value - reference[metric], *change))
    header = ["Variant", "Metric", "Value", "Low", "High", "Change", "Change low", "Change high"]
    return pd.DataFrame(rows, columns=header)


def variant_title(name: str, run: Run) -> str:
    if name != FULL:
        return VARIANTS[name].title
    return "With HML" if run.new_classes else "DOL and HUL"


def hyperbolicity_table(points: np.ndarray) -> pd.DataFrame:
    """Table I for a set of embeddings and for noise of the same shape: one row a random sample."""
    noise = np.random.default_rng(0).normal(size=(min(len(points), 10 * SAMPLE), points.shape[1]))
    rows = [
        (name, found.paper, found.khrulkov, found.curvature)
        for name, cloud in (("Embeddings", points), ("Gaussian noise", noise))
        for found in estimate(cloud)
    ]
    return pd.DataFrame(rows, columns=["Points", "δ by Eq. 11", "δ by Khrulkov", "Curvature"])


@lru_cache(16)
def _with_resamples(
    run: Run, thresholds: Thresholds
) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    return measure(run, thresholds), bootstrap(run, thresholds)


def _cell(results: Results, column: str) -> float:
    """A column is 'Task N metric', or else a class or 'mAP' after the second task."""
    if column.startswith("Task "):
        _, task, metric = column.split(" ", 2)
    else:
        task, metric = "2", column if column == "mAP" else f"AP {column}"
    metrics = results[int(task)]["metrics"][FULL] if int(task) in results else {}
    return float(metrics.get(TASK_METRICS.get(metric, metric), np.nan))

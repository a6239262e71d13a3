"""The paper's tables, with our models' rows beside the published ones.

Each is a table of numbers, for CSV, and has a printable form, for pages and for LaTeX.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from hyrs.analysis.formatting import format_metric, format_spread
from hyrs.analysis.metrics import A_OSE_SCORE, RESAMPLES, bootstrap, measure
from hyrs.analysis.run import Run, Runs
from hyrs.analysis.trainings import Training, training_of
from hyrs.config import BEFORE, FULL, VARIANTS
from hyrs.geometry.hyperbolicity import SAMPLE, estimate
from hyrs.rules import Thresholds

PUBLISHED = "Published, on another split"
MEASURED = "Measured on val"
UNMEASURED = "Not measured"
TASK_METRICS = {
    "U-Recall": "U-Recall@100",
    "previously known": "Previously known mAP",
    "currently known": "Currently known mAP",
    "both": "mAP",
}
OPEN_WORLD_METRICS = ("U-Recall@100", "Unknown AP", "mAP", "U-Recall@20", "WI", "A-OSE")
INCREMENT_METRICS = ("Currently known mAP", "Previously known mAP", "mAP")
ROMAN = {2: "II", 3: "III", 4: "IV"}
SEEDS = "Mean ± standard deviation over seeds, of the ranked output on val at the model's own τρ."
INTERVALS = f"Intervals hold 95% of {RESAMPLES} resamples of the images."


def published(number: int) -> pd.DataFrame:
    """A table of the HyRS-OWOD paper (Li, Zhou, Wang and Li, arXiv 2609.09626)."""
    return pd.read_csv(Path(__file__).parent / "published" / f"table-{number}.csv")


def benchmark_table(number: int, trainings: Iterable[Training]) -> pd.DataFrame:
    """Table II, III or IV. With several seeds, a cell is their mean, and 'COLUMN sd' its spread."""
    table, ours, rows = published(number), list(trainings), []
    columns = list(table.columns[2:])
    for protocol, theirs in table.groupby("Protocol", sort=False):
        rows += theirs.assign(Source=PUBLISHED).to_dict("records")
        mine = [training for training in ours if training.protocol == protocol]
        for training in mine:
            method = "HyRS" if training.name == protocol else f"HyRS ({training.name})"
            cells = {column: _cell(training, column) for column in columns}
            row = {column: values.mean() for column, values in cells.items()}
            if training.seeds > 1:
                row["Seeds"] = training.seeds
                row |= {f"{column} sd": values.std() for column, values in cells.items()}
            rows.append({"Protocol": protocol, "Method": method, "Source": MEASURED, **row})
        if not mine:
            rows.append({"Protocol": protocol, "Method": "HyRS", "Source": UNMEASURED})
    found, first = pd.DataFrame(rows), ["Protocol", "Method", "Source", *columns]
    return found[[*first, *found.columns.drop(first)]]


def printable_benchmark(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The table, and the note that belongs under it."""
    names = [n for n in table.columns[3:] if n != "Seeds" and not n.endswith(" sd")]
    decimals = 1 if "mAP" in names else 2  # As the paper prints them.
    seeds = table.get("Seeds", pd.Series(np.nan, table.index))
    marks = table["Source"].map({PUBLISHED: "†", MEASURED: "", UNMEASURED: " (not measured)"})
    marks += seeds.map(lambda count: f", {count:.0f} seeds" if count > 1 else "")
    columns = {"Protocol": table["Protocol"], "Method": table["Method"] + marks}
    for name in sorted(names, key=lambda name: name != "mAP"):
        metric, spreads = name.split()[-1], table.get(f"{name} sd", [np.nan] * len(table))
        columns[name.replace("U-Recall", "U-Recall (ours @100)")] = [
            format_spread(metric, mean, sd, decimals + (metric == "WI"))
            for mean, sd in zip(table[name], spreads, strict=True)
        ]
    notes = [
        "† Published by Li, Zhou, Wang and Li (arXiv 2609.09626), whose split is not stated, so "
        "not on the same images. Ours are of the ranked output on val, where choices were also "
        "made, at each model's own τρ."
    ]
    if any("U-Recall" in name for name in names):
        notes.append("Our U-Recall allows 100 unknown boxes an image; the paper states no cap.")
    if any("A-OSE" in name for name in names):
        notes.append(f"Our A-OSE counts scores of {A_OSE_SCORE} or more.")
    if seeds.notna().any():
        notes.append("± is the standard deviation over seeds.")
    return pd.DataFrame(columns), " ".join(notes)


def seed_table(folder: Path) -> pd.DataFrame:
    """Mean ± standard deviation of a training's recorded metrics: a row a task and variant."""
    spread = training_of(folder).spread()
    spread = spread[spread["Metric"].isin([*OPEN_WORLD_METRICS, *INCREMENT_METRICS])]
    rows = [
        {"Task": task, "Variant": VARIANTS[variant].title, "Seeds": own["Seeds"].max()}
        | {row.Metric: format_spread(row.Metric, row.Mean, row.SD) for row in own.itertuples()}
        for (task, variant), own in spread.groupby(["Task", "Variant"], sort=False)
    ]
    return pd.DataFrame(rows).fillna("n/a")


def ablation_table(runs: Runs, thresholds: Thresholds) -> pd.DataFrame:
    """Table V in long form, of the ranked output, without the metrics that labels cannot give.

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
                title = variant_title(name, runs[name]) if len(names) > 1 else VARIANTS[name].title
                rows.append((title, metric, value, low, high, value - reference[metric], *change))
    header = ["Variant", "Metric", "Value", "Low", "High", "Change", "Change low", "Change high"]
    return pd.DataFrame(rows, columns=header)


def defined_in(table: pd.DataFrame, metrics: Sequence[str]) -> list[str]:
    return [name for name in metrics if name in set(table["Metric"])]


def printable_ablation(
    table: pd.DataFrame, metrics: Sequence[str], change: bool = False
) -> pd.DataFrame:
    """A row for each variant: each metric, or its change, and the interval of that."""
    columns = ["Change", "Change low", "Change high"] if change else ["Value", "Low", "High"]
    cells = [
        "{} ({} to {})".format(*(format_metric(metric, value) for value in values))
        for metric, *values in table[["Metric", *columns]].to_numpy()
    ]
    wide = table.assign(cell=cells).pivot(index="Variant", columns="Metric", values="cell")
    rows = table["Variant"].unique()[1 if change else 0 :]
    return wide.loc[rows, defined_in(table, metrics)].rename_axis(columns=None).reset_index()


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


def printable_hyperbolicity(table: pd.DataFrame) -> pd.DataFrame:
    """The mean of the samples, and their range."""

    def cell(values: pd.Series) -> str:
        return f"{values.mean():.3f} ({values.min():.3f} to {values.max():.3f})"

    return table.groupby("Points", sort=False).agg(cell).reset_index()


@lru_cache(16)
def _with_resamples(
    run: Run, thresholds: Thresholds
) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    return measure(run, thresholds), bootstrap(run, thresholds)


def _cell(training: Training, column: str) -> pd.Series:
    """A column is 'Task N metric', or else a class or 'mAP' after the second task."""
    if column.startswith("Task "):
        _, task, metric = column.split(" ", 2)
    else:
        task, metric = "2", column if column == "mAP" else f"AP {column}"
    return training.values(int(task), TASK_METRICS.get(metric, metric))

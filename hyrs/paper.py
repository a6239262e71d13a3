"""The equivalents of the paper's figures and tables, from the shipped models."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from hyrs.analysis import tables
from hyrs.analysis.decide import Thresholds, decide
from hyrs.analysis.metrics import scoring_of
from hyrs.analysis.objects import outcomes
from hyrs.analysis.run import Runs
from hyrs.analysis.separation import neighbourhoods, roc_by_cue
from hyrs.analysis.storage import load_runs
from hyrs.analysis.table import to_csv, to_latex
from hyrs.config import BEFORE, FULL, read_config
from hyrs.data.imagery.scene import Scene
from hyrs.data.imagery.synthetic import synthetic_scene
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.formats import nwpu
from hyrs.data.labels.layouts import read_split
from hyrs.figures import embedding, pictures, scores
from hyrs.figures.chart import Chart
from hyrs.figures.static import export_charts, export_pictures
from hyrs.paths import SCENE_RUN, VAL_RUN, model_dir

BASE, INCREMENT = "nwpu-8", "nwpu-10"
PERPLEXITY = 30
EXAMPLES = 3


def write_all(out: Path, thresholds: Thresholds, second: Sequence[Sample] | None) -> Iterator[Path]:
    """Yield each file once it is written. `second` holds the examples for Fig. 5."""
    out.mkdir(parents=True, exist_ok=True)
    base, increment = (load_runs(model_dir(name) / VAL_RUN) for name in (BASE, INCREMENT))
    settings: dict[str, object] = {
        "models": {n: read_config(model_dir(n)).training["fingerprint"] for n in (BASE, INCREMENT)},
        "data": "NWPU VHR-10 val",
        "thresholds": asdict(thresholds),
        "perplexity": PERPLEXITY,
    }
    files: dict[str, Callable[[], bytes]] = {"settings.json": json.dumps(settings, indent=1).encode}
    for name, charts in _charts(base, increment, thresholds).items():
        for suffix in ("pdf", "svg", "png", "csv"):
            files[f"{name}.{suffix}"] = partial(export_charts, charts, suffix, settings)
    for name, grid in _qualitative(base, thresholds, second).items():
        for suffix in ("pdf", "svg", "png"):
            files[f"{name}.{suffix}"] = partial(
                export_pictures, grid, suffix, settings | {"data": name}
            )
    for name, table in _tables(base, increment, thresholds).items():
        files[f"{name}.csv"] = to_csv(table).encode
        files[f"{name}.tex"] = to_latex(table).encode
    for name, render in files.items():
        (out / name).write_bytes(render())
        yield out / name


def _charts(base: Runs, increment: Runs, thresholds: Thresholds) -> dict[str, list[Chart]]:
    tau, disks, histograms = base[FULL].rules.under(thresholds).radius, [], []
    for variant, title in (("dol", "Without HUL"), (FULL, "With HUL")):
        run, decision = base[variant], decide(base[variant], thresholds)
        rows = np.arange(len(run))
        disks.append(embedding.disk_chart(run, decision, tau, rows, "True class", title))
        histograms.append(embedding.radius_chart(run, decision, tau, title))

    stages = {name: increment[name] for name in (BEFORE, "no-hml", FULL)}
    layouts = [
        embedding.layout_chart(run, objects, "t-SNE", PERPLEXITY, tables.variant_title(name, run))
        for (name, run), objects in zip(
            stages.items(), neighbourhoods((*stages.values(),)), strict=True
        )
    ]
    run = base[FULL]
    ablation = tables.ablation_table(base, thresholds)
    return {
        "fig3-disk": disks,
        "fig3-radius": histograms,
        "fig6-tsne": layouts,
        "ablation": [
            scores.ablation_chart(ablation, m) for m in ("U-Recall@100", "Unknown AP", "mAP")
        ],
        "cues": [scores.roc_chart(roc_by_cue(run))],
        "precision-recall": [scores.precision_recall_chart(scoring_of(run, thresholds.ranked()))],
        "confusion": [scores.confusion_chart(run, outcomes(run, decide(run, thresholds)))],
    } | {
        f"forgetting-{name}": [scores.forgetting_chart(tables.forgetting(results))]
        for name, results in tables.increments().items()
    }


def _tables(base: Runs, increment: Runs, thresholds: Thresholds) -> dict[str, pd.DataFrame]:
    run = base[FULL]
    deltas = tables.hyperbolicity_table(run.embedding[decide(run, thresholds).detected])
    return {
        "table1-hyperbolicity": deltas.groupby("Points", sort=False).mean().reset_index(),
        "table2-open-world": tables.benchmark_table(2),
        "table3-confusion": tables.benchmark_table(3),
        "table4-incremental": tables.benchmark_table(4),
        "table5-dol-hul": tables.ablation_table(base, thresholds),
        "table5-hml": tables.ablation_table(increment, thresholds),
    }


def _qualitative(
    base: Runs, thresholds: Thresholds, second: Sequence[Sample] | None
) -> dict[str, dict[str, list[Image.Image]]]:
    """Fig. 4 is on NWPU if it is installed, and else on the synthetic scene."""
    if root := nwpu.installed_root():
        grids = {"fig4-nwpu": _grid(base, thresholds, read_split(root, "val").samples)}
    else:
        runs = load_runs(model_dir(BASE) / SCENE_RUN)
        grids = {"fig4-synthetic": _detections(runs, thresholds, {0: synthetic_scene()})}
    if second:
        import hyrs
        from hyrs.evaluation import run_on

        (runs,) = run_on([hyrs.load(BASE).network], second[:24])
        grids["fig5-examples"] = _grid(runs, thresholds, second)
    return grids


def _grid(
    runs: Runs, thresholds: Thresholds, samples: Sequence[Sample]
) -> dict[str, list[Image.Image]]:
    run, by_name = runs[FULL], {sample.name: sample for sample in samples}
    order = pictures.most_telling(run, decide(run, thresholds))
    present = [(i, by_name[run.images[i].name]) for i in order if run.images[i].name in by_name]
    chosen = dict(present[:EXAMPLES])
    scenes = {index: sample.open() for index, sample in chosen.items()}
    labels = [
        pictures.annotate(scenes[index], pictures.label_boxes(sample.labels), line=5)
        for index, sample in chosen.items()
    ]
    return {"Labels": labels, **_detections(runs, thresholds, scenes)}


def _detections(
    runs: Runs, thresholds: Thresholds, scenes: dict[int, Scene]
) -> dict[str, list[Image.Image]]:
    return {
        title: [
            pictures.detections(scene, run, decide(run, thresholds), index, line=5)
            for index, scene in scenes.items()
        ]
        for title, run in (("Base model", runs["base"]), ("HyRS", runs[FULL]))
    }

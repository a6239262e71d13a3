"""A model's equivalents of the paper's figures and tables, as files for print."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from hyrs.analysis import tables
from hyrs.analysis.comparison import Budget, at_thresholds, ranked_output, subject_of
from hyrs.analysis.decide import decide
from hyrs.analysis.detections import detections_of
from hyrs.analysis.formatting import to_csv, to_latex
from hyrs.analysis.metrics import scoring_of
from hyrs.analysis.objects import outcomes
from hyrs.analysis.run import Runs
from hyrs.analysis.separation import neighbourhoods, roc_by_cue
from hyrs.analysis.storage import load_runs
from hyrs.analysis.trainings import training_of, trainings
from hyrs.config import BEFORE, FULL, read_config
from hyrs.data.imagery.scene import Scene
from hyrs.data.imagery.synthetic import synthetic_scene
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.formats import nwpu
from hyrs.data.labels.layouts import read_split
from hyrs.errors import HyrsError
from hyrs.figures import embedding, pictures, scores
from hyrs.figures.chart import Chart
from hyrs.figures.decisions import drawn_on
from hyrs.figures.disk import DiskView, disk_chart
from hyrs.figures.static import export_charts, export_pictures
from hyrs.geometry.hyperbolicity import DRAWS, MIN_POINTS, sample_size
from hyrs.paths import ASSETS, MODEL_CARD, SCENE_RUN, VAL_RUN, model_dir
from hyrs.rules import Thresholds

SHIPPED = "nwpu-8", "nwpu-10"  # The two tasks of the paper's protocol.
PERPLEXITY = 30
EXAMPLES = 3
SEARCHED_FOR_EXAMPLES = 24
NO_ABLATIONS = "The model has no such heads. `hyrs train --ablations` trains them."


@dataclass(frozen=True)
class Subject:
    """A model's runs on some labelled images."""

    name: str
    folder: Path
    runs: Runs
    data: str
    samples: Sequence[Sample] = ()  # Where the images are at hand.

    def __str__(self) -> str:
        return subject_of(self.name, self.data, self.runs[FULL])

    def settings(self, thresholds: Thresholds) -> dict[str, object]:
        return {
            "model": self.name,
            "fingerprint": read_config(self.folder).training.get("fingerprint"),
            "data": self.data,
            "thresholds": self.runs[FULL].rules.under(thresholds).cuts,
        }


@dataclass
class Publication:
    """Files by name, each rendered on demand, and why any of the paper's could not be made."""

    files: dict[str, Callable[[], bytes]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Mapping[str, object]] = field(default_factory=dict)

    def chart(self, name: str, panels: Sequence[Chart], settings: Mapping[str, object]) -> None:
        self.settings[name] = settings
        for suffix in ("pdf", "svg", "png", "csv"):
            self.files[f"{name}.{suffix}"] = partial(export_charts, panels, suffix, settings)

    def table(self, name: str, numbers: pd.DataFrame, printable: pd.DataFrame, note: str) -> None:
        self.files[f"{name}.csv"] = to_csv(numbers).encode
        self.files[f"{name}.tex"] = to_latex(printable, note).encode


def first_and_last(model: str | None) -> dict[str, Path]:
    """The models to draw, by name: one, or the first and last task of a training's folder."""
    if model is None:
        return {name: model_dir(name) for name in SHIPPED}
    last = model_dir(model)
    if (Path(model) / MODEL_CARD).exists() or not Path(model).is_dir():
        return {last.resolve().name if Path(model).is_dir() else model: last}
    folders = [folder for folder in (last.parent / "task-1", last) if folder.is_dir()]
    return {f.resolve().relative_to(Path(model).resolve().parent).as_posix(): f for f in folders}


def stored(name: str, folder: Path) -> Subject:
    if not (folder / VAL_RUN).exists():
        raise HyrsError(f"{name} has no stored run on a val split. Give labelled images: --data")
    runs = load_runs(folder / VAL_RUN)
    if [Path(image.name).stem for image in runs[FULL].images] != nwpu.split_stems("val"):
        return Subject(name, folder, runs, "its val split")
    root = nwpu.installed_root()
    samples = read_split(root, "val").samples if root else ()
    return Subject(name, folder, runs, "NWPU VHR-10 val", samples)


def detected(name: str, folder: Path, data: str, samples: Sequence[Sample], device: str) -> Subject:
    import hyrs
    from hyrs.evaluation import run_on

    (runs,) = run_on([hyrs.load(folder, device).network], samples)
    return Subject(name, folder, runs, data, samples)


def publish(
    first: Subject, last: Subject, thresholds: Thresholds, examples: Subject | None = None
) -> Publication:
    """`first` shows the open world, and `last` the increment. They may be one model."""
    made = Publication()
    _embeddings(made, first, thresholds)
    _layouts(made, last, thresholds)
    _scores(made, first, thresholds)
    _ablation(made, "dol-hul", first, "base", tables.OPEN_WORLD_METRICS, thresholds)
    _ablation(made, "hml", last, "no-hml", tables.INCREMENT_METRICS, thresholds)
    _recorded(made, last.folder)
    _figure_4(made, first, thresholds)
    if examples:
        _examples(made, "fig5-examples", examples, _scenes(examples, thresholds), thresholds)
    made.files["settings.json"] = json.dumps(made.settings, indent=1).encode
    return made


def _embeddings(made: Publication, subject: Subject, thresholds: Thresholds) -> None:
    """Fig. 3 and Table I."""
    runs, settings = subject.runs, subject.settings(thresholds)
    titles = {"dol": "Without HUL", FULL: "With HUL"} if "dol" in runs else {FULL: subject.name}
    panels = [(title, runs[v], decide(runs[v], thresholds)) for v, title in titles.items()]
    _, run, decision = panels[-1]
    tau, rows = run.rules.under(thresholds).radius, np.arange(len(run))
    for name, view in (
        ("fig3-disk", DiskView("True class")),
        ("fig3-disk-sectors", DiskView("True class", "Class sectors")),
    ):
        disks = [disk_chart(own, fate, tau, rows, title, view) for title, own, fate in panels]
        made.chart(name, _about(subject, disks), settings)
    made.chart("fig3-radius", _about(subject, embedding.radius_charts(panels, tau)), settings)

    points = run.embedding[decision.detected]
    if len(points) < MIN_POINTS:
        made.left_out["Table I"] = f"It needs {MIN_POINTS} detections, and has {len(points)}."
        return
    deltas = tables.hyperbolicity_table(points)
    note = (
        f"{subject} Mean and range of {DRAWS} samples of {sample_size(len(points))} detections. "
        + at_thresholds(run, thresholds)
    )
    means = deltas.groupby("Points", sort=False).mean().reset_index()
    made.table("table1-hyperbolicity", means, tables.printable_hyperbolicity(deltas), note)


def _layouts(made: Publication, subject: Subject, thresholds: Thresholds) -> None:
    """Fig. 6."""
    stages = {name: subject.runs[name] for name in (BEFORE, "no-hml", FULL) if name in subject.runs}
    if not (found := neighbourhoods(tuple(stages.values()))):
        made.left_out["Fig. 6"] = "It needs ten labelled objects, of two classes or more."
        return
    layouts = [
        embedding.layout_chart(run, objects, "t-SNE", PERPLEXITY, title)
        for (name, run), objects in zip(stages.items(), found, strict=True)
        for title in [tables.variant_title(name, run) if len(stages) > 1 else subject.name]
    ]
    settings = subject.settings(thresholds) | {"perplexity": PERPLEXITY}
    made.chart("fig6-tsne", _about(subject, layouts), settings)


def _scores(made: Publication, subject: Subject, thresholds: Thresholds) -> None:
    run, ranked = subject.runs[FULL], subject.settings(thresholds.ranked())
    results = tables.ablation_table({FULL: run}, thresholds)
    if results.empty:
        made.left_out["Scores"] = "The images have no labelled objects."
        return
    note = f"{subject} {ranked_output(run, thresholds)}"
    printable = tables.printable_ablation(results, tables.OPEN_WORLD_METRICS)
    made.table("results", results.iloc[:, :5], printable, f"{note} {tables.INTERVALS}")
    curves = scores.precision_recall_chart(scoring_of(run, thresholds.ranked()), note)
    made.chart("precision-recall", [curves], ranked)
    entries, note = outcomes(run, decide(run, thresholds)), at_thresholds(run, thresholds)
    confusion = scores.confusion_chart(run, entries, f"{subject} {note}")
    made.chart("confusion", [confusion], subject.settings(thresholds))
    if cues := roc_by_cue(run):
        made.chart("cues", _about(subject, [scores.roc_chart(cues)]), ranked)
    else:
        made.left_out["The comparison of cues"] = "It needs labels of known and unknown classes."


def _ablation(
    made: Publication,
    parts: str,
    subject: Subject,
    without: str,
    metrics: Sequence[str],
    thresholds: Thresholds,
) -> None:
    """Half of Table V. `without` is the variant that lacks these parts."""
    what = f"Table V for {parts.upper().replace('-', ' and ')}"
    if without not in subject.runs:
        made.left_out[what] = NO_ABLATIONS
        return
    table = tables.ablation_table(subject.runs, thresholds)
    if not (metrics := tables.defined_in(table, metrics)):
        made.left_out[what] = "The labels give none of its metrics."
        return
    note = f"{subject} {ranked_output(subject.runs[FULL], thresholds)} {tables.INTERVALS}"
    made.table(f"table5-{parts}", table, tables.printable_ablation(table, metrics), note)
    panels = [scores.ablation_chart(table, metric, note) for metric in metrics[:3]]
    name = "ablation" if without == "base" else f"ablation-{parts}"
    made.chart(name, panels, subject.settings(thresholds.ranked()))


def _recorded(made: Publication, folder: Path) -> None:
    """What training measured: Tables II to IV, forgetting, and the spread over seeds."""
    own, listed = training_of(folder), trainings()
    shipped = folder.is_relative_to(ASSETS)
    listed |= {} if shipped else {own.name: own}
    for number, name in ((2, "open-world"), (3, "confusion"), (4, "incremental")):
        if shipped or own.protocol in set(tables.published(number)["Protocol"]):
            table = tables.benchmark_table(number, listed.values())
            made.table(f"table{number}-{name}", table, *tables.printable_benchmark(table))
        else:
            made.left_out[f"Table {tables.ROMAN[number]}"] = (
                "The model follows none of its protocols."
            )
    for training in listed.values() if shipped else [own]:
        if len(training.tasks) > 1:
            chart = scores.forgetting_chart(training)
            made.chart(f"forgetting-{training.name}", [chart], training.settings)
    if own.seeds > 1:
        made.table("seeds", own.spread(), tables.seed_table(folder), tables.SEEDS)


def _figure_4(made: Publication, subject: Subject, thresholds: Thresholds) -> None:
    if scenes := _scenes(subject, thresholds):
        name = "fig4-nwpu" if subject.data.startswith("NWPU") else "fig4-examples"
        _examples(made, name, subject, scenes, thresholds)
    elif (path := subject.folder / SCENE_RUN).exists():
        drawn = replace(subject, runs=load_runs(path), data="a synthetic scene", samples=())
        _examples(made, "fig4-synthetic", drawn, {0: synthetic_scene()}, thresholds)
    else:
        made.left_out["Fig. 4"] = "It needs the images. Give them with --data."


def _scenes(subject: Subject, thresholds: Thresholds) -> dict[int, Scene]:
    """The most telling of the images that are at hand, by their index in the run."""
    run, by_name = subject.runs[FULL], {sample.name: sample for sample in subject.samples}
    order = pictures.telling_images(detections_of(run, thresholds))
    present = [index for index in order if run.images[index].name in by_name]
    return {index: by_name[run.images[index].name].open() for index in present[:EXAMPLES]}


def _examples(
    made: Publication, name: str, subject: Subject, scenes: dict[int, Scene], thresholds: Thresholds
) -> None:
    run, grid = subject.runs[FULL], {}
    if labels := {sample.name: sample.labels for sample in subject.samples}:
        boxes = {index: pictures.label_boxes(labels[run.images[index].name]) for index in scenes}
        grid["Labels"] = [pictures.annotate(scenes[i], boxes[i], line=5) for i in scenes]
    if "base" in subject.runs:
        budget, base = Budget.of(run, thresholds), subject.runs["base"]
        rows = {"Base model": (base, budget.decide(base)), "HyRS": (run, budget.decide(run))}
        point = str(budget)
    else:
        rows, point = {"HyRS": (run, decide(run, thresholds))}, at_thresholds(run, thresholds)
    for title, (own, decision) in rows.items():
        grid[title] = [drawn_on(scenes[i], own, decision, i, line=5) for i in scenes]
    chosen = " The images were chosen by their labels, not by the result." if labels else ""
    settings = made.settings[name] = subject.settings(thresholds) | {"operating point": point}
    for suffix in ("pdf", "svg", "png"):
        note = f"{subject} {point}{chosen}"
        made.files[f"{name}.{suffix}"] = partial(export_pictures, grid, note, suffix, settings)


def _about(subject: Subject, charts: Sequence[Chart]) -> list[Chart]:
    return [replace(chart, footnote=f"{subject}\n{chart.footnote}") for chart in charts]

"""`hyrs evaluate`."""

import json
import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from hyrs.cli.options import Bands, Data, Device, Only, Radius, Scale, given_scales, read_data, tell
from hyrs.errors import HyrsError
from hyrs.paths import DEFAULT_MODEL, model_dir
from hyrs.rules import Rules, Thresholds


def evaluate(
    data: Data,
    model: Annotated[
        str | None,
        typer.Option(
            help=f"A model's name or folder. Default: {DEFAULT_MODEL}. With --detections, the "
            "model that made them, for its classes and thresholds."
        ),
    ] = None,
    detections: Annotated[
        Path | None,
        typer.Option(help="Score this file: CSV (image,label,score,x1,y1,x2,y2), or COCO results."),
    ] = None,
    known: Annotated[
        list[str] | None,
        typer.Option(help="The classes that the method of --detections knew, such as ship,harbor."),
    ] = None,
    new: Annotated[
        list[str] | None, typer.Option(help="The classes that its latest increment added.")
    ] = None,
    split: Annotated[Literal["train", "val", "test", "all"], typer.Option()] = "val",
    only: Only = None,
    within: Annotated[
        float | None,
        typer.Option(help="For points: the metres within which a detection counts. Default: 4."),
    ] = None,
    radius: Radius = None,
    score: Annotated[
        float | None,
        typer.Option(
            help="The least class score for precision, recall and F1. Default: the model's."
        ),
    ] = None,
    eleven_point: Annotated[bool, typer.Option("--eleven-point", help="VOC 2007's AP.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for every variant.")] = False,
    device: Device = "auto",
    scale: Scale = None,
    bands: Bands = None,
) -> None:
    """Score a model, or any method's detections, at IoU above 0.5, or by distance for points.

    Labels of classes that it does not know are the unknowns.
    """
    from hyrs.analysis.comparison import score_cut
    from hyrs.analysis.formatting import format_metric
    from hyrs.analysis.metrics import scoring_of
    from hyrs.config import FULL, read_config

    if detections and (radius is not None or scale):
        raise HyrsError("--radius and --scale cannot change a file's detections. Leave them out.")
    if not detections and (known or new):
        raise HyrsError("--known and --new describe a file of --detections. A model has its own.")
    if within is not None and not 0 < within <= 1000:
        raise HyrsError(f"--within must be above 0 and at most 1,000 metres, not {within:g}.")
    thresholds, scales = Thresholds(radius, score=score), given_scales(scale)
    model = model or (_maker(detections) if detections else DEFAULT_MODEL)
    folder = model_dir(model) if model else None
    samples = read_data(data, split, bands, folder, only, within).samples
    reach = next((sample.labels.reach for sample in samples if sample.labels.is_point.any()), None)
    if within and not reach:
        raise HyrsError(f"--within is for labels that are points, and {data} has none.")
    config = read_config(folder) if folder else None
    rules = (config.rules if config else Rules()).under(thresholds)

    if detections:
        from hyrs.analysis.methods import score_method
        from hyrs.data.labels.results import read_detections

        table, read = read_detections(detections, data, samples)
        classes = _names(known) or (config.classes if config else None)
        added = _names(new) or (config.new_classes if config else ())
        scoring, notes = score_method(table, samples, classes, added)
        scorings = {FULL: scoring}
        for note in [*read, *notes]:
            tell(note)
    else:
        import hyrs
        from hyrs.evaluation import run_on

        (runs,) = run_on([hyrs.load(str(model), device).network], samples, scales)
        scorings = {name: scoring_of(run, thresholds.ranked()) for name, run in runs.items()}

    if as_json:
        metrics = {
            n: s.metrics(eleven_point) | s.precision_and_recall(rules) for n, s in scorings.items()
        }
        rounded = {
            variant: {name: round(value, 6) for name, value in own.items() if not math.isnan(value)}
            for variant, own in metrics.items()
        }
        rule = {"Points matched within (m)": reach} if reach else {}
        typer.echo(json.dumps({variant: own | rule for variant, own in rounded.items()}, indent=1))
        return
    title = f"{detections or model} on {len(samples)} {split} images"
    title += f", with points scored by distance, within {reach:g} m" if reach else ""
    sections = {
        title: scorings[FULL].metrics(eleven_point),
        f"Known classes, at {score_cut(rules)}": scorings[FULL].precision_and_recall(rules),
    }
    for heading, values in sections.items():
        typer.echo(heading)
        for name, value in values.items():
            if name in ("mAP", "F1") or not math.isnan(value):
                typer.echo(f"{name:<28}{format_metric(name, value):>10}")


def _maker(file: Path) -> str | None:
    """The model that an export of HyRS names, if it is on this computer."""
    import pandas as pd

    from hyrs.export.layers import ABOUT

    try:
        if file.suffix.lower() == ".json":
            model = str(json.loads(file.read_bytes())["info"][ABOUT]["model"])
        else:
            model = (
                pd.read_csv(file, usecols=["model", "radius"], dtype=str)["model"].unique().item()
            )
    except (OSError, ValueError, KeyError, TypeError):  # Another method's file.
        return None
    try:
        model_dir(str(model))
    except HyrsError:
        tell(f"The model that made {file}, {model}, is not here, so its classes are not known.")
        return None
    return str(model)


def _names(options: list[str] | None) -> tuple[str, ...]:
    return tuple(filter(None, (name.strip() for name in ",".join(options or ()).split(","))))

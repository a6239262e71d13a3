"""`hyrs evaluate`."""

import json
from typing import Annotated, Literal

import typer

from hyrs.analysis.decide import Thresholds
from hyrs.cli.options import (
    Bands,
    Data,
    Device,
    Model,
    Radius,
    Scale,
    given_scales,
    read_data,
)
from hyrs.paths import DEFAULT_MODEL, model_dir


def evaluate(
    data: Data,
    model: Model = DEFAULT_MODEL,
    split: Annotated[Literal["train", "val", "test", "all"], typer.Option()] = "val",
    radius: Radius = None,
    eleven_point: Annotated[bool, typer.Option("--eleven-point", help="VOC 2007's AP.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for every variant.")] = False,
    device: Device = "auto",
    scale: Scale = None,
    bands: Bands = None,
) -> None:
    """Score a model at IoU above 0.5. Labels of classes that it does not know are the unknowns."""
    import hyrs
    from hyrs.analysis.metrics import describe, measure
    from hyrs.config import FULL
    from hyrs.evaluation import defined, run_on

    thresholds, scales = Thresholds(radius).ranked(), given_scales(scale)
    samples = read_data(data, split, bands, model_dir(model)).samples
    (runs,) = run_on([hyrs.load(model, device).network], samples, scales)
    metrics = {name: defined(measure(run, thresholds, eleven_point)) for name, run in runs.items()}
    if as_json:
        typer.echo(json.dumps(metrics, indent=1))
        return
    typer.echo(f"{model} on {len(samples)} {split} images")
    for name, value in metrics[FULL].items():
        typer.echo(f"{name:<28}{describe(name, value):>10}")

"""`hyrs detect`."""

from pathlib import Path
from typing import Annotated

import typer

from hyrs.analysis.decide import Thresholds
from hyrs.cli.options import Bands, Device, Model, Radius, Scale, given_scales, tell
from hyrs.paths import DEFAULT_MODEL


def detect(
    inputs: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    out: Annotated[
        Path,
        typer.Option(
            help=".csv, .geojson, .gpkg, .parquet, .json (COCO), or pictures: .png, .jpg, .zip"
        ),
    ],
    model: Model = DEFAULT_MODEL,
    everything: Annotated[
        bool, typer.Option("--all", help="Drop the score cuts, as `hyrs evaluate` does.")
    ] = False,
    device: Device = "auto",
    radius: Radius = Thresholds.radius,
    objectness: Annotated[
        float, typer.Option(help="The least for an unknown.")
    ] = Thresholds.objectness,
    score: Annotated[float, typer.Option(help="The least for a known class.")] = Thresholds.score,
    scale: Scale = None,
    bands: Bands = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Spread the work over the Dask cluster at this address.")
    ] = None,
) -> None:
    """Find known and unknown objects.

    A bad file is reported, and the rest are finished. After a kill, the same command resumes.
    """
    from hyrs.batch import Job, detect_to_file
    from hyrs.data.imagery.files import parse_bands

    cuts = Thresholds(radius, objectness, score)
    job = Job(
        model,
        device,
        cuts.ranked() if everything else cuts,
        given_scales(scale),
        parse_bands(bands),
        scheduler,
    )
    detect_to_file(inputs, out, job, tell)

"""`hyrs detect`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hyrs.cli.options import Bands, Device, Model, Radius, Scale, given_scales, tell
from hyrs.paths import DEFAULT_MODEL
from hyrs.rules import Thresholds


def detect(
    inputs: Annotated[list[Path], typer.Argument(help="Images, folders of them, or COCO files.")],
    out: Annotated[
        Path,
        typer.Option(
            help=".csv, .geojson, .gpkg, .parquet, .json (COCO), or pictures: .png, .jpg, .zip"
        ),
    ],
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace --out though it is not an untouched export."),
    ] = False,
    model: Model = DEFAULT_MODEL,
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", help="Report only this class, or unknown. It can be repeated."),
    ] = None,
    area: Annotated[
        Path | None,
        typer.Option(help="Search only these polygons: GeoJSON, GeoPackage or Shapefile."),
    ] = None,
    counts: Annotated[
        list[Path] | None,
        typer.Option(
            help="Write the counts in each polygon of --area: a table as .csv, a layer as .gpkg "
            "or .geojson, or a shaded map as .png or .pdf. It can be repeated."
        ),
    ] = None,
    join: Annotated[
        Literal["auto", "folders", "all", "none"],
        typer.Option(
            help="Which files that abut or overlap are searched as one: those of one date and "
            "sensor, those in one folder, all, or none."
        ),
    ] = "auto",
    outlines: Annotated[
        bool,
        typer.Option(
            "--outlines",
            help="Give each detection a polygon, with its area, length, width and heading. "
            "Needs hyrs[outlines].",
        ),
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Drop the score cuts, as `hyrs evaluate` does.")
    ] = False,
    device: Device = "auto",
    radius: Radius = None,
    objectness: Annotated[
        float | None, typer.Option(help="The least for an unknown. Default: the model's.")
    ] = None,
    score: Annotated[
        float | None, typer.Option(help="The least for a known class. Default: the model's.")
    ] = None,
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
    from hyrs.data.area import Area
    from hyrs.data.imagery.files import parse_bands

    cuts = Thresholds(radius, objectness, score)
    job = Job(
        model,
        device,
        cuts.ranked() if everything else cuts,
        given_scales(scale),
        parse_bands(bands),
        scheduler,
        join,
        Area.read(area) if area else None,
        tuple(classes or ()),
        outlines,
    )
    detect_to_file(inputs, out, job, tell, overwrite, counts or (), area)

"""`hyrs labels`."""

from pathlib import Path
from typing import Annotated

import typer

from hyrs.cli.options import Bands, tell


def labels(
    export: Annotated[
        Path | None, typer.Option(help="Write them to this file: .json for COCO, or .geojson.")
    ] = None,
    add: Annotated[Path | None, typer.Option("--import", help="Add a data set's labels.")] = None,
    only: Annotated[
        str | None, typer.Option(help="Import just this class. Names a layer with no class field.")
    ] = None,
    project: Annotated[
        str | None, typer.Option(help="A project's name or id. Default: all projects.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="An imported label replaces one that it lies on.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="The export replaces a file that exists.")
    ] = False,
    bands: Bands = None,
) -> None:
    """Count, export or import the labels that are made in the app."""
    from collections import Counter

    from hyrs.data.imagery.files import parse_bands
    from hyrs.data.labels.exchange import EXPORTS, export_labels, labelled_images
    from hyrs.errors import HyrsError
    from hyrs.export import Output
    from hyrs.project import Project, catalogue, exchange

    if export and export.suffix.lower() not in EXPORTS:
        raise HyrsError(f"Cannot write {export}: give a file that ends in {' or '.join(EXPORTS)}.")
    # Labels are work, so not even an earlier export of them is replaced unasked.
    if export and export.exists() and not overwrite:
        raise HyrsError(f"{export} already exists. Choose another name, or give --overwrite.")
    if only and not add:
        raise HyrsError("--only chooses what --import adds. Give both.")
    if add:
        target = Project.open(project) if project else None
        found, notes = labelled_images(add, parse_bands(bands), only)
        new, title = list(found.values()), f"import of {add.name}"
        if target:
            counts = exchange.import_samples(target, new, title, replace)
        else:
            counts = catalogue.import_anywhere(new, title, replace)
        advice = " Give --replace to use them." * (bool(counts.conflicts) and not replace)
        for note in [*notes, counts.describe(replace) + advice]:
            tell(note)
    samples, _ = catalogue.stored_labels(project)
    if export:
        text, notes = export_labels(samples, export.suffix.lower())
        inputs = [*(sample.path for sample in samples.values()), *([add] if add else [])]
        with Output(export, inputs, overwrite).writing() as scratch:
            scratch.write_text(text, encoding="utf-8")
        for note in notes:
            tell(note)
    for name, count in Counter(n for s in samples.values() for n in s.labels.names).most_common():
        typer.echo(f"{count:>8} {name}")

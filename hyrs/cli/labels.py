"""`hyrs labels`."""

from pathlib import Path
from typing import Annotated

import typer

from hyrs.cli.options import read_data
from hyrs.errors import HyrsError
from hyrs.paths import atomic


def labels(
    export: Annotated[Path | None, typer.Option(help="Write them to this new COCO file.")] = None,
    add: Annotated[Path | None, typer.Option("--import", help="Add a data set's labels.")] = None,
) -> None:
    """Count, export or import the labels that are made in the app."""
    from collections import Counter

    from hyrs.data.labels.exchange import to_coco
    from hyrs.project.store import LabelStore

    store = LabelStore()
    if add:
        found = read_data(add, "all").samples
        store.add(f"import of {add.name}", {sample.open().fingerprint: sample for sample in found})
    samples = store.samples()
    if export:
        if export.exists():
            raise HyrsError(f"{export} already exists. Choose another name.")
        with atomic(export) as scratch:
            scratch.write_text(to_coco(samples), encoding="utf-8")
    for name, count in Counter(n for s in samples.values() for n in s.labels.names).most_common():
        typer.echo(f"{count:>8} {name}")

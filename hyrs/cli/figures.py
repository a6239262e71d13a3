"""`hyrs figures`."""

from pathlib import Path
from typing import Annotated

import typer

from hyrs.analysis.decide import Thresholds
from hyrs.cli.options import Radius, read_data


def figures(
    out: Annotated[Path, typer.Option(help="A folder for the figures and tables.")],
    examples: Annotated[
        Path | None, typer.Option(help="A second data set to show detections on, as in Fig. 5.")
    ] = None,
    radius: Radius = None,
) -> None:
    """Write the equivalents of the paper's figures and tables, from the shipped models."""
    from hyrs.paper import write_all

    second = read_data(examples, "all").samples if examples else None
    for path in write_all(out, Thresholds(radius), second):
        typer.echo(path)

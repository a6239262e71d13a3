"""The `hyrs` command. Each subcommand imports what it needs, so that `--help` is instant."""

import sys

import typer

from hyrs.cli import app, detect, download, evaluate, figures, labels, teach, train
from hyrs.cli.options import tell
from hyrs.errors import HyrsError

cli = typer.Typer(
    help="Open-world object detection for aerial and satellite imagery.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
cli.command()(app.app)
cli.command()(detect.detect)
cli.command()(train.train)
cli.command()(teach.teach)
cli.command()(labels.labels)
cli.command()(evaluate.evaluate)
cli.command()(figures.figures)
cli.command()(download.download)


def main() -> None:
    try:
        cli(prog_name="hyrs")
    except (HyrsError, OSError) as error:
        tell(f"Error: {error}")
        sys.exit(1)

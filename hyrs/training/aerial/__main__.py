"""`python -m hyrs.training.aerial DATA --out FOLDER` builds the general model."""

from pathlib import Path
from typing import Annotated

import typer

from hyrs.model.device import pick_device
from hyrs.training.aerial.build import Build, build
from hyrs.training.aerial.corpus import BUILT_IN, Corpus
from hyrs.training.aerial.scenes import Scenes


def main(
    data: Annotated[Path, typer.Argument(help="The folder that the corpus's paths start from.")],
    out: Annotated[Path, typer.Option(help="A new folder for the model.")],
    corpus: Annotated[Path, typer.Option(help="A TOML file that lists the sources.")] = BUILT_IN,
    leave_out: Annotated[
        list[str] | None, typer.Option(help="A source not to learn from. Can be repeated.")
    ] = None,
    effort: Annotated[float, typer.Option(min=0, help="Multiplies the steps.")] = 1,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: str = "auto",
) -> None:
    sources = Corpus.read(corpus)
    if out.exists():
        raise typer.BadParameter(f"{out} already exists.")
    if strays := set(leave_out or ()) - set(sources.sources):
        raise typer.BadParameter(f"No source {min(strays)} among {', '.join(sources.sources)}.")
    build(Scenes(sources, data, seed), out, Build(leave_out or (), effort), pick_device(device))


typer.run(main)

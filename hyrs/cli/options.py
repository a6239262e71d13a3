"""What several commands take, and how they speak."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hyrs.errors import HyrsError

if TYPE_CHECKING:
    from hyrs.data.labels.dataset import Split

Model = Annotated[str, typer.Option(help="A shipped model's name, or a trained model's folder.")]
Data = Annotated[
    Path, typer.Option(help="Labels: NWPU, VOC, DOTA, COCO, YOLO, CVAT, CSV or a GIS layer.")
]
Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], typer.Option(help="auto prefers a GPU.")]
Radius = Annotated[
    float | None,
    typer.Option(
        help="τρ: proposals with a smaller radius may be unknown. Default: the model's own."
    ),
]
Scale = Annotated[
    list[str] | None,
    typer.Option(help="Magnifications to search at, such as 1,0.25. Default: by the resolution."),
]
Bands = Annotated[str | None, typer.Option(help="The red, green and blue bands, such as 5,3,2.")]
Only = Annotated[
    list[str] | None,
    typer.Option(
        help="Use just this class's labels. Can be repeated. Names a layer with no class field."
    ),
]


def read_data(
    data: Path,
    split: str,
    bands: str | None = None,
    model: Path | None = None,
    only: list[str] | None = None,
    within: float | None = None,
) -> "Split":
    from dataclasses import replace

    from hyrs.data.imagery.files import parse_bands
    from hyrs.data.labels.boxes import REACH
    from hyrs.data.labels.layouts import read_split

    found = read_split(data, split, parse_bands(bands), model, sole(only), within or REACH)
    for note in found.notes:
        tell(note)
    if not only:
        return found
    samples = [replace(s, labels=s.labels.renamed(only).only(only)) for s in found.samples]
    if not any(len(sample.labels) for sample in samples):
        present = sorted({name for sample in found.samples for name in sample.labels.names})
        raise HyrsError(
            f"{data} has no label of {' or '.join(only)}. It has: {', '.join(present[:20])}."
        )
    return replace(found, samples=samples)


def sole(only: list[str] | None) -> str | None:
    """The class of a layer that gives none."""
    return only[0].strip() if only and len(only) == 1 else None


def given_scales(options: list[str] | None) -> tuple[float, ...]:
    from hyrs.data.imagery.scales import parse_scales

    return parse_scales(" ".join(options or ()))


def tell(message: str) -> None:
    typer.echo(message, err=True)

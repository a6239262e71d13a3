"""What several commands take, and how they speak."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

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


def read_data(
    data: Path, split: str, bands: str | None = None, model: Path | None = None
) -> "Split":
    from hyrs.data.imagery.files import parse_bands
    from hyrs.data.labels.layouts import read_split

    found = read_split(data, split, parse_bands(bands), model)
    for note in found.notes:
        tell(note)
    return found


def given_scales(options: list[str] | None) -> tuple[float, ...]:
    from hyrs.data.imagery.scales import parse_scales

    return parse_scales(" ".join(options or ()))


def tell(message: str) -> None:
    typer.echo(message, err=True)

"""`hyrs figures`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hyrs.cli.options import Bands, Device, Radius, read_data, tell
from hyrs.rules import Thresholds


def figures(
    out: Annotated[Path, typer.Option(help="A folder for the figures and tables.")],
    model: Annotated[
        str | None,
        typer.Option(help="A model's name, or its folder. Default: nwpu-8 and nwpu-10."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="A data set to detect on. Default: the stored run on val.")
    ] = None,
    split: Annotated[Literal["train", "val", "test", "all"], typer.Option()] = "val",
    examples: Annotated[
        Path | None, typer.Option(help="A second data set to show detections on, as in Fig. 5.")
    ] = None,
    radius: Radius = None,
    device: Device = "auto",
    bands: Bands = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files in --out that HyRS did not write.")
    ] = False,
) -> None:
    """Write a model's equivalents of the paper's figures and tables."""
    from hyrs import publication
    from hyrs.export import Output

    thresholds, models = Thresholds(radius), publication.first_and_last(model)
    if data:
        samples = read_data(data, split, bands, [*models.values()][-1]).samples
        title = f"{data.resolve().name} {split}"
        subjects = [publication.detected(*one, title, samples, device) for one in models.items()]
    else:
        subjects = [publication.stored(*one) for one in models.items()]
    first, second = subjects[0], None
    if examples:
        samples = read_data(examples, "all", bands).samples[: publication.SEARCHED_FOR_EXAMPLES]
        title = examples.resolve().name
        second = publication.detected(first.name, first.folder, title, samples, device)

    made = publication.publish(first, subjects[-1], thresholds, second)
    inputs = [sample.path for subject in (first, second) if subject for sample in subject.samples]
    outputs = {name: Output(out / name, inputs, overwrite, "figures") for name in made.files}
    for output in outputs.values():
        output.check()
    for name, render in made.files.items():
        with outputs[name].writing() as scratch:
            scratch.write_bytes(render())
        typer.echo(out / name)
    for what, why in made.left_out.items():
        tell(f"{what} is left out. {why}")

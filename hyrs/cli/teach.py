"""`hyrs teach`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hyrs.cli.options import Bands, Device, Model, Only, Scale, given_scales, read_data, tell
from hyrs.cli.train import Seed
from hyrs.errors import HyrsError
from hyrs.outcome import Outcome
from hyrs.paths import DEFAULT_MODEL, model_dir
from hyrs.progress import Progress

if TYPE_CHECKING:
    from hyrs.data.labels.dataset import Sample


def teach(
    out: Annotated[Path, typer.Option(help="A new folder for the taught model.")],
    model: Model = DEFAULT_MODEL,
    data: Annotated[
        Path | None, typer.Option(help="A data set. Default: the labels made in the app.")
    ] = None,
    project: Annotated[
        str | None, typer.Option(help="Without --data: use just this project's labels.")
    ] = None,
    only: Only = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="Every object of these classes is labelled.")
    ] = False,
    effort: Annotated[
        float, typer.Option(min=0.01, max=100, help="Multiplies the time, for many labels.")
    ] = 1,
    seed: Seed = 0,
    device: Device = "auto",
    scale: Scale = None,
    bands: Bands = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the progress as lines of JSON, with no bar.")
    ] = False,
) -> None:
    """Add classes from a few labels, in about a minute. The old model is left as it is."""
    from dataclasses import replace

    from tqdm import tqdm

    parent = model_dir(model)
    if data:
        samples = read_data(data, "taught", bands, only=only).samples
    else:
        samples = _saved_labels(project, only)
    samples = [replace(sample, scales=given_scales(scale) or sample.scales) for sample in samples]
    if only:
        samples = [replace(s, labels=s.labels.renamed(only).only(only)) for s in samples]

    from hyrs.model.device import pick_device
    from hyrs.points import boxed
    from hyrs.training import teach as teaching

    samples = boxed(samples, parent, device, tell)
    layout = "{l_bar}{bar}| {elapsed}"
    with tqdm(desc="Starting", total=100, bar_format=layout, miniters=0, disable=as_json) as bar:

        def report(progress: Progress) -> None:
            if as_json:
                typer.echo(progress.to_json())
            else:
                bar.set_description(progress.stage, refresh=False)
                bar.update(int(100 * progress.done) - bar.n)

        options = effort, complete, seed
        network = teaching.teach(parent, samples, out, pick_device(device), report, *options)
    tell(f"Wrote {out}. New classes: {', '.join(network.config.new_classes) or 'none'}.")
    for outcome in network.config.training["outcomes"]:
        tell(str(Outcome(**outcome)))


def _saved_labels(project: str | None, only: list[str] | None) -> "list[Sample]":
    from hyrs.project.catalogue import labels_to_teach

    samples, notes = labels_to_teach(project, only)
    if notes and not samples:
        raise HyrsError(" ".join(notes))
    for note in notes:
        tell(note)
    return samples

"""`hyrs train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hyrs.cli.options import Bands, Device, Only, read_data, tell
from hyrs.errors import HyrsError
from hyrs.paths import model_dir, models_in

if TYPE_CHECKING:
    import torch

Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]


def _print_config(name: str) -> None:
    from hyrs.config import read_config
    from hyrs.training.recipes import RECIPES
    from hyrs.training.recipes.files import recipe_of, to_toml

    typer.echo(to_toml(RECIPES.get(name) or recipe_of(read_config(model_dir(name)))), nl=False)


def train(
    data: Annotated[Path | None, typer.Option(help="A data set. Required.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the model or its tasks. Required.")
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(help="A name such as nwpu-8+2, or a TOML file. Default: one task.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="fast, the default, or paper, which needs a GPU.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="A TOML file of settings: backbone, losses, head, schedule.")
    ] = None,
    print_config: Annotated[
        str | None,
        typer.Option(help="Only print this model's or recipe's settings, as a file for --config."),
    ] = None,
    only: Only = None,
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Also train heads without DOL, HUL and HML.")
    ] = False,
    tasks: Annotated[int | None, typer.Option(min=1, help="Stop after this many tasks.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Override each stage's length.")] = None,
    seed: Seed = 0,
    seeds: Annotated[
        int, typer.Option(min=1, max=100, help="Train this many, from --seed up, into seed-N.")
    ] = 1,
    device: Device = "auto",
    bands: Bands = None,
) -> None:
    """Train on the train split, then score on val. After a kill, the same command resumes."""
    if print_config:
        _print_config(print_config)
        return
    if data is None or out is None:
        raise typer.BadParameter("Training needs both --data and --out.")

    from hyrs.data.labels.protocol import all_classes, read_protocol
    from hyrs.model.device import device_summary, pick_device
    from hyrs.points import boxed
    from hyrs.training import ranks
    from hyrs.training.protocol import Options, occupied, train_protocol
    from hyrs.training.recipes.files import read_recipe

    settings, split = read_recipe(config, recipe), read_data(data, "train", bands, only=only)
    chosen = read_protocol(protocol) if protocol else all_classes(split.samples)
    outs = {n: out / f"seed-{n}" if seeds > 1 else out for n in range(seed, seed + seeds)}
    if seeds > 1 and set(models_in(out)) - {m for s in out.glob("seed-*") for m in models_in(s)}:
        raise occupied(out)
    where, folders = pick_device(device), []
    with ranks.joined(where):
        if ranks.rank() == 0:
            tell(f"Device: {device_summary(device)}.")
        samples = boxed(split.samples, device=device, tell=tell)
        for number, folder in outs.items():
            options = Options(settings, number, steps, tasks, ablations, split.made)
            folders += train_protocol(chosen, samples, folder, options, where)
    if ranks.rank():
        return
    try:
        _score(folders, data, bands, only, where)
        if seeds > 1:
            from hyrs.analysis.tables import seed_table

            typer.echo(seed_table(out).to_string(index=False))
    except (HyrsError, ModuleNotFoundError) as error:
        tell(f"Trained, but not scored: {error}")
    tell(f"Wrote {', '.join(map(str, folders))}.")


def _score(
    folders: list[Path],
    data: Path,
    bands: str | None,
    only: list[str] | None,
    device: "torch.device",
) -> None:
    from hyrs.evaluation import record_results  # A bare GPU box may lack pyarrow.

    record_results(folders, read_data(data, "val", bands, folders[-1], only).samples, device)

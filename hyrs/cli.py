"""The `hyrs` command. Each subcommand imports what it needs, so that `--help` is instant."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hyrs.analysis.decide import Thresholds
from hyrs.errors import HyrsError
from hyrs.paths import DEFAULT_MODEL, SPLIT, atomic, model_dir

if TYPE_CHECKING:
    from hyrs.data.labels.dataset import Sample, Split

cli = typer.Typer(
    help="Open-world object detection for aerial and satellite imagery.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Model = Annotated[str, typer.Option(help="A shipped model's name, or a trained model's folder.")]
Data = Annotated[Path, typer.Option(help="A data set: NWPU, VOC, DOTA, COCO, YOLO or GeoJSON.")]
Device = Annotated[Literal["auto", "cpu", "cuda", "mps"], typer.Option(help="auto prefers a GPU.")]
Radius = Annotated[float, typer.Option(help="τρ: proposals with a smaller radius may be unknown.")]
Scale = Annotated[
    list[str] | None,
    typer.Option(help="Magnifications to search at, such as 1,0.25. Default: by the resolution."),
]
Bands = Annotated[str | None, typer.Option(help="The red, green and blue bands, such as 5,3,2.")]


@cli.command()
def app(
    port: Annotated[int | None, typer.Option(help="8501, or the next free one.")] = None,
) -> None:
    """Start the app."""
    from streamlit.web import cli as streamlit

    package = Path(__file__).parent
    root = package / "_ui" if (package / "_ui").is_dir() else package.parent  # Wheel or checkout.
    streamlit.main(
        ["run", str(root / "app" / "Home.py"), *([f"--server.port={port}"] * bool(port))]
    )


@cli.command()
def detect(
    inputs: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    out: Annotated[
        Path,
        typer.Option(
            help=".csv, .geojson, .gpkg, .parquet, .json (COCO), or pictures: .png, .jpg, .zip"
        ),
    ],
    model: Model = DEFAULT_MODEL,
    everything: Annotated[
        bool, typer.Option("--all", help="Drop the score cuts, as `hyrs evaluate` does.")
    ] = False,
    device: Device = "auto",
    radius: Radius = Thresholds.radius,
    objectness: Annotated[
        float, typer.Option(help="The least for an unknown.")
    ] = Thresholds.objectness,
    score: Annotated[float, typer.Option(help="The least for a known class.")] = Thresholds.score,
    scale: Scale = None,
    bands: Bands = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Spread the work over the Dask cluster at this address.")
    ] = None,
) -> None:
    """Find known and unknown objects.

    A bad file is reported, and the rest are finished. After a kill, the same command resumes.
    """
    from hyrs.batch import Job, detect_to_file
    from hyrs.data.imagery.files import parse_bands

    cuts = Thresholds(radius, objectness, score)
    job = Job(
        model,
        device,
        cuts.ranked() if everything else cuts,
        _scales(scale),
        parse_bands(bands),
        scheduler,
    )
    detect_to_file(inputs, out, job, _tell)


@cli.command()
def train(
    data: Data,
    out: Annotated[Path, typer.Option(help="A folder for the model, or for task-1, task-2...")],
    protocol: Annotated[
        str | None, typer.Option(help="A name such as nwpu-8+2, or a TOML file. Default: one task.")
    ] = None,
    recipe: Annotated[Literal["fast", "paper"], typer.Option(help="paper needs a GPU.")] = "fast",
    ablations: Annotated[
        bool, typer.Option("--ablations", help="Also train heads without DOL, HUL and HML.")
    ] = False,
    tasks: Annotated[int | None, typer.Option(min=1, help="Stop after this many tasks.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Override each stage's length.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Device = "auto",
    bands: Bands = None,
) -> None:
    """Train on the train split, then score on val. After a kill, the same command resumes."""
    from hyrs.data.labels.protocol import all_classes, read_protocol

    split = _read_split(data, "train", bands)
    samples = split.samples
    chosen = read_protocol(protocol) if protocol else all_classes(samples)

    from hyrs.model.device import pick_device
    from hyrs.training import ranks
    from hyrs.training.protocol import Options, train_protocol
    from hyrs.training.recipes import RECIPES

    options = Options(RECIPES[recipe], seed, steps, tasks, ablations)
    with ranks.joined(pick_device(device)):
        folders = train_protocol(chosen, samples, out, options, pick_device(device))
    if ranks.rank():
        return
    for folder in folders if split.made else ():
        with atomic(folder / SPLIT) as scratch:
            scratch.write_text(json.dumps(split.made, indent=1), encoding="utf-8")
    try:
        from hyrs.evaluation import record_results  # A bare GPU box may lack pyarrow.

        record_results(folders, _read_split(data, "val", bands).samples, pick_device(device))
    except (HyrsError, ModuleNotFoundError) as error:
        _tell(f"Trained, but not scored: {error}")
    _tell(f"Wrote {', '.join(map(str, folders))}.")


@cli.command()
def teach(
    out: Annotated[Path, typer.Option(help="A new folder for the taught model.")],
    model: Model = DEFAULT_MODEL,
    data: Annotated[
        Path | None, typer.Option(help="A data set. Default: the labels made in the app.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Use just this class's labels. Can be repeated.")
    ] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="Every object of these classes is labelled.")
    ] = False,
    effort: Annotated[
        float, typer.Option(min=0.01, max=100, help="Multiplies the time, for many labels.")
    ] = 1,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Device = "auto",
    scale: Scale = None,
    bands: Bands = None,
) -> None:
    """Add classes from a few labels, in about a minute. The old model is left as it is."""
    from dataclasses import replace

    from tqdm import tqdm

    parent = model_dir(model)
    samples = _read_split(data, "taught", bands).samples if data else _saved_labels(only)
    samples = [replace(sample, scales=_scales(scale) or sample.scales) for sample in samples]
    if only:
        samples = [replace(s, labels=s.labels.renamed(only).only(only)) for s in samples]

    from hyrs.model.device import pick_device
    from hyrs.training import teach as teaching

    with tqdm(desc="Starting", total=100, bar_format="{l_bar}{bar}| {elapsed}", miniters=0) as bar:

        def progress(done: float, stage: str) -> None:
            bar.set_description(stage, refresh=False)
            bar.update(int(100 * done) - bar.n)

        options = effort, complete, seed
        network = teaching.teach(parent, samples, out, pick_device(device), progress, *options)
    _tell(f"Wrote {out}. New classes: {', '.join(network.config.new_classes) or 'none'}.")


@cli.command()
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
        found = _read_split(add, "all").samples
        store.add(f"import of {add.name}", {sample.open().fingerprint: sample for sample in found})
    samples = store.samples()
    if export:
        if export.exists():
            raise HyrsError(f"{export} already exists. Choose another name.")
        with atomic(export) as scratch:
            scratch.write_text(to_coco(samples), encoding="utf-8")
    for name, count in Counter(n for s in samples.values() for n in s.labels.names).most_common():
        typer.echo(f"{count:>8} {name}")


@cli.command()
def evaluate(
    data: Data,
    model: Model = DEFAULT_MODEL,
    split: Annotated[Literal["train", "val", "test", "all"], typer.Option()] = "val",
    radius: Radius = Thresholds.radius,
    eleven_point: Annotated[bool, typer.Option("--eleven-point", help="VOC 2007's AP.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for every variant.")] = False,
    device: Device = "auto",
    scale: Scale = None,
    bands: Bands = None,
) -> None:
    """Score a model at IoU above 0.5. Labels of classes that it does not know are the unknowns."""
    import hyrs
    from hyrs.analysis.metrics import describe, measure
    from hyrs.config import FULL
    from hyrs.evaluation import defined, run_on

    thresholds, scales = Thresholds(radius).ranked(), _scales(scale)
    samples = _read_split(data, split, bands, model_dir(model)).samples
    (runs,) = run_on([hyrs.load(model, device).network], samples, scales)
    metrics = {name: defined(measure(run, thresholds, eleven_point)) for name, run in runs.items()}
    if as_json:
        typer.echo(json.dumps(metrics, indent=1))
        return
    typer.echo(f"{model} on {len(samples)} {split} images")
    for name, value in metrics[FULL].items():
        typer.echo(f"{name:<28}{describe(name, value):>10}")


@cli.command()
def figures(
    out: Annotated[Path, typer.Option(help="A folder for the figures and tables.")],
    examples: Annotated[
        Path | None, typer.Option(help="A second data set to show detections on, as in Fig. 5.")
    ] = None,
    radius: Radius = Thresholds.radius,
) -> None:
    """Write the equivalents of the paper's figures and tables, from the shipped models."""
    from hyrs.paper import write_all

    second = _read_split(examples, "all").samples if examples else None
    for path in write_all(out, Thresholds(radius), second):
        typer.echo(path)


@cli.command()
def download(dataset: Annotated[Literal["nwpu"], typer.Argument()]) -> None:
    """Fetch NWPU VHR-10 (77 MB) into your data directory, and print its folder."""
    from tqdm import tqdm

    from hyrs.data.labels.download import TERMS, download_nwpu

    _tell(TERMS)
    with tqdm(desc=dataset, unit="B", unit_scale=True) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total or None
            bar.update(done - bar.n)

        root = download_nwpu(progress)
    typer.echo(root)


def _read_split(
    data: Path, split: str, bands: str | None = None, model: Path | None = None
) -> "Split":
    from hyrs.data.imagery.files import parse_bands
    from hyrs.data.labels.layouts import read_split

    found = read_split(data, split, parse_bands(bands), model)
    for note in found.notes:
        _tell(note)
    return found


def _saved_labels(only: list[str] | None) -> "list[Sample]":
    from hyrs.project.store import LabelStore, available

    saved = LabelStore().samples()
    wanted = {
        key: s for key, s in saved.items() if not only or len(s.labels.renamed(only).only(only))
    }
    samples, lost = available(wanted)
    if lost:
        _tell(
            f"Left out {len(lost)} labelled images that have moved or changed, such as "
            f"{lost[0].path}. Open them in the app to find them again."
        )
    return samples


def _scales(options: list[str] | None) -> tuple[float, ...]:
    from hyrs.data.imagery.scales import parse_scales

    return parse_scales(" ".join(options or ()))


def _tell(message: str) -> None:
    typer.echo(message, err=True)


def main() -> None:
    try:
        cli(prog_name="hyrs")
    except (HyrsError, OSError) as error:
        _tell(f"Error: {error}")
        sys.exit(1)

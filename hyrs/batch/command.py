"""`hyrs detect`: its files, and what it says."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from hyrs import export
from hyrs.analysis.counts import COVERED, FACTS, TOTAL
from hyrs.batch.job import Found, Ground, Inputs, Job, Tell
from hyrs.data.imagery.scales import describe_scales
from hyrs.data.labels.formats import coco
from hyrs.errors import HyrsError
from hyrs.export import counts as counting
from hyrs.paths import model_dir

POLYGONS, CLASSES = 30, 6  # The most rows and columns of counts that are printed.


def detect_to_file(
    given: list[Path],
    out: Path,
    job: Job,
    tell: Tell,
    overwrite: bool = False,
    counts: Sequence[Path] = (),
    area_file: Path | None = None,
) -> None:
    """Each output appears whole or not at all. Raises at the end if any file failed."""

    def fail(cause: str) -> None:
        if cause not in failures[-1:]:
            tqdm.write(f"Error: {cause}", sys.stderr)
        failures.append(cause)

    inputs, failures, job = Inputs.of(given, area_file, tell), list[str](), job.checked()
    read = [*model_dir(job.model).iterdir(), *_gives_ids(out, given)]
    if any(path.exists() for path in (out, *counts)):
        read += inputs.files()
    output = export.Output(out, read, overwrite, "detections")
    tallies = [export.Output(path, read, overwrite, "counts") for path in counts]
    export.check_format(out, len(inputs.paths))
    _check_counts(counts, out, job)
    for file in (output, *tallies):
        file.check()
    if out.suffix.lower() == ".json":  # An export that keeps a data set's ids is for scoring.
        ids = coco.ids_in(given).images
        inputs = replace(inputs, listed={path for path in inputs.paths if path.resolve() in ids})
    if inputs.left_out:
        tell(inputs.left_out)
    if job.area and job.area.left_out:
        tell(f"Left out of the area, since they are not polygons: {job.area.left_out:,} features.")

    ground = Ground.of(inputs, job, out.suffix.lower(), tell, fail)
    if lines := ground.joined.describe():
        tell("\n".join([*lines, "To search each file alone, add --join none."]))
    if apart := ground.joined.describe_apart():
        tell(f"{apart} To search them as one, add --join all.")
    if found := ground.names and Found.by(job, inputs, ground, fail):
        found.write(output)
        for tally in tallies:
            with tally.writing() as draft:
                found.counter.write(draft)
        _report(found, [out, *counts], tell)
        if job.area:
            _report_polygons(found.counter, bool(counts), tell)
        _report_classes(found, tell)
    if failures:
        raise HyrsError(f"{len(failures)} of {len(inputs.paths)} images failed.")


def _check_counts(counts: Sequence[Path], out: Path, job: Job) -> None:
    for path in counts:
        counting.check_format(path)
        if job.area is None:
            raise HyrsError("--counts needs --area, with the polygons to count in.")
        if path.resolve() == out.resolve():
            raise HyrsError(f"--out and --counts both name {path}. Give each a file of its own.")


def _report(found: Found, written: Sequence[Path], tell: Tell) -> None:
    images = found.detections.images
    scales = "; ".join(dict.fromkeys(describe_scales(image.scales) for image in images))
    if found.job.outlines:
        from hyrs.outlines import summary

        tell(summary(found.table))
    tell(
        f"Wrote {', '.join(map(str, written))}. Detections: {len(found.table)}. "
        f"Images: {len(images)}. Scale: {scales}. Device: {found.device.rstrip('.')}."
    )


def _report_polygons(counter: counting.Counts, is_written: bool, tell: Tell) -> None:
    table = counter.table
    if len(table) == 1:
        if (share := table[COVERED].iloc[0]) < 0.99:
            tell(f"The imagery covers {share:.0%} of the area.")
        return
    classes = [name for name in table if name not in FACTS][:CLASSES]
    fullest = table.nlargest(POLYGONS, TOTAL).sort_index().set_index(FACTS[0])
    shown = fullest[[*classes, TOTAL]].rename_axis(index=None, columns="Polygon")
    if (fullest[COVERED] < 0.99).any():
        shown["on the imagery"] = fullest[COVERED].map("{:.0%}".format)
    tell(f"\n{shown.to_string()}")
    if len(table) > POLYGONS:
        tell(f"Those are the fullest {POLYGONS} of {len(table):,} polygons.")
    if not is_written:
        tell("For the table and a shaded map as files, add --counts a.csv --counts a.png.")


def _report_classes(found: Found, tell: Tell) -> None:
    if len(counts := found.counts):
        tell("\n".join(["", *(f"{name}: {count:,}" for name, count in counts.items())]))


def _gives_ids(out: Path, inputs: Sequence[Path]) -> list[Path]:
    """The output, if it is a COCO data set in an input folder: its ids would be read."""
    within = any(out.resolve().is_relative_to(path.resolve()) for path in inputs if path.is_dir())
    with suppress(HyrsError, OSError):
        is_json = within and out.suffix.lower() == ".json"
        if is_json and coco.GENERATOR.encode() not in out.read_bytes() and coco.entries(out):
            return [out]
    return []

"""What a model has learned from, kept in its folder so that none of it is scored as val."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.formats.entry import parse_json, read_bytes
from hyrs.data.labels.ground import used_areas
from hyrs.data.labels.notes import Notes
from hyrs.data.labels.pictures import Relatives, held_out
from hyrs.errors import HyrsError
from hyrs.paths import SPLIT, atomic

SEEN = "seen.json"
FORMAT_VERSION = 1
LEARNED = "the model was trained or taught on them"


@dataclass(frozen=True)
class Seen:
    name: str
    size: Sequence[int]
    fingerprint: str  # Of the file, which outlasts a change of decoder.
    pixel_digest: str  # Of its pixels, which outlast a change of file.
    areas: list[list[float]]  # The parts that were used, in pixels.


def write_record(
    folder: Path,
    samples: Iterable[Sample],
    parent: Path | None = None,
    made: Mapping[str, str] | None = None,
) -> None:
    """Record these samples and all that the parent model had seen. `made` is `Split.made`."""
    images = {seen.fingerprint: seen for seen in read_record(parent)}
    by_path = defaultdict(list)
    for sample in samples:
        by_path[sample.path].append(sample)
    for path, parts in by_path.items():
        scene = parts[0].open_file()
        new = Seen(path.name, scene.size, scene.fingerprint, scene.pixel_digest, [])
        areas = images.setdefault(scene.fingerprint, new).areas
        used = np.concatenate([used_areas(part) for part in parts]).round(1)
        areas[:] = np.unique([*areas, *used], axis=0).tolist()
    record = {"format_version": FORMAT_VERSION, "images": list(map(asdict, images.values()))}
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in ((SEEN, record), (SPLIT, recorded_split(parent) | dict(made or {}))):
        if content:
            with atomic(folder / name) as scratch:
                scratch.write_text(json.dumps(content), encoding="utf-8")


def read_record(model: Path | None) -> list[Seen]:
    """Empty for a model that was written before there were records."""
    if model is None or not (path := model / SEEN).exists():
        return []
    record = parse_json(read_bytes(path), path)
    try:
        if record["format_version"] > FORMAT_VERSION:
            raise HyrsError(f"{path} has a newer format. Upgrade HyRS.")
        return [Seen(**image) for image in record["images"]]
    except (KeyError, TypeError) as error:
        raise HyrsError(f"{path} is damaged. Copy the model again.") from error


def recorded_split(model: Path | None) -> dict[str, str]:
    """Each image's side by its name, if training made a split."""
    if model is None or not (path := model / SPLIT).exists():
        return {}
    sides = parse_json(read_bytes(path), path)
    if not isinstance(sides, dict):
        raise HyrsError(f"{path} is damaged. Copy the model again.")
    return sides


def unseen(samples: Sequence[Sample], model: Path | None) -> tuple[list[Sample], list[str]]:
    """Those that the model may be scored on, and notes on the others."""
    if not (record := read_record(model)):
        return list(samples), []
    relatives, by_digest = Relatives(one_set=False), defaultdict(list)
    for seen in record:
        areas = np.reshape(seen.areas, (-1, 4))
        relatives.add(seen.name, partial(np.asarray, areas))
        for digest in (seen.fingerprint, seen.pixel_digest):
            by_digest[digest].append(areas)
    sizes, files = {tuple(seen.size) for seen in record}, {s.path: s for s in samples}

    @cache
    def used_in(path: Path) -> list[np.ndarray]:
        scene, found = files[path].open_file(), relatives.areas_in(path.name)
        if scene.size in sizes:  # Or else there is no need to decode it.
            found += by_digest[scene.fingerprint] + by_digest[scene.pixel_digest]
        return found

    notes = Notes()
    return held_out(samples, lambda sample: used_in(sample.path), LEARNED, notes), notes.lines()

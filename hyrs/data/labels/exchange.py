"""The user's own labels, out to COCO or GeoJSON, and in from any format."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hyrs.data.imagery.scene import Bands
from hyrs.data.labels.boxes import UNKNOWN, Labels, class_key
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.formats import coco, layers, table, vector
from hyrs.data.labels.formats.entry import Listed, parse_json
from hyrs.data.labels.formats.finder import Finder
from hyrs.data.labels.formats.shapes import KINDS, NotLabels, shapes_of
from hyrs.data.labels.layouts import read_whole
from hyrs.data.labels.notes import UNREADABLE, Notes
from hyrs.data.labels.reading import gathered
from hyrs.errors import HyrsError

EXPORTS = (".json", ".geojson")
IMPORTS = (*EXPORTS, *table.SUFFIXES, ".gpkg", ".zip")
Found = dict[Path, list[Labels]]  # What each file or layer says of each image.


def export_labels(samples: Mapping[str, Sample], suffix: str) -> tuple[str, list[str]]:
    """The text of a file with this extension, and notes on what it could not hold."""
    if suffix.lower() not in EXPORTS:
        raise HyrsError("Labels are exported as COCO (.json) or as GeoJSON (.geojson). Name one.")
    return (to_coco(samples), []) if suffix.lower() == ".json" else _to_geojson(samples)


def to_coco(samples: Mapping[str, Sample]) -> str:
    """In the coordinates of whole files, named by their full paths, or as they were uploaded."""
    images = [
        coco.CocoImage(
            _exported_name(sample),
            sample.size,
            sample.labels,
            fingerprint=key[:32],
            copy=sample.path.absolute().as_posix() * _is_upload(sample),
        )
        for key, sample in _whole_files(samples).items()
    ]
    names = sorted({name for sample in samples.values() for name in sample.labels.names})
    return json.dumps(coco.encode(images, dict.fromkeys(names)), ensure_ascii=False)


def import_labels(
    data: bytes, name: str, images: Mapping[str, Sample], called: str | None = None
) -> tuple[dict[str, Sample], list[str]]:
    """An uploaded file's labels for these images, by their keys, and notes on the rest of it.
    No path or URL in the file is opened. `called` is the class of a layer that gives none."""
    notes, suffix = Notes(), Path(name).suffix.lower()
    if suffix not in IMPORTS:
        raise HyrsError(f"Cannot import {name}. Give one of {', '.join(IMPORTS)} (a Shapefile).")
    if suffix in table.SUFFIXES:
        found = _from_list(table.decode(data, name), images, notes)
    elif suffix == ".json" and b"FeatureCollection" not in data:
        found = _from_list(coco.decode(parse_json(data, name), name, notes)[0], images, notes)
    else:
        found = _from_layers(layers.decode(data, name), images, notes, called)
    whole = {}
    for path, sample in {sample.path: sample for sample in images.values()}.items():
        if path in found:
            whole[path] = _named(gathered(found[path], sample.open_file(), notes), notes)
    if not any(map(len, whole.values())):
        raise HyrsError(notes.after(f"No label in {name} belongs to an image that is open."))
    return {
        key: replace(s, labels=whole[s.path].within(s.window) if s.window else whole[s.path])
        for key, s in images.items()
        if s.path in whole
    }, notes.lines()


def labelled_images(
    path: Path, bands: Bands | None = None, only: str | None = None
) -> tuple[dict[str, Sample], list[str]]:
    """A data set's images by their pixels' digests. Copies of an image pool their labels.

    `only` is the one class to keep, and that of a layer which gives none.
    """
    split, notes = read_whole(path, bands, only), Notes()
    found: dict[str, Sample] = {}
    for sample in split.samples:
        wanted = sample.labels.renamed([only]).only([only]) if only else sample.labels
        if len(labels := _named(wanted, notes)):
            scene = sample.open()
            first = found.setdefault(scene.pixel_digest, replace(sample, labels=Labels.of([])))
            pooled = gathered([first.labels, labels], scene, notes)
            found[scene.pixel_digest] = replace(first, labels=pooled)
    return found, split.notes + notes.lines()


def _to_geojson(samples: Mapping[str, Sample]) -> tuple[str, list[str]]:
    import pandas as pd

    from hyrs.data.imagery import geo

    notes, features, kinds = Notes(), [], {kind: word for word, kind in KINDS.items()}
    for sample in _whole_files(samples).values():
        labels = sample.labels
        try:
            place = sample.open().georeference
        except HyrsError:
            notes.count("Labels left out because their image has moved", sample.name, len(labels))
            continue
        if place is None:
            notes.count("Labels left out for having no georeferencing", sample.name, len(labels))
            continue
        fields = {
            "label": labels.names,
            "image": _exported_name(sample),
            "kind": [kinds.get(kind, "object") for kind in labels.kinds.tolist()],
        }
        rings = geo.box_rings(labels.boxes_xyxy, place)
        features += geo.feature_collection(pd.DataFrame(fields), rings)["features"]
    if not features and notes.lines():
        raise HyrsError(notes.after("No label has a place on a map. Export COCO (.json) instead."))
    document = {"type": "FeatureCollection", "features": features}
    return json.dumps(document, ensure_ascii=False), notes.lines()


def _whole_files(samples: Mapping[str, Sample]) -> dict[str, Sample]:
    """With the labels of a file's parts put together, under the first part's key."""
    files: dict[tuple[Path, str], tuple[str, Sample]] = {}
    for key, sample in samples.items():
        boxes = sample.labels.boxes_xyxy + np.tile(sample.area[:2], 2).astype(np.float32)
        labels = replace(sample.labels, boxes_xyxy=boxes)
        if earlier := files.get(file := (sample.path, key[:32])):
            key, labels = earlier[0], earlier[1].labels + labels
        files[file] = key, replace(sample, labels=labels, size=_file_size(sample), window=None)
    return dict(files.values())


def _file_size(sample: Sample) -> tuple[int, int]:
    try:
        return sample.open_file().size if sample.window else sample.size
    except HyrsError:  # The file has moved, which need not stop an export.
        return 0, 0


def _own_name(sample: Sample) -> str:
    return re.sub(r"(@\d+,\d+)+$", "", sample.name.replace("\\", "/"))


def _is_upload(sample: Sample) -> bool:
    """HyRS stores an upload under a name of its own making."""
    return _own_name(sample).rpartition("/")[2] != sample.path.name


def _exported_name(sample: Sample) -> str:
    return _own_name(sample) if _is_upload(sample) else sample.path.absolute().as_posix()


def _named(labels: Labels, notes: Notes) -> Labels:
    keep = [class_key(name) != UNKNOWN for name in labels.names]
    notes.count(f"Boxes left out because their class is '{UNKNOWN}'", times=keep.count(False))
    return labels.where(keep)


def _locate(names: Sequence[str], images: Mapping[str, Sample], notes: Notes) -> dict[str, Path]:
    """By name alone, among the images that are open."""
    known = {Path(_exported_name(sample)): sample.path for sample in images.values()}
    folders = [path.parent for path in known if path.is_absolute()]
    root = Path(os.path.commonpath(folders)) if folders else Path()
    known = {root / path: file for path, file in known.items()}
    return {name: known[path] for name, path in Finder(known, root).match(names, notes).items()}


def _from_list(listed: Sequence[Listed], images: Mapping[str, Sample], notes: Notes) -> Found:
    by_key = {key[:32]: sample.path for key, sample in images.items()}
    samples = {sample.path: sample for sample in images.values()}
    located, found = _locate([i.file_name for i in listed], images, notes), defaultdict(list)
    for image in listed:
        namesake = located.get(image.file_name)
        namesake = namesake if namesake and _may_be(image, _file_size(samples[namesake])) else None
        path = by_key.get(image.fingerprint) or namesake
        try:
            if path is None:
                reason = "Labels left out because their image is not open"
                notes.count(reason, image.file_name, len(image.labels))
            else:
                found[path].append(image.read(samples[path].open_file(), notes))
        except HyrsError as error:
            notes.count(UNREADABLE, error)
    return found


def _may_be(image: Listed, size: tuple[int, int]) -> bool:
    """A picture of the same name but another shape is another picture."""
    if min(image.size) <= 1:
        return True
    if image.fingerprint:  # HyRS wrote the file, and it resizes nothing.
        return image.size == size
    return abs(min(image.size) / max(image.size) - min(size) / max(1, *size)) < 0.02


def _from_layers(
    read: Sequence[layers.Layer], images: Mapping[str, Sample], notes: Notes, called: str | None
) -> Found:
    found = defaultdict(list)
    for layer in read:
        try:
            shapes = shapes_of(layer, True, notes, called)
        except NotLabels as error:
            error.count_in(notes)
            continue
        placed = {
            path: on_it
            for path, sample in {sample.path: sample for sample in images.values()}.items()
            if (on_it := vector.place(shapes, sample.open_file(), _own_name(sample)))
        }
        named = _locate(sorted(set(shapes.images) - {""}), images, notes)
        notes.count("Shapes left out for lying on no image", times=0 if placed else len(shapes))
        for path, mine in vector.share_out(shapes, placed, named, [], notes).items():
            found[path].append(mine.labels)
    return found

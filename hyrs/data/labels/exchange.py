"""The user's labels to and from COCO."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from hyrs.data.labels.boxes import UNKNOWN, Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.formats import coco
from hyrs.data.labels.formats.entry import parse_json


def to_coco(samples: Mapping[str, Sample]) -> str:
    """In the coordinates of whole files, named by their full paths."""
    files: dict[str, coco.CocoImage] = {}
    for key, sample in samples.items():
        corner = np.tile(sample.window[:2], 2) if sample.window else 0
        labels = replace(sample.labels, boxes_xyxy=sample.labels.boxes_xyxy + corner)
        name = sample.path.absolute().as_posix()
        size = replace(sample, window=None).open().size if sample.window else sample.size
        earlier = files[name].labels if name in files else Labels.of([])
        files[name] = coco.CocoImage(name, size, earlier + labels, fingerprint=key[:32])
    names = sorted({name for sample in samples.values() for name in sample.labels.names})
    return json.dumps(coco.encode(list(files.values()), dict.fromkeys(names)), ensure_ascii=False)


def from_coco(
    data: bytes, name: str, images: Mapping[str, Sample]
) -> tuple[dict[str, Sample], list[str]]:
    """Labels for those of these images that the file names, and the names that it has no image
    for. No path in the file is opened."""
    by_name: dict[str, list[str]] = {}
    for key, sample in images.items():
        by_name.setdefault(PurePosixPath(sample.name.replace("\\", "/")).name, []).append(key)
    found, unmatched = {}, []
    for image in coco.decode(parse_json(data, name), name)[0]:
        keys = [key for key in images if image.fingerprint and key.startswith(image.fingerprint)]
        if not keys:
            keys = by_name.get(PurePosixPath(image.file_name).name, [])
            keys = [
                k
                for k in keys
                if len(keys) == 1 or f"/{image.file_name}".endswith(f"/{images[k].name}")
            ]
            keys = [k for k in keys if len(keys) == 1 and image.size in ((0, 0), images[k].size)]
        labels = image.labels.where([label != UNKNOWN for label in image.labels.names])
        for key in keys:
            sample = images[key]
            found[key] = replace(
                sample, labels=labels.within(sample.window) if sample.window else labels
            )
        if not keys:
            unmatched.append(image.file_name)
    return found, unmatched

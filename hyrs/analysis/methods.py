"""Another method's detections, made ready to be scored as ours are."""

from collections.abc import Sequence

import pandas as pd

from hyrs.analysis.detections import Detections
from hyrs.analysis.metrics import Scoring, matched_detections
from hyrs.analysis.run import RunImage
from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN, class_key
from hyrs.data.labels.dataset import Sample
from hyrs.errors import HyrsError


def score_method(
    table: pd.DataFrame,
    samples: Sequence[Sample],
    known: Sequence[str] | None = None,
    new: Sequence[str] = (),
) -> tuple[Scoring, list[str]]:
    """The scoring of a table of detections on these samples, and notes for the user to read.

    With no `known`, a method that reports unknowns knew the classes that it names. Any other is
    held to all the labelled classes, so that one which it never finds lowers its mAP.
    """
    labelled = sorted({name for sample in samples for name in sample.labels.names} - {BACKGROUND})
    named = sorted(set(table["label"]))
    spelling = {class_key(name): name for name in [*named, *labelled, *(known or ()), UNKNOWN]}

    def spelled(names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(spelling.get(class_key(name), name) for name in names))

    table = table.assign(label=table["label"].map({n: spelling[class_key(n)] for n in named}))
    labelled, named, notes = spelled(labelled), spelled(named), []
    if known is None:
        known = named if UNKNOWN in named else [*labelled, *named]
        if hidden := sorted(set(labelled) - set(known) - {UNKNOWN}):
            notes.append(
                f"The file names no {', '.join(hidden)}, so those labels are the unknowns. "
                "If the method knew them, say so with --known."
            )
    classes = tuple(name for name in spelled([*known, *new]) if name != UNKNOWN)

    counts = table["label"].value_counts()
    if strays := [name for name in named if name not in (*classes, UNKNOWN)]:
        notes.append(
            f"Scored as unknown, since they are no known class: {_listed(counts[strays])}."
        )
    if unlabelled := [name for name in named if name in classes and name not in labelled]:
        if len(unlabelled) == len(named):
            raise HyrsError(
                f"None of the detections' classes ({', '.join(named[:8])}) is labelled in these "
                f"images, which have {', '.join(labelled[:8]) or 'no objects'}. Use the same names."
            )
        notes.append(f"Not in the mAP, having no labels here: {_listed(counts[unlabelled])}.")
    if absent := [name for name in classes if name not in (*named, *labelled)]:
        notes.append(f"Known, but in neither the labels nor the detections: {', '.join(absent)}.")

    images = tuple(map(_image_of, samples))
    detections = Detections(table, images, classes, new_classes=tuple(spelled(new)))
    labels = {sample.name: sample.labels for sample in samples}
    return Scoring(matched_detections(detections, labels)), notes


def _image_of(sample: Sample) -> RunImage:
    """Only points, which are matched in metres, need the file."""
    place = sample.open().georeference if sample.labels.is_point.any() else None
    return RunImage(sample.name, *sample.size, georeference=place)


def _listed(counts: pd.Series) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.items())

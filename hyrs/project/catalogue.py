"""The labels of all projects together, for the commands that name no project."""

from collections.abc import Sequence
from dataclasses import replace

from hyrs.data.labels.dataset import Sample
from hyrs.geometry.overlap import pairs_between
from hyrs.project.editing import SAME_OBJECT, Imported
from hyrs.project.exchange import import_samples
from hyrs.project.lessons import moved_note, teachable
from hyrs.project.project import Project

IMPORTS = "imported"  # The id of the project that takes the labels of images that no other has.


def stored_labels(project: str | None = None) -> tuple[dict[str, Sample], list[str]]:
    """Each labelled image by its digest, and the digests of those that have moved or changed.

    Where two projects label one object, the one that was used last counts.
    """
    everywhere = Project.all(on_error=(lambda _: None) if project else None)
    samples: dict[str, Sample] = {}
    found = set()
    for one in [Project.open(project)] if project else everywhere:
        labelled = one.labelled()
        for picture, sample in labelled.samples.items():
            key, place = labelled.keys[picture][0], None
            if key not in found:
                places = (
                    replace(sample, path=other.database.full_path(path))
                    for other in [one, *everywhere]  # Another may have opened it since it moved.
                    for (path,) in other.database.rows(
                        "SELECT path FROM pictures WHERE pixels = ? OR bytes = ?",
                        *labelled.keys[picture],
                    )
                )
                place = next((p for p in places if labelled.is_in(picture, p)), None)
                found |= {key} if place else set()
            labels = sample.labels
            if first := samples.get(key):
                again = set(
                    pairs_between(labels.boxes_xyxy, first.labels.boxes_xyxy, SAME_OBJECT)[0]
                )
                labels = first.labels + labels.where([n not in again for n in range(len(labels))])
            samples[key] = replace(place or first or sample, labels=labels)
    names = [name for sample in samples.values() for name in sample.labels.names]
    spellings = list(dict.fromkeys(names))[::-1]
    samples = {key: replace(s, labels=s.labels.renamed(spellings)) for key, s in samples.items()}
    return samples, [key for key in samples if key not in found]


def labels_to_teach(
    project: str | None = None, only: Sequence[str] | None = None
) -> tuple[list[Sample], list[str]]:
    """The labelled images that are at hand, and notes for the user on the others."""
    samples, lost = stored_labels(project)
    wanted = {k: teachable(s, only) for k, s in samples.items()}
    wanted = {key: sample for key, sample in wanted.items() if len(sample.labels)}
    note = moved_note([wanted[key].path for key in lost if key in wanted])
    return [sample for key, sample in wanted.items() if key not in lost], [note] * bool(note)


def import_anywhere(samples: Sequence[Sample], title: str, overwrite: bool = False) -> Imported:
    """Each image's labels go to the last project that labelled it, or else that shows it."""
    homes: dict[str, Project] = {}
    everywhere = Project.all()[::-1]
    for project in everywhere:
        homes |= {str(image.pixels): project for image in project.imagery.images.values()}
    for project in everywhere:
        homes |= {key: project for keys in project.labelled().keys.values() for key in keys}
    shares: dict[Project | None, list[Sample]] = {}
    for sample in samples:
        scene = sample.open()
        home = homes.get(scene.pixel_digest) or homes.get(scene.fingerprint)
        shares.setdefault(home, []).append(sample)
    if None in shares and not Project.with_id(IMPORTS):
        with Project.building(IMPORTS) as draft:
            draft.configure(name="Imported labels")
    counts = (
        import_samples(home or Project.open(IMPORTS), share, title, overwrite)
        for home, share in shares.items()
    )
    return sum(counts, Imported())


def project_of(path: object, split: str | None = None) -> Project | None:
    """The last project that was made of this file or folder."""
    for project in Project.all(on_error=lambda _: None):
        first = next(iter(project.imagery.sources), None)
        if first and first.path == path and split in (None, first.split):
            return project
    return None

"""Labels into a project: from a file, from another project, or with images that have moved."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hyrs.data.imagery.files import find_images
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.exchange import import_labels
from hyrs.errors import HyrsError
from hyrs.points import boxed
from hyrs.project import pictures
from hyrs.project.database import IN_FORCE
from hyrs.project.disk import typed_path
from hyrs.project.editing import Imported
from hyrs.project.imagery import MAX_IMAGES
from hyrs.project.project import Project


def import_samples(
    project: Project, samples: list[Sample], title: str, overwrite: bool = False
) -> Imported:
    """One action. Images that the project lacks are added to it."""
    samples = boxed(samples, project.model, project.device)
    known = {image.pixels for image in project.imagery.images.values()}
    places, new = [], []
    for sample in samples:
        scene = sample.open()
        places.append((pictures.register(project.database, sample, scene), sample))
        new += [sample] * (scene.pixel_digest not in known)
    project.imagery.include(new)
    with project.edit(title) as edit:
        merged = (edit.merge(id_, s.labels.clipped(*s.size), overwrite) for id_, s in places)
        return sum(merged, Imported())


def import_upload(
    project: Project, data: bytes, name: str, overwrite: bool = False, called: str | None = None
) -> list[str]:
    """A file's labels of the project's images. Return what happened, for the user to read."""
    images = {}
    for image in project.imagery.images:
        with suppress(HyrsError):  # Home says which files cannot be read.
            images[str(project.imagery.identify(image).pixels)] = project.imagery.sample(image)
    found, notes = import_labels(data, name, images, called)
    counts = import_samples(project, list(found.values()), f"import of {name}", overwrite)
    return [counts.describe(overwrite), *notes]


def import_truth(project: Project, overwrite: bool = False) -> Imported:
    """Make a data set's own labels the user's, so that they can be corrected and taught."""
    truths = project.imagery.truths().items()
    samples = [replace(project.imagery.sample(name), labels=x) for name, x in truths if len(x)]
    return import_samples(project, samples, "import of the data set's labels", overwrite)


def labels_elsewhere(project: Project) -> dict[Project, list[int]]:
    """In other projects, the labelled pictures that this one shows but has never labelled."""
    query = (
        "SELECT pixels, bytes FROM pictures WHERE id IN (SELECT picture FROM files) "
        f"AND id NOT IN (SELECT picture FROM labels WHERE removed IS NOT NULL OR {IN_FORCE})"
    )
    bare = {key for keys in project.database.rows(query) for key in keys}
    query = (
        "SELECT id, pixels, bytes FROM pictures "
        f"WHERE id IN (SELECT picture FROM labels WHERE {IN_FORCE})"
    )
    found = {
        other: [id_ for id_, *keys in other.database.rows(query) if bare & set(keys)]
        for other in Project.all(on_error=lambda _: None)
        if bare and other != project
    }
    return {other: ids for other, ids in found.items() if ids}


def copy_labels(project: Project, other: Project, ids: list[int]) -> Imported:
    labelled, counts = other.labelled(), Imported()
    with project.edit(f"copy of the labels of {other.name}") as edit:
        for id_ in ids:
            query = "SELECT id FROM pictures WHERE pixels = ? OR bytes = ? LIMIT 1"
            for (mine,) in project.database.rows(query, *labelled.keys[id_]):
                counts += edit.merge(mine, labelled.samples[id_].labels)
    return counts


def find_moved(project: Project, where: str | Path) -> int:
    """Look in a folder for images that are gone, and return how many were found.

    A labelled one is known by its pixels, under any name. Another is known by its name.
    """
    paths = find_images([typed_path(where)], MAX_IMAGES)
    labelled, images = project.labelled(), project.imagery.images
    by_name: dict[str, list[Path]] = {}
    for path in paths:
        by_name.setdefault(path.name, []).append(path)

    found: dict[int | None, Path] = {}
    for picture, sample in labelled.lost().items():
        for path in dict.fromkeys([*by_name.get(sample.path.name, []), *paths]):
            if labelled.is_in(picture, moved := replace(sample, path=path)):
                pictures.register(project.database, moved, moved.open())
                found[picture] = path
                break
    moves = {}
    for name in project.progress().missing:
        shown, namesakes = images[name].picture, by_name.get(images[name].path.name, [])
        namesakes = [p for p in namesakes if len(namesakes) == 1 or p.as_posix().endswith(name)]
        if shown in found or (len(namesakes) == 1 and shown not in labelled.samples):
            moves[name] = found.get(shown) or namesakes[0]
    project.imagery.move(moves, _new_folders(project, moves))
    return len({*found.values(), *moves.values()})


def _new_folders(project: Project, moves: Mapping[str, Path]) -> dict[int, Path]:
    """Where each source that is gone is now, going by one of its images."""
    sources = {s.id: s.path for s in project.imagery.sources if s.path and not s.path.exists()}
    found = {}
    for name, path in moves.items():
        image = project.imagery.image(name)
        if (old := sources.get(image.source)) and image.path.is_relative_to(old):
            found[image.source] = [path, *path.parents][len(image.path.relative_to(old).parts)]
    return found

"""Two projects that need no imagery of the user's."""

from pathlib import Path

from hyrs.data.imagery import synthetic
from hyrs.data.labels.formats import nwpu
from hyrs.paths import DEFAULT_MODEL, SCENE_RUN, VAL_RUN
from hyrs.project.project import Project

SCENE, NWPU = "example-scene", "example-nwpu"
OPEN_WORLD_MODEL = "nwpu-8"  # Its unknowns are labelled in NWPU, so every page has all to show.
NWPU_TITLE = "NWPU VHR-10 val"


def scene() -> Project:
    path = synthetic.synthetic_file()
    return _example(SCENE, "Synthetic scene", DEFAULT_MODEL, path, None, SCENE_RUN)


def nwpu_val() -> Project | None:
    """None until NWPU is installed."""
    root = nwpu.installed_root()
    return _example(NWPU, NWPU_TITLE, OPEN_WORLD_MODEL, root, "val", VAL_RUN) if root else None


def is_example(project: Project) -> bool:
    return project.id in (SCENE, NWPU)


def is_unchanged(project: Project) -> bool:
    """Whether a model's stored run is still its run on this example."""
    splits = [source.split for source in project.imagery.sources]
    return splits in ([None], ["val"]) and not (project.imagery.scales or project.imagery.bands)


def _example(id_: str, name: str, model: str, path: Path, split: str | None, run: str) -> Project:
    if not Project.with_id(id_):
        with Project.building(id_) as draft:
            draft.configure(name=name, model=model)
    project = Project.open(id_)
    moved = project.database.get("example") != project.database.stored_path(path)
    if moved or not project.imagery.sources:
        with project.database.open(write=True):
            gone = project.database.get("shipped runs", {})
            images = project.imagery.images
            project.imagery.remove(n for n, image in images.items() if str(image.source) in gone)
            project.imagery.add(path, split, name if split else synthetic.NAME)
            project.database.set("shipped runs", {project.imagery.sources[-1].id: run})
            project.database.set("example", project.database.stored_path(path))
    return project

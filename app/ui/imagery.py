"""The imagery that the researcher's pages show."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from hyrs.data.imagery.scene import Scene
from hyrs.data.labels.boxes import Labels
from hyrs.paths import VAL_RUN
from hyrs.project import Project, examples
from hyrs.project.disk import File, read


@dataclass(frozen=True, eq=False)
class Imagery:
    title: str
    project: Project | None = None  # It has the pixels, and takes labels. NWPU may be absent.
    files: dict[str, Path] = field(default_factory=dict)
    labels: dict[str, Labels] = field(default_factory=dict)  # A data set's own.
    stored_run: str | None = None  # The file in a model's folder that may hold its run on these.

    @property
    def data(self) -> Path | None:
        """The data set that the labels were read from."""
        sources = self.project.imagery.sources if self.project else []
        return next((source.path for source in sources if source.split), None)

    def source(self, name: str) -> File:
        assert self.project
        return self.project.imagery.file(name)

    def scene(self, name: str) -> Scene:
        return read(self.source(name))


def of_project(project: Project, stored_run: str | None = None) -> Imagery:
    files = tuple((name, image.path) for name, image in project.imagery.images.items())
    return _of_project(project, project.name, files, tuple(project.imagery.sources), stored_run)


def benchmark() -> Imagery:
    project = examples.nwpu_val()
    return of_project(project, VAL_RUN) if project else _ABSENT


_ABSENT = Imagery(examples.NWPU_TITLE, stored_run=VAL_RUN)


@lru_cache(4)
def _of_project(
    project: Project,
    title: str,
    files: tuple[tuple[str, Path], ...],
    _sources: object,
    stored_run: str | None,
) -> Imagery:
    return Imagery(title, project, dict(files), project.imagery.truths(), stored_run)

"""The run behind the researcher's pages: one that is stored with the model, or a project's."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis.decide import Decision, decide
from hyrs.analysis.detections import CORNERS
from hyrs.analysis.metrics import measure
from hyrs.analysis.run import Run, Runs, identified, join
from hyrs.analysis.storage import load_runs
from hyrs.config import FULL
from hyrs.data.labels.formats import nwpu
from hyrs.errors import HyrsError
from hyrs.paths import VAL_RUN, model_dir
from hyrs.project import Project, background, examples, verdicts
from hyrs.project.editing import SAME_BOX
from hyrs.project.results import Part
from hyrs.rules import Thresholds
from ui import imagery as sources
from ui import navigation, session, settings, sidebar, status
from ui.imagery import Imagery
from ui.text import counted, plain

MAX_IMAGES = 300  # Of a project. These pages hold every head's proposals in memory.
MAX_BYTES = 60 * 10**6  # Of their runs on disk. One image is always taken.


@dataclass(frozen=True)
class Detected:
    runs: Runs
    origin: str  # Where the run came from, in words.


@dataclass(frozen=True)
class Workspace:
    model: str
    imagery: Imagery
    detected: Detected
    variant: str
    thresholds: Thresholds

    @property
    def run(self) -> Run:
        return self.detected.runs[self.variant]

    @cached_property
    def decision(self) -> Decision:
        return decide(self.run, self.thresholds)

    @property
    def metrics(self) -> dict[str, float]:
        """Of the ranked output, as benchmarks score it: only τρ applies."""
        return _measure(self.run, self.thresholds.ranked())

    @property
    def settings(self) -> dict[str, object]:
        what = {"model": self.model, "variant": self.variant, "imagery": self.imagery.title}
        return {**what, "thresholds": self.run.rules.under(self.thresholds).cuts}

    @property
    def caption(self) -> str:
        count, total = len(self.run.images), len(self.imagery.files)
        some = count < total and not self.imagery.stored_run
        images = f"{count:,} of its {total:,} images" if some else counted(count, "image")
        return plain(f"{self.model} on {self.imagery.title}, {images}.")


_OWN_VAL = Imagery("its own val split", stored_run=VAL_RUN)
_measure = lru_cache(16)(measure)


def chosen_imagery() -> Imagery:
    project = session.settings_project()
    if project is None or (project.id == examples.NWPU and examples.is_unchanged(project)):
        return sources.benchmark()
    return sources.of_project(project)


def current(model: str | None = None, imagery: Imagery | None = None) -> Workspace:
    """The sidebar's model on the chosen imagery, unless a page asks for others."""
    variant = FULL if model else sidebar.variant()
    model, imagery = model or settings.model(), imagery or chosen_imagery()
    if imagery.stored_run and (path := model_dir(model) / imagery.stored_run).exists():
        detected = _stored(path, path.stat().st_mtime_ns)
        imagery = imagery if _is_nwpu_val(detected.runs[FULL]) else _OWN_VAL
    elif imagery.project:
        detected = _searched(_parts(imagery.project, model), imagery)
    else:
        raise HyrsError("This model has no stored run on NWPU. Open or download imagery on Home.")
    return Workspace(model, imagery, detected, variant, settings.thresholds())


def rows_of(project: Project, table: pd.DataFrame) -> tuple[Detected, np.ndarray]:
    """The run that these pages show of a project, and its rows that have this table's boxes."""
    detected = current(project.model).detected
    run = detected.runs[FULL]
    proposals = pd.DataFrame(run.boxes_xyxy, columns=CORNERS)
    proposals["image"] = np.array([image.name for image in run.images])[run.image]
    return detected, np.unique(verdicts.pairs(proposals, table, SAME_BOX)[0])


def _parts(project: Project, model: str) -> tuple[Part, ...]:
    """The runs of the project's first images."""
    if model == project.model and project == session.opened():
        if st.session_state["page"] not in navigation.RESEARCHER:
            return _first(project.progress().results.parts)
        progress = status.require(project)
        return status.frozen("research", project, progress, lambda: _first(progress.results.parts))
    search = project.search(model)
    first = set(list(project.imagery.images)[:MAX_IMAGES])
    waiting, bar = [name for name in search.coverage().waiting if name in first], st.empty()
    for number, name in enumerate(waiting):
        bar.progress(number / len(waiting), plain(f"{model}: {number + 1} of {len(waiting)}"))
        search.run(name, lambda: background.load_detector(model, project.device))
    bar.empty()
    if not (coverage := search.coverage()).results.parts:
        raise HyrsError(" ".join(list(coverage.failed.values())[:3]) or "Open imagery on Home.")
    return _first(coverage.results.parts)


def _first(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    fit = sum(size <= MAX_BYTES for size in accumulate(part.size for part in parts[:MAX_IMAGES]))
    return parts[: max(1, fit)]


@lru_cache(2)
def _searched(parts: tuple[Part, ...], imagery: Imagery) -> Detected:
    runs = [identified(part.load(), part.name, imagery.labels.get(part.name)) for part in parts]
    return Detected(join(runs), "This run is the project's.")


@lru_cache(4)
def _stored(path: Path, _stamp: int) -> Detected:
    return Detected(load_runs(path), "This run is stored with the model.")


@lru_cache(4)
def _is_nwpu_val(run: Run) -> bool:
    return [Path(image.name).stem for image in run.images] == nwpu.split_stems("val")

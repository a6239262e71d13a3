"""The run behind every page: stored with the model if it can be, else detected once per tab."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

import hyrs
from hyrs.analysis.decide import Decision, Thresholds, decide
from hyrs.analysis.metrics import measure
from hyrs.analysis.run import Run, Runs, identified, join, merge
from hyrs.analysis.storage import load_runs
from hyrs.config import FULL
from hyrs.data.imagery.scales import describe_scales
from hyrs.data.labels.formats import nwpu
from hyrs.errors import HyrsError
from hyrs.paths import MODEL_CARD, SCENE_RUN, VAL_RUN, model_dir
from ui import imagery as sources
from ui import sidebar
from ui.imagery import Imagery
from ui.text import plain

if TYPE_CHECKING:
    from hyrs.detector import Detector


@dataclass(frozen=True)
class Detected:
    runs: Runs
    origin: str  # Where the run came from, in words.
    failures: list[str] = field(default_factory=list)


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
        return {**what, "thresholds": vars(self.thresholds)}

    @property
    def caption(self) -> str:
        count = len(self.run.images)
        return plain(f"{self.model} on {self.imagery.title}, {count} image{'s' * (count != 1)}.")


_OWN_VAL = Imagery("its own val split", {}, stored_run=VAL_RUN)
_measure = lru_cache(16)(measure)


def chosen_imagery() -> Imagery:
    """A new tab opens what its URL names, and the URL then follows the tab."""
    if "imagery" not in st.session_state:
        try:
            bookmark = st.query_params.get("imagery")
            choose(sources.from_bookmark(bookmark) if bookmark else sources.from_nwpu(VAL_RUN))
        except HyrsError as error:
            st.warning(plain(error))
            choose(sources.from_nwpu(VAL_RUN))
    imagery: Imagery = st.session_state["imagery"]
    if imagery.bookmark is None:
        st.query_params.pop("imagery", None)
    elif st.query_params.get("imagery") != imagery.bookmark:
        st.query_params["imagery"] = imagery.bookmark
    return imagery


def choose(imagery: Imagery) -> None:
    previous = st.session_state.get("imagery")
    if previous and previous.scratch:
        previous.scratch.cleanup()
    st.session_state.update(imagery=imagery, detected={})


def current(model: str | None = None, imagery: Imagery | None = None) -> Workspace:
    """The sidebar's model on the chosen imagery, unless a page asks for others."""
    variant = FULL if model else sidebar.variant()
    model, chosen = model or sidebar.model(), chosen_imagery()
    imagery, folder = imagery or chosen, model_dir(model)
    stored = _stored(folder, imagery)
    if stored and imagery.stored_run == VAL_RUN and not _is_nwpu_val(stored.runs[FULL]):
        imagery = _OWN_VAL
    memo, key = st.session_state["detected"], (folder, _stamp(folder), imagery)
    if key not in memo:
        memo[key] = _with_our_files(stored, imagery) if stored else _detect(folder, imagery)
    return Workspace(model, imagery, memo[key], variant, sidebar.thresholds())


def _stored(folder: Path, imagery: Imagery) -> Detected | None:
    if imagery.stored_run is None or not (path := folder / imagery.stored_run).exists():
        return None
    return Detected(_load_runs(path, path.stat().st_mtime_ns), "This run is stored with the model.")


def _with_our_files(stored: Detected, imagery: Imagery) -> Detected:
    """The synthetic scene is written on this computer, so its bytes may differ from the run's."""
    if imagery.stored_run != SCENE_RUN:
        return stored
    (image,) = stored.runs[FULL].images
    image = replace(image, fingerprint=imagery.scene(image.name).fingerprint)
    return replace(stored, runs=merge([stored.runs], image))


@lru_cache(4)
def _is_nwpu_val(run: Run) -> bool:
    return [Path(image.name).stem for image in run.images] == nwpu.split_stems("val")


def _detect(folder: Path, imagery: Imagery) -> Detected:
    if not imagery.files:
        raise HyrsError("This model has no stored run on NWPU. Choose or download imagery on Home.")
    bar = st.progress(0.0, "Loading the model. Its first use downloads the backbone (88 MB).")
    parts, failures = [], []

    def report(number: int, name: str, done: int, blocks: int) -> None:
        images = len(imagery.files)
        text = f"{name} ({number + 1} of {images}) on {detector.device}"
        bar.progress((number + done / blocks) / images, plain(text))

    try:
        detector = load_detector(folder)
        for number, name in enumerate(imagery.files):
            source, progress = imagery.source(name), partial(report, number, name)
            progress(0, 1)
            try:
                with source.naming_errors():
                    runs = detector.runs(sources.read(source), imagery.scales, progress=progress)
            except HyrsError as error:
                failures.append(str(error))
            else:
                parts.append(identified(runs, name, imagery.labels.get(name)))
    finally:
        bar.empty()
    if not parts:
        raise HyrsError(" ".join(failures[:3]))
    scales = dict.fromkeys(describe_scales(part[FULL].images[0].scales) for part in parts)
    origin = f"Detected live on {detector.device}, at scale {'; '.join(scales)}."
    return Detected(join(parts), origin, failures)


def load_detector(folder: Path) -> "Detector":
    return _detector(folder, _stamp(folder))


def _stamp(folder: Path) -> int:
    return (folder / MODEL_CARD).stat().st_mtime_ns


@lru_cache(4)
def _load_runs(path: Path, _stamp: int) -> Runs:
    return load_runs(path)


@lru_cache(2)
def _detector(folder: Path, _stamp: int) -> "Detector":
    return hyrs.load(folder)

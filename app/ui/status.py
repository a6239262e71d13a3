"""How far the search of a project has come, and what went wrong."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import streamlit as st

from hyrs.project import Project, background, examples
from hyrs.project.project import SearchProgress
from hyrs.project.results import Part
from ui import navigation, session
from ui.text import counted, plain

REFRESH = 3  # Seconds between redraws of a page while results come in.
LISTED = 5  # Files that could not be read.

T = TypeVar("T")


def require(project: Project, live: bool = False) -> SearchProgress:
    """Keep the search going, and stop the page until it has a first result.

    A `live` page is drawn again as more come.
    """
    if (progress := project.progress()).waiting:
        project.detect(wait=False)
        progress = project.progress()
    at_home = st.session_state["page"] == "overview"
    with st.container():
        if not session.opened() and examples.is_example(project):
            navigation.link(
                "overview", ":gray[This is an example.] Open your own imagery on **Home**"
            )
        _problems(project, progress, in_full=at_home or not progress.results.parts)
        if progress.waiting and not (progress.job and progress.job.error):
            _follow(project, progress.results.parts, time.monotonic(), live)
    if not progress.total:
        st.info("This project has no imagery. Add some on Home.")
    if not progress.results.parts:
        st.stop()
    return progress


@dataclass(frozen=True)
class _Frozen:
    key: Hashable
    parts: tuple[Part, ...]
    action: int
    visit: int
    value: Any


def frozen(
    name: str,
    project: Project,
    progress: SearchProgress,
    make: Callable[[], T],
    key: Hashable = None,
) -> T:
    """A list that the user works through, and that must not shift under their hands.

    It is made again if its settings change, if an action from before it is undone, or on request.
    """
    state, parts, last = st.session_state, progress.results.parts, project.history.last
    names = tuple(project.records("class").items())
    key = project.id, project.search().key, project.thresholds, progress.results.area, names, key
    old: _Frozen | None = state.get(name)
    if old and old.key == key and old.action <= (last.id if last else 0):
        images = {(part.name, part.pixels) for part in parts}
        if old.parts == parts:
            return old.value
        if old.visit == state["visit"] and all((p.name, p.pixels) in images for p in old.parts):
            with st.container():
                more = ":material/refresh:"
                if not st.button(
                    "Include what has been found since", icon=more, key=f"{name} more"
                ):
                    return old.value
    state[name] = _Frozen(key, parts, last.id if last else 0, state["visit"], value := make())
    return value


@st.fragment(run_every=1)
def _follow(project: Project, shown: tuple[Part, ...], since: float, live: bool) -> None:
    if not project.folder.exists():
        st.rerun()
    progress = project.progress()
    due = not shown or (live and time.monotonic() > since + REFRESH)
    if progress.finished or not (job := progress.job) or job.error:
        st.rerun()
    if not job.running or (due and progress.results.parts != shown):
        time.sleep(max(0, since + 0.5 - time.monotonic()))
        st.rerun()
    if progress.searched or job.device_used:
        place = f" on {job.device_used}" * bool(job.device_used)
        text = f"Searched {progress.searched:,} of {progress.total:,}. Now {job.image}{place}."
    elif job.image:
        text = f"Reading {job.image} and loading the model, whose first use downloads its backbone."
    else:
        text = "Waiting to start."
    done = progress.total - len(progress.waiting) + job.done * (job.image in progress.waiting)
    st.progress(min(1.0, done / progress.total), plain(text))


def _problems(project: Project, progress: SearchProgress, in_full: bool) -> None:
    def retry() -> None:
        background.stop(project.folder)
        project.imagery.forget_failures()

    say = st.warning if progress.results.parts else st.error
    if stopped := progress.waiting and progress.job and progress.job.error:
        st.error(plain(stopped))
    if in_full:
        for cause in list(progress.failed.values())[:LISTED]:
            say(plain(cause))
    if len(progress.failed) > LISTED * in_full:
        say(f"{counted(len(progress.failed), 'file')} could not be read. Home lists the causes.")
    if stopped or (progress.failed and in_full):
        st.button("Try again", on_click=retry, icon=":material/refresh:")
    if missing := progress.missing:
        gone = f"Left out, since the file has moved or is gone: {counted(len(missing), 'image')}"
        say(f"{gone}, such as {plain(missing[0])}. Your labels are kept. Find the files on Home.")

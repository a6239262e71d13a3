"""What a browser tab has open. Its URL says so, and so a reload or a restart changes nothing."""

import json
from contextlib import suppress
from typing import Any

import streamlit as st

from hyrs.errors import HyrsError
from hyrs.paths import cache_dir
from hyrs.project import Project, catalogue, examples
from hyrs.project.disk import typed_path
from hyrs.rules import Thresholds
from ui import navigation

THRESHOLDS = ("score", "objectness", "radius")
SWITCHES = ("dol", "hul", "benchmark")
NEW_MODEL = "new model"  # That of the next new project. "model" is the benchmark's.


def begin(page: str) -> None:
    state = st.session_state
    state.update(state.pop("next run", {}))  # Values for controls that had already been made.
    if state.get("page") != page:
        state.update(page=page, visit=state.get("visit", 0) + 1)
    if "tab" not in state:
        state["tab"] = _link_settings()
        try:
            _follow_link()
        except HyrsError as error:
            state["lost link"] = str(error)
    if (id_ := state.get("project")) and not Project.with_id(id_):
        state.update({"project": None, "lost link": "The project that was open has been deleted."})


def write_link() -> None:
    """Streamlit clears the URL at each change of page."""
    wanted, in_project = {"project": st.session_state.get("project")}, settings_project()
    wanted["imagery"] = None
    for name in ("model", *THRESHOLDS, *SWITCHES):
        value = tab().get(name) if name in SWITCHES or not in_project else None
        if name == "model" and not in_project and st.session_state["page"] == "overview":
            value = tab().get(NEW_MODEL)
        wanted[name] = value if value is None or name == "model" else json.dumps(value)
    for name, value in wanted.items():
        if value is None and name in st.query_params:
            del st.query_params[name]
        elif value is not None and value != st.query_params.get(name):
            st.query_params[name] = value


def tab() -> dict[str, Any]:
    """The settings that belong to no project: for the benchmark, and for the next new project."""
    settings: dict[str, Any] = st.session_state["tab"]
    return settings


def opened() -> Project | None:
    id_ = st.session_state.get("project")
    return Project.with_id(id_) if id_ else None


def project() -> Project:
    """The open project, or else an example."""
    return opened() or examples.nwpu_val() or examples.scene()


def settings_project() -> Project | None:
    """The project whose model and thresholds this page shows. None if it shows the tab's."""
    page = st.session_state["page"]
    if page in navigation.RESEARCHER:
        return None if tab().get("benchmark") else opened()
    return opened() if page == "overview" else project()


def open_project(chosen: Project | None) -> None:
    if chosen:
        chosen.touch()
    st.session_state.update({"project": chosen and chosen.id, "lost link": None})
    tab().pop("benchmark", None)


def configure_new(draft: Project) -> None:
    reading = {name: tab().get(name) for name in ("scales", "bands", "device")}
    draft.configure(model=tab().get(NEW_MODEL), **reading)


def open_path(text: str, split: str | None, thresholds: Thresholds | None = None) -> None:
    """The project that this file or folder had, or else a new one."""
    path = typed_path(text)
    if found := catalogue.project_of(path, split):
        if thresholds is None:  # What the sidebar showed. An old link changes no project.
            configure_new(found)
        found.imagery.add(path, found.imagery.sources[0].split)
    else:
        with Project.building() as draft:
            configure_new(draft)
            draft.configure(thresholds=thresholds)
            draft.imagery.add(path, split)
        found = Project.open(draft.id)
    open_new(found)


def open_new(chosen: Project) -> None:
    for name in (NEW_MODEL, "scales", "bands"):  # They were for this imagery.
        tab().pop(name, None)
    open_project(chosen)


def _link_settings() -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, text in st.query_params.items():
        with suppress(ValueError):
            if name == "model":
                settings[name] = text
                if st.session_state["page"] in navigation.ANALYST or "imagery" in st.query_params:
                    settings[NEW_MODEL] = text
            elif name in SWITCHES:
                settings[name] = text.lower() == "true"
            elif name in THRESHOLDS and 0 <= float(text) <= 1:
                settings[name] = float(text)
    return settings


def _follow_link() -> None:
    """`imagery` is how links named what was open before there were projects."""
    id_, bookmark = st.query_params.get("project"), st.query_params.get("imagery")
    thresholds = Thresholds(**{name: tab().get(name) for name in THRESHOLDS})
    if id_:
        if not (found := Project.with_id(id_)):
            raise HyrsError("This link's project is not on this computer, or has been deleted.")
        found.touch()
        st.session_state["project"] = id_
    elif bookmark and bookmark != "synthetic":
        try:
            file = {path.name: path for path in cache_dir("bookmarks").iterdir()}[bookmark]
            path, split, scales, bands = json.loads(file.read_bytes())
        except (KeyError, ValueError) as error:
            raise HyrsError("This link's imagery is not known here. Open it on Home.") from error
        tab().update(scales=scales, bands=bands)
        try:
            open_path(path, split, thresholds)
        except HyrsError:  # A folder with no labels had a split too.
            open_path(path, None, thresholds)
    else:
        if bookmark:
            open_project(examples.scene())
        elif not tab() and st.session_state["page"] in set(navigation.ANALYST) - {"overview"}:
            # The menu's links name no project, and may have been opened in a new tab.
            open_project(next(iter(Project.all(on_error=lambda _: None)), None))
        if example := settings_project():
            given = thresholds if thresholds.given else None
            example.configure(model=tab().get("model"), thresholds=given)

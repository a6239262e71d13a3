"""The values behind the sidebar's controls: the project's, or else the tab's.

A control's key holds its value only while it is shown. Each run first saves what was changed, by
the user or by a page, and then reads all again, so another tab's change shows here too.
"""

from dataclasses import replace
from typing import Any

import streamlit as st

from hyrs.config import read_config
from hyrs.data.imagery.files import parse_bands
from hyrs.data.imagery.scales import parse_scales
from hyrs.errors import HyrsError
from hyrs.paths import DEFAULT_MODEL, model_dir
from hyrs.project import Project
from hyrs.project.examples import OPEN_WORLD_MODEL
from hyrs.rules import Rules, Thresholds
from ui import navigation, session
from ui.session import NEW_MODEL, SWITCHES, THRESHOLDS

NAMES = ("model", *THRESHOLDS, *SWITCHES, "scales", "bands", "device")


def save_changes() -> None:
    """To what the controls belonged to when they were changed."""
    state = st.session_state
    owner, shown = state.get("shown settings", (None, {}))
    for name in [name for name in NAMES if name in state and state[name] != shown.get(name)]:
        shown[name] = state[name]
        try:
            _save(owner and Project.with_id(owner), name, state[name])
        except HyrsError as error:
            state["refused setting"] = str(error)


def offer(values: dict[str, Any]) -> None:
    """Call before the controls with these keys are made."""
    state, project = st.session_state, session.settings_project()
    _, shown = state.get("shown settings", (None, {}))
    for name in NAMES:
        if name not in values:
            state.pop(name, None)
        elif name not in shown or state.get(name) != values[name]:
            state[name] = values[name]
    state["shown settings"] = project and project.id, dict(values)


def model() -> str:
    if project := session.settings_project():
        return project.model
    if st.session_state["page"] in navigation.RESEARCHER:
        return str(session.tab().get("model") or OPEN_WORLD_MODEL)
    return str(session.tab().get(NEW_MODEL) or DEFAULT_MODEL)


def thresholds() -> Thresholds:
    if project := session.settings_project():
        return project.thresholds
    return Thresholds(**{name: session.tab().get(name) for name in THRESHOLDS})


def reset_thresholds() -> None:
    if project := session.settings_project():
        project.configure(thresholds=Thresholds())
    for name in () if project else THRESHOLDS:
        session.tab().pop(name, None)


def rules() -> Rules:
    """The model's own. If it has been deleted, its runs still carry them."""
    try:
        return read_config(model_dir(model())).rules
    except HyrsError:
        project = session.settings_project()
        runs = project.progress().results.batches() if project else ()
        return next((run.rules for run in runs), Rules())


def reading() -> dict[str, str]:
    given = session.tab()
    if project := session.settings_project():
        imagery = project.imagery
        given = {"scales": imagery.scales, "bands": imagery.bands, "device": project.device}
    return {
        "scales": " ".join(f"{scale:g}" for scale in given.get("scales") or ()),
        "bands": ",".join(map(str, given.get("bands") or ())),
        "device": given.get("device") or "auto",
    }


def _save(project: Project | None, name: str, value: Any) -> None:
    if name == "model":
        model_dir(value)
    elif name in ("scales", "bands"):
        value = (parse_scales if name == "scales" else parse_bands)(value) or ()
    if project is None or name in SWITCHES:
        session.tab()[name] = value
        if name == "model" and st.session_state["page"] == "overview":
            session.tab()[NEW_MODEL] = value
    elif name in THRESHOLDS:
        with project.database.open(write=True):
            project.configure(thresholds=replace(project.thresholds, **{name: value}))
    else:
        project.configure(**{name: value})

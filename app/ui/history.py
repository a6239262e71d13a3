"""Undo and Redo, each with the name of its action."""

import textwrap
import time
from collections.abc import Callable

import streamlit as st

from hyrs.project import Project
from hyrs.project.history import Action
from ui.text import plain

DOUBLE_CLICK = 0.3  # Seconds. Its second half would land on the next action's button.


def buttons(project: Project) -> None:
    history = project.history
    _button("Undo", history.last, history.undo)
    if action := history.next:
        _button("Redo", action, history.redo)


def _button(verb: str, action: Action | None, do: Callable[[Action | None], Action | None]) -> None:
    def click() -> None:
        if time.monotonic() < st.session_state.get("undone at", 0) + DOUBLE_CLICK:
            return
        done, st.session_state["undone at"] = do(action), time.monotonic()
        notice = f"{verb}ne: {done.title}" if done else "The project has changed. Look again."
        st.session_state["notices"].append(notice)

    title = action and textwrap.shorten(action.title, 36, placeholder="…")
    st.button(
        f"{verb}: {plain(title)}" if action else verb,
        f"{verb} {action and action.id}",  # A click never reaches a later action.
        on_click=click,
        disabled=action is None,
        type="tertiary",
        icon=f":material/{verb.lower()}:",
    )

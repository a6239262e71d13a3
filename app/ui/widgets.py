"""The widgets that run in the browser, from `app/web/`, and the edits that they send."""

from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from hyrs.analysis.detections import CORNERS
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.errors import HyrsError
from hyrs.project import Project
from hyrs.project.editing import class_name, display_name
from ui import clicks
from ui.text import plain

WEB = Path(__file__).parents[1] / "web"

Message = dict[str, Any]


def mount(name: str, key: str, data: dict[str, Any], sends: str) -> Any:
    """Return the value that the widget has set under the name `sends`."""
    script = f"{_text('shared.js')}\n{_text(f'{name}.js')}"
    component = st.components.v2.component(f"hyrs_{name}", js=script, css=_text("widgets.css"))
    callback: dict[str, Any] = {f"on_{sends}_change": lambda: None}
    saved = dict(st.session_state.get("saved", {}))
    return component(key=key, data={**data, "saved": saved}, **callback).get(sends)


def sent(key: str, name: str) -> Any:
    """That value, before the widget is mounted."""
    return (st.session_state.get(key) or {}).get(name)


def receive() -> None:
    """Save the edits that have come, before any page reads the project."""
    saved = st.session_state.setdefault("saved", {})  # The last number of each sender.
    notices = st.session_state.setdefault("notices", [])
    for message in (sent("outbox", "post") or {}).get("messages", ()):
        sender, number = message["sender"], message["number"]
        if number > saved.get(sender, 0):
            if project := Project.with_id(message["project"]):
                if message["do"] == "click":  # Before the project is locked, since it takes time.
                    message = _as_drawn(project, message)
                with project.database.open(write=True):
                    if project.history.is_new(sender, number):
                        notices += _outcome(project, message)
            saved[sender] = number
    mount("outbox", "outbox", {}, "post")
    with st.container(key="notices"):
        while notices:
            st.toast(plain(notices[0]))
            notices.pop(0)


def _as_drawn(project: Project, click: Message) -> Message:
    try:
        box = clicks.box_of(project, *(click[key] for key in ("image", "point", "name", "guess")))
    except HyrsError as error:
        return click | {"fault": str(error)}
    st.session_state["clicked"] = {"token": f"{click['sender']} {click['number']}", "box": box}
    return click | {"do": "add", "box": box}


def _outcome(project: Project, message: Message) -> list[str]:
    try:
        title = _apply(project, message)
    except HyrsError as error:
        return [f"Not saved. {error}"]
    return [f"Saved: {title}"] * message.get("announce", False)


def _apply(project: Project, message: Message) -> str:
    token = f"{message['sender']} {message.get('of', message['number'])}"
    if "fault" in message:
        raise HyrsError(message["fault"])
    if message["do"] == "undo":
        if (last := project.history.last) is None or last.token != token:
            raise HyrsError("That decision is no longer the project's last, so it was not undone.")
        project.history.undo()
        return last.title
    if message["do"] == "rule":
        return _rule(project, message, token)
    image, box, name = message["image"], message["box"], message.get("name", "")
    if message["do"] == "add":
        with project.edit(title := f"a drawn box as {_spoken(name)}", token) as edit:
            edit.add(image, box, name)
    elif message["do"] == "remove":
        with project.edit(title := f"deletion of a box in {image}", token) as edit:
            edit.remove(image, box)
    else:
        with project.edit(title := f"a corrected box as {_spoken(name)}", token) as edit:
            edit.move(image, box, message["to"], None if name == UNKNOWN else name)
    return title


def _rule(project: Project, message: Message, token: str) -> str:
    rows, name = message["rows"], message["name"]
    table = pd.DataFrame([row["box"] for row in rows], columns=CORNERS)
    table = table.assign(image=[r["image"] for r in rows], label=[r["label"] for r in rows])
    title = f"{len(rows)} as {_spoken(name or rows[0]['label'])}"
    with project.edit(title, token) as edit:
        edit.accept(table, name, message.get("missed", False))
        if message.get("to"):
            edit.move(rows[0]["image"], rows[0]["box"], message["to"])
    return title


def _spoken(name: str) -> str:
    return name if name == UNKNOWN else display_name(class_name(name))


@cache
def _text(file: str) -> str:
    return (WEB / file).read_text(encoding="utf-8")

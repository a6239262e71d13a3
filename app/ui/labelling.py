"""Name objects: the saved labels, a gallery to tick, and undo."""

import shutil
from dataclasses import replace

import numpy as np
import streamlit as st

from hyrs.analysis.groups import GROUP_SIZE, on_labels
from hyrs.data.labels.boxes import BACKGROUND, PLAIN, Labels
from hyrs.data.labels.dataset import Sample
from hyrs.errors import HyrsError
from hyrs.paths import atomic, home_dir
from hyrs.project.store import Action, LabelStore, class_name
from ui import gallery
from ui.text import plain
from ui.workspace import Workspace

NOT_AN_OBJECT = "not an object"


def saved(space: Workspace) -> dict[int, Labels]:
    """The labels of the run's images, by their index. An image that has moved is noted."""
    store = LabelStore()
    samples, found, moved = store.samples(), {}, {}
    for index, image in enumerate(space.run.images):
        if (known := samples.get(image.fingerprint)) and image.name in space.imagery.files:
            found[index] = known.labels
            if not known.path.exists():
                moved[image.fingerprint] = kept(space, index, known.labels)
    if moved:
        store.moved(moved)
    return found


def unlabelled(space: Workspace) -> np.ndarray:
    """The rows that have pixels to show, and lie on no label."""
    run = space.run
    at_hand = np.array([image.name in space.imagery.files for image in run.images])[run.image]
    return np.asarray(at_hand & ~on_labels(run, {i: x.boxes_xyxy for i, x in saved(space).items()}))


def sample_of(space: Workspace, index: int, labels: Labels) -> Sample:
    image, imagery = space.run.images[index], space.imagery
    source, size = imagery.source(image.name), (image.width, image.height)
    return Sample(
        source.path, labels, image.name, size, None, source.bands, source.window, imagery.scales
    )


def kept(space: Workspace, index: int, labels: Labels) -> Sample:
    """An upload is temporary, so it is copied to the data directory when it gets a label."""
    sample, imagery = sample_of(space, index, labels), space.imagery
    if imagery.scratch is None:
        return sample
    folder = home_dir() / "imagery"
    folder.mkdir(parents=True, exist_ok=True)
    copy = folder / f"{space.run.images[index].fingerprint}{sample.path.suffix}"
    for file in sample.path.parent.glob(f"{sample.path.stem}.*"):
        if not (target := copy.with_suffix(file.suffix)).exists():
            with atomic(target) as scratch:
                shutil.copyfile(file, scratch)
    return replace(sample, path=copy)


def save(space: Workspace, title: str, labels: dict[int, Labels], replaces: float = 0.5) -> None:
    samples = {space.run.images[i].fingerprint: kept(space, i, new) for i, new in labels.items()}
    done(LabelStore().add(title, samples, replaces))


def done(action: Action) -> None:
    st.session_state.setdefault("actions", []).append(action.id)
    st.toast(plain(f"Saved: {action.title}"))


def undo_button() -> None:
    """This tab's last action. After a restart, the last of any."""
    store, mine = LabelStore(), st.session_state.get("actions")
    last = next((a for a in store.actions() if mine is None or a.id in mine), None)
    st.button(
        "Undo",
        on_click=store.undo,
        args=(last,),
        disabled=last is None,
        help=plain(f"Take back: {last.title}") if last else None,
        icon=":material/undo:",
    )


def name_box(space: Workspace, key: str) -> str | None:
    used = {name for sample in LabelStore().samples().values() for name in sample.labels.names}
    names = [*sorted(used - {BACKGROUND} - set(space.run.classes)), *space.run.classes]
    if typed := st.session_state.get(key):
        names = list(dict.fromkeys([*names, typed]))
    return st.selectbox(
        "Class",
        names,
        None,
        key=key,
        placeholder="Type a class name",
        accept_new_options=True,
        label_visibility="collapsed",
        persist_state="session",
        width=210,
    )


def name_rows(
    space: Workspace, rows: np.ndarray, key: str, tools: gallery.Tools | None = None
) -> None:
    """Crops, all ticked, under the buttons that name the ticked ones."""
    run, state = space.run, st.session_state
    ticks = {int(row): f"{key} {id(space.detected)} {row}" for row in rows}
    ticked = np.array([row for row, tick in ticks.items() if state.get(tick, True)], int)

    def label_ticked(name: str | None) -> None:
        # Read again: a tick and the click may arrive in one rerun.
        now = np.array([row for row, tick in ticks.items() if state.get(tick, True)], int)
        try:
            name = class_name(name or state["class name"] or "")
            labels = {
                image: Labels.of(
                    (box, name, PLAIN) for box in run.boxes_xyxy[now[run.image[now] == image]]
                )
                for image in np.unique(run.image[now]).tolist()
            }
            save(space, f"{len(now)} as {display_name(name)}", labels)
        except HyrsError as error:
            st.toast(plain(error))

    def tick_all() -> None:
        state.update(dict.fromkeys(ticks.values(), len(ticked) == 0))

    with st.container(horizontal=True, vertical_alignment="center"):
        name = name_box(space, "class name")
        none = len(ticked) == 0
        st.button(
            f"Label {len(ticked)}",
            f"{key} label",
            on_click=label_ticked,
            args=(None,),
            type="primary",
            disabled=none or not name,
        )
        st.button("Not an object", on_click=label_ticked, args=(BACKGROUND,), disabled=none)
        st.button(
            "Tick all" if none else "Untick all", f"{key} all", on_click=tick_all, type="tertiary"
        )
        undo_button()
    gallery.show_ticked(space, dict(list(ticks.items())[:GROUP_SIZE]), tools)


def display_name(name: str) -> str:
    return NOT_AN_OBJECT if name == BACKGROUND else name

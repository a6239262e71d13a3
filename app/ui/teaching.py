"""The lessons on the Teach page."""

import datetime
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from hyrs.analysis.detections import Detections
from hyrs.config import read_config
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.figures import pictures
from hyrs.outcome import Outcome
from hyrs.paths import MODEL_CARD
from hyrs.project import Project
from hyrs.project.editing import display_name
from hyrs.project.lessons import CANCELLED, DONE, FAILED, Lesson
from hyrs.project.pictures import Pictures
from hyrs.project.results import Results
from ui import classes, crops, navigation, picker
from ui.text import counted, plain


def form(project: Project, labelled: Pictures, lessons: list[Lesson]) -> None:
    """After a lesson that did not finish, it has that lesson's settings."""
    names, state = list(classes.boxes_of(labelled)), st.session_state
    if not names or (lessons and lessons[0].running):
        return
    again = lessons[0] if lessons and lessons[0].state != DONE else None
    options = again.options if again else {}
    key = f"{project.id} {len(lessons)}"
    chosen = f"taught classes {key} {names}"

    def start() -> None:
        given = {name: state[f"{name} {key}"] for name in ("effort", "complete")}
        given = {name: value for name, value in given.items() if value}
        project.lessons.start(state[f"model name {key}"].strip(), state[chosen] or names, **given)

    st.markdown(f"##### Teach {plain(project.model)}")
    with st.form("lesson", border=False, enter_to_submit=False):
        st.multiselect(
            "Classes",
            names,
            [name for name in again.classes if name in names] if again else names,
            display_name,
            chosen,
            placeholder="All",
        )
        name = again.name if again else project.lessons.free_name()
        st.text_input("The new model's name", name, key=f"model name {key}")
        with st.expander("Options"):
            st.checkbox(
                "Every object of these classes is labelled",
                options.get("complete", False),
                f"complete {key}",
                "In the images that have any label. All else in them is learned as background.",
            )
            st.number_input(
                "Effort",
                0.01,
                100.0,
                options.get("effort"),
                key=f"effort {key}",
                placeholder="auto",
                help="Multiplies the time. Raise it for hundreds of labels.",
            )
        st.form_submit_button("Teach", type="primary", on_click=picker.attempt, args=(start,))
    st.caption("It takes about a minute, and leaves the old model as it is.")


def latest(project: Project, lessons: list[Lesson]) -> None:
    if not lessons:
        return
    lesson = lessons[0]
    if lesson.running:
        _follow(project, lesson)
        return
    if len(lessons) > 1:
        began = [datetime.datetime.fromtimestamp(each.started) for each in lessons]
        titles = {  # Numbered, since a name and a time may both repeat.
            f"{each.id}: {each.name}, {when:%Y-%m-%d %H:%M}": each
            for each, when in zip(lessons, began, strict=True)
        }
        key = f"lesson {project.id} {len(lessons)}"
        lesson = titles[st.selectbox("Lesson", titles, key=key, width=340)]
    if lesson.state == DONE:
        with st.container(border=True):
            _outcome(project, lesson)
    elif lesson.state == CANCELLED:
        st.info(f"The lesson for {plain(lesson.name)} was cancelled. No model was written.")
    elif lesson.state == FAILED:
        st.error(plain(f"The lesson for {lesson.name} failed. {lesson.notes[-1]}"))
    else:
        st.warning(
            f"The lesson for {plain(lesson.name)} was stopped before it ended, as when the "
            "computer restarts. No model was written. Its settings are kept below."
        )


@st.fragment(run_every=1)
def _follow(project: Project, started: Lesson) -> None:
    if (lesson := project.lessons.running()) is None:
        st.rerun()
    with st.container(border=True):
        st.progress(lesson.done, plain(f"{lesson.name}: {lesson.stage}"))
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Cancel", on_click=project.lessons.cancel, args=(started,))
            st.caption("It goes on if you use the other pages, or close the app.")


def _outcome(project: Project, lesson: Lesson) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        parent = plain(lesson.parent)
        st.markdown(
            f"**{plain(lesson.name)}** is ready. It was taught from {parent}.", width="stretch"
        )
        if project.model == lesson.name:
            navigation.link("review", "It is in use. **Review** what it finds")
        else:
            st.button(
                f"Use {plain(lesson.name)}",
                type="primary",
                on_click=picker.attempt,
                args=(lambda: project.configure(model=lesson.name),),
                disabled=not (lesson.folder / MODEL_CARD).exists(),
            )
    for note in lesson.notes:
        st.warning(plain(note))
    if (lesson.folder / MODEL_CARD).exists():
        for outcome in read_config(lesson.folder).training.get("outcomes", ()):
            st.caption(plain(Outcome(**outcome)))
    if lesson.result and lesson.result["images"]:
        _changes(project, lesson, lesson.result)


def _changes(project: Project, lesson: Lesson, result: dict[str, Any]) -> None:
    table = pd.DataFrame.from_dict(result["changes"], "index")
    new = result["new_classes"]
    old = table.drop([*new, UNKNOWN]).sum()
    before, after = table.loc[UNKNOWN, ["Before", "After"]].tolist()
    with st.container(horizontal=True):
        if new:
            st.metric("Found of the new classes", f"{table.loc[new, 'After'].sum():,}")
        st.metric("Old detections kept", f"{old['Before'] - old['Lost']:,} of {old['Before']:,}")
        st.metric("Unknowns", f"{after:,}", after - before, "off")
        if scores := result["old_map"]:
            st.metric("Old classes' mAP", f"{scores[1]:.1f}", f"{scores[1] - scores[0]:+.1f}")
    st.caption(
        f"On {counted(len(result['images']), 'image')} of the project, without your verdicts."
    )

    panel = st.expander("Before and after", True, key="compared", on_change="rerun")
    if not panel.open:
        return
    found = [_found(project, model, result["images"]) for model in (lesson.parent, lesson.name)]
    searched = set.intersection(*({image.name for image in side.images} for side in found))
    gains = found[1].table.loc[found[1].table["label"].isin(new), "image"].value_counts()
    titles = {
        f"{name} · {gains.get(name, 0)} new{' · taught' * (name in result['labelled'])}": name
        for name in sorted(searched, key=lambda name: (-gains.get(name, 0), name))
    }
    *sides, figures = panel.columns(3)
    chosen = figures.selectbox("Image", titles, label_visibility="collapsed")
    changed = table[table[["Gained", "Lost"]].any(axis=1) | table.index.isin(new)]
    figures.table(changed.rename(index=plain), border="horizontal")
    if (name := titles.get(chosen)) is None:  # Their runs have made way for later ones.
        return
    for column, title, side in zip(sides, ("Before", "After"), found, strict=True):
        side = replace(side, classes=found[1].classes)
        picture = pictures.picture_of(project.imagery.scene(name), side, name, 900, 3)
        column.image(crops.jpeg(picture), title, width="stretch")


def _found(project: Project, model: str, images: list[str]) -> Detections:
    parts = project.search(model).coverage().results.parts
    return Results(tuple(p for p in parts if p.name in images)).detections(project.thresholds)

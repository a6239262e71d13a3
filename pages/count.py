"""A count with its error: the user checks random cells in full."""

import time
from functools import partial

import streamlit as st

from hyrs.analysis.estimates import FEWEST_CELLS
from hyrs.analysis.formatting import to_csv
from hyrs.errors import HyrsError
from hyrs.project import report
from hyrs.project.survey import LEAST_SIDE, MOST_CLASSES, Count, Survey
from hyrs.project.verdicts import UNREVIEWED
from ui import editor, navigation, session, status
from ui.text import plain

HEADLINES = 3  # Classes whose totals stand beside the cell.
DOUBLE_CLICK = 0.5  # Seconds.

project, state, began = session.project(), st.session_state, time.monotonic()
navigation.heading("count", project)
if not status.require(project).finished:
    st.info("Counting waits until all the imagery has been searched.")
    st.stop()


def ask_to_draw(label: str, earlier: list[str]) -> None:
    layer, classes = project.detections(), project.classes()
    found = layer.table["label"].value_counts()
    mine = layer.table.loc[layer.table["status"] != UNREVIEWED, "label"].value_counts()
    likely = earlier or [n for n in mine.index if n in classes] or list(found.index)[:HEADLINES]
    with st.form(f"draw {project.id}", border=False, enter_to_submit=False):
        chosen = st.multiselect(
            "Classes to count",
            sorted(classes, key=lambda name: -found.get(name, 0)),
            [name for name in likely if name in classes][:MOST_CLASSES],
            max_selections=MOST_CLASSES,
            help="You will look for every one of these in each cell. To count unknowns, name them "
            "on Discover first.",
        )
        left, right = st.columns([3, 1])
        images = left.multiselect(
            "Images",
            [image.name for image in layer.images],
            placeholder="All",
            help="Ground that several images show is counted once, in the first of them. To count "
            "one year of two, choose its images.",
        )
        side = right.number_input(
            "Cell side in pixels", LEAST_SIDE, value=None, placeholder="Automatic"
        )
        if st.form_submit_button(label, type="primary"):
            bar = st.progress(0.0, "Finding the ground that has data")
            try:
                Survey.draw(project, chosen, images, side, progress=bar.progress)
            finally:
                bar.empty()
            st.rerun()


def is_confirmed(key: str) -> bool:
    """The second half of a double click must not confirm the next cell unseen. It comes either
    with the last cell's key, or just after this one was drawn."""
    if state.get("cell since", ("",))[0] != key:
        state["cell since"] = key, time.monotonic()
    clicked = st.button("That is right", key, type="primary", width="stretch", shortcut="Mod+Enter")
    return bool(clicked and began > state["cell since"][1] + DOUBLE_CLICK)


def show_cell(survey: Survey, counts: list[Count]) -> None:
    """The first cell that is not checked, unless the user has gone back."""
    checked, place = survey.checked(), f"cell {survey.plan.id}"
    due = min(checked + 1, len(survey))
    number = min(state.get(place, due), due)
    cell, classes = survey.cell(number), survey.classes()
    left, right = st.columns([3, 1.15])
    with left:
        editor.show(project, cell.image, "cell", cell.shape.bounds, classes, margin=survey.margin)
    with right:
        st.markdown(f"**Cell {number:,} of {len(survey):,}**{' · checked' * (number <= checked)}")
        st.caption(
            plain(f"Look for every {', '.join(classes)} in this part of {cell.image}. ")
            + "Reject what is wrong, and draw what is missing. An object counts if its centre is "
            "in the frame."
        )
        inside = survey.shown(cell)["label"].value_counts()
        words = ", ".join(f"{n:,} × {name}" for name, n in inside.items()) or "nothing to count"
        st.markdown(plain(f"It now holds {words}."))
        if is_confirmed(f"done {place} {number}"):
            survey.finish(cell)
            state.pop(place, None)
            st.rerun()
        with st.container(horizontal=True, gap="xsmall"):
            back, on = {place: number - 1}, {place: number + 1}
            st.button("Back", on_click=state.update, args=(back,), disabled=number == 1)
            if number < due:
                st.button("Forward", on_click=state.update, args=(on,))
        if checked == len(survey):
            st.success("Every cell is checked, so the counts are exact.")
        elif checked < (needed := min(FEWEST_CELLS, len(survey))):
            st.progress(checked / needed, f"{checked} of the {needed} cells that an interval needs")
        for count in [count for count in counts if count.total][:HEADLINES]:
            st.metric(plain(count.name), *report.headline(count), "off", delta_arrow="off")


def show_counts(survey: Survey, counts: list[Count]) -> None:
    st.dataframe(report.worded(counts), hide_index=True)
    st.caption(f"{report.extent(survey)} {report.shortfall(survey, counts)}")
    if survey.outdated():
        st.info(
            "The model or its thresholds have changed since the cells were drawn. The totals still "
            "hold, and you can go on checking. Precision and recall are those of the earlier "
            "detections: to measure the present ones, draw new cells."
        )
    if len(counts) < len(survey.plan.classes):
        st.caption(
            "Classes were merged or deleted after the draw. Those listed were fully checked."
        )
    with st.container(horizontal=True):
        make = partial(report.pdf, survey)
        st.download_button("Report as PDF", make, "count.pdf", on_click="ignore", type="primary")
        numbers = to_csv(report.numbers(counts))
        st.download_button("Figures as CSV", numbers, "count.csv", on_click="ignore")
    with st.expander("How it was made"):
        st.markdown("\n\n".join(map(plain, report.method(survey))))


if (current := Survey.of(project)) is None:
    st.markdown(
        f"Check {FEWEST_CELLS} or more random cells of the imagery, and get a corrected total for "
        "each class, with its 95% interval, and the precision and recall of your layer. Teach and "
        "review first: a better layer needs fewer cells."
    )
    ask_to_draw("Draw cells", [])
    st.stop()
try:
    if not (figures := current.counts()):
        raise HyrsError("The counted classes were deleted, or merged with others. Draw new cells.")
except HyrsError as error:
    st.warning(plain(error))
    ask_to_draw("Draw new cells", current.classes())
    st.stop()
show_cell(current, figures)
show_counts(current, figures)
with st.expander("Start again"):
    st.caption("New cells measure the layer as it is now. Your labels stay, and Undo comes back.")
    ask_to_draw("Draw new cells", current.classes())

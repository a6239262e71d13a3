"""The parts of the Teach page."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis.change import changes
from hyrs.analysis.groups import groups
from hyrs.analysis.metrics import describe
from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN, Labels
from hyrs.data.labels.dataset import Sample
from hyrs.data.labels.exchange import from_coco, to_coco
from hyrs.errors import HyrsError
from ui import gallery, labelling, lessons, navigation, sidebar, workspace
from ui.text import plain
from ui.workspace import Workspace

COMPARED = 6  # Images with labels, and as many without.


def form(samples: dict[str, Sample]) -> None:
    boxes = Counter(name for sample in samples.values() for name in sample.labels.names)
    images = Counter(name for sample in samples.values() for name in set(sample.labels.names))
    left, right = st.columns(2, gap="large")
    table = pd.DataFrame({"Boxes": boxes, "Images": images}).rename(index=labelling.display_name)
    left.table(table.rename(index=plain))
    left.caption(
        "Twenty boxes of a class, from five images, are a good start. Skipping some is fine."
    )
    with right:
        classes = st.multiselect(
            "Teach", list(boxes), list(boxes), format_func=labelling.display_name
        )
        name = st.text_input("The new model's name", lessons.free_name()).strip()
        if st.button(f"Teach {plain(sidebar.model())}", type="primary", disabled=not classes):
            try:
                st.session_state["lesson"] = lessons.start(sidebar.model(), name, classes)
            except HyrsError as error:
                st.error(plain(error))
            else:
                st.rerun()
        st.caption("It takes about a minute, and leaves the old model as it is.")


@st.fragment(run_every=0.5)
def progress(lesson: lessons.Lesson) -> None:
    if not lesson.running:
        st.rerun()
    st.progress(lesson.done, plain(f"{lesson.name}: {lesson.stage}"))
    st.button("Cancel", on_click=lesson.cancel)
    st.caption("You can use the other pages meanwhile.")


def exchange(space: Workspace, samples: dict[str, Sample]) -> None:
    with st.expander("Export and import labels"):
        export = partial(to_coco, samples)
        st.download_button(
            "Export as COCO", export, "labels.json", on_click="ignore", disabled=not samples
        )
        upload = st.file_uploader("Import COCO labels of the imagery that is open", "json")
        if upload and st.button("Import"):
            indices = {
                image.fingerprint: i
                for i, image in enumerate(space.run.images)
                if image.name in space.imagery.files
            }
            images = {
                key: labelling.sample_of(space, i, Labels.of([])) for key, i in indices.items()
            }
            found, unmatched = from_coco(upload.getvalue(), upload.name, images)
            count = sum(len(sample.labels) for sample in found.values())
            if count:
                labelling.save(
                    space, f"{count} imported", {indices[k]: s.labels for k, s in found.items()}
                )
            st.session_state["imported"] = f"Imported {count} labels." + (
                f" {len(unmatched)} of the file's images are not open, such as {unmatched[0]}."
                if unmatched
                else ""
            )
            st.rerun()
        if message := st.session_state.pop("imported", None):
            st.info(plain(message))


def outcome(lesson: lessons.Lesson, space: Workspace) -> None:
    """Both models on a few of the open images."""
    st.success(plain(f"{lesson.name} is ready. {' '.join(lesson.notes[:-1])}"))
    imagery, labelled = _few(lesson, space)
    before, after = (workspace.current(model, imagery) for model in (lesson.parent, lesson.name))
    table = changes((before.run, before.decision), (after.run, after.decision))
    new, old = list(after.run.new_classes), list(before.run.classes)
    with st.container(horizontal=True):
        st.metric("Found of the new classes", table.loc[new, "After"].sum())
        kept = table.loc[old, "Before"].sum() - table.loc[old, "Lost"].sum()
        st.metric("Old detections kept", f"{kept} of {table.loc[old, 'Before'].sum()}")
        st.metric(
            "Unknowns",
            table.loc[UNKNOWN, "After"],
            int(np.diff(table.loc[UNKNOWN, ["Before", "After"]])[0]),
            "off",
        )
        if after.run.labelled and not np.isnan(
            now := after.metrics.get("Previously known mAP", np.nan)
        ):
            st.metric(
                "Old classes' mAP", describe("mAP", now), f"{now - before.metrics['mAP']:+.1f}"
            )
        use = {"model": lesson.name}
        st.button(
            f"Use {plain(lesson.name)}",
            type="primary",
            on_click=st.session_state.update,
            args=(use,),
            disabled=sidebar.model() == lesson.name,
        )

    run, decision = after.run, after.decision
    gains = np.bincount(
        run.image[decision.known & (decision.label >= len(old))], minlength=len(run.images)
    )
    titles = {}
    for i in np.argsort(-gains, kind="stable").tolist():
        name = run.images[i].name
        titles[f"{name} · {gains[i]} new{' · has your labels' * (name in labelled)}"] = i
    index = titles[st.selectbox("Image", titles, width=420)]
    for column, title, side in zip(
        st.columns(2), ("Before", "After"), (before, after), strict=True
    ):
        with column:
            gallery.show_image(side, index)
            st.caption(f"**{title}**: {side.caption}")
    left, right = st.columns(2, gap="large")
    left.table(table[table.any(axis=1)].rename(index=plain))
    with right:
        st.markdown("**Worth a look next**")
        free = labelling.unlabelled(after)
        for rows in [r[free[r]] for r in groups(run, after.thresholds) if free[r].any()][:3]:
            gallery.show_strip(after, rows[:6], 6)
        navigation.link("discover", "Name more on **Discover**")


def _few(lesson: lessons.Lesson, space: Workspace) -> tuple[workspace.Imagery, set[str]]:
    """Chosen once, so that a later label or model does not start another detection."""
    key = lesson, space.imagery
    if st.session_state.get("compared", (None,))[0] != key:
        names = [image.name for image in space.run.images]
        labelled = [
            names[i] for i, x in labelling.saved(space).items() if set(x.names) - {BACKGROUND}
        ]
        others = [names[i] for i in gallery.viewable(space) if names[i] not in labelled]
        files = {
            name: space.imagery.files[name] for name in labelled[:COMPARED] + others[:COMPARED]
        }
        st.session_state["compared"] = (
            key,
            replace(space.imagery, files=files, stored_run=None),
            set(labelled),
        )
    _, imagery, names_with_labels = st.session_state["compared"]
    return imagery, names_with_labels

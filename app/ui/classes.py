"""A project's classes and labelled images, and its labels to and from files."""

from collections import Counter
from functools import partial

import pandas as pd
import streamlit as st

from hyrs.data.labels.boxes import BACKGROUND, UNKNOWN
from hyrs.data.labels.exchange import IMPORTS, export_labels
from hyrs.errors import HyrsError
from hyrs.project import Project
from hyrs.project.editing import class_name, display_name
from hyrs.project.exchange import import_upload
from hyrs.project.pictures import Pictures
from ui import labelling, navigation, picker
from ui.text import counted, plain


def boxes_of(labelled: Pictures) -> Counter[str]:
    """Of each class that can be taught."""
    names = (name for sample in labelled.samples.values() for name in sample.labels.names)
    return Counter(name for name in names if name != UNKNOWN)


def show(project: Project, labelled: Pictures) -> None:
    boxes = boxes_of(labelled)
    st.markdown("##### Your labels")
    if boxes:
        seen = Counter(name for s in labelled.samples.values() for name in set(s.labels.names))
        table = pd.DataFrame({"Boxes": boxes, "Images": {name: seen[name] for name in boxes}})
        st.table(table.rename(index=lambda name: plain(display_name(name))), border="horizontal")
        st.caption(
            "Twenty boxes of a class, from five images, are a good start. What you accept and "
            "reject on Review counts too."
        )
    else:
        st.info("There are no labels yet. Name some objects first, or import labels.")
        navigation.link("discover")
    with st.expander("Rename, merge or delete a class"), st.form("class", border=False):
        state, names = st.session_state, labelling.offered(project)
        with st.container(horizontal=True):
            st.selectbox("Class", names, key="old name")
            st.text_input("New name", key="new name", help="Another class's name merges the two.")

        def rename() -> None:
            old, new = state["old name"], class_name(state["new name"])
            verb, link = ("merge", "into") if new in names else ("renaming", "to")
            with project.edit(title := f"{verb} of {old} {link} {new}") as edit:
                edit.rename_class(old, new)
            state["notices"].append(f"Saved: {title}")

        def delete() -> None:
            with project.edit(title := f"deletion of {state['old name']}") as edit:
                edit.delete_class(state["old name"])
            state["notices"].append(f"Saved: {title}")

        with st.container(horizontal=True):
            for label, action in (("Rename", rename), ("Delete the class", delete)):
                st.form_submit_button(
                    label, on_click=picker.attempt, args=(action,), disabled=not names
                )
        st.caption("Both apply to your labels and to the model's detections, and can be undone.")


def images(project: Project, labelled: Pictures) -> None:
    if not labelled.samples:
        return
    lost, shown = labelled.lost(), {image.picture for image in project.imagery.images.values()}
    with st.expander(counted(len(labelled.samples), "labelled image").capitalize()):
        rows = [
            {
                "Image": sample.name,
                "Labels": len(sample.labels),
                "Classes": ", ".join(sorted(set(sample.labels.names) - {BACKGROUND})),
                "Where": "Moved or changed"
                if picture in lost
                else "In the project"
                if picture in shown
                else "Removed from the project",
            }
            for picture, sample in labelled.samples.items()
        ]
        st.dataframe(pd.DataFrame(rows), hide_index=True)
    if lost:
        st.warning(
            f"{counted(len(lost), 'labelled image')} moved or changed, such as "
            f"{plain(next(iter(lost.values())).name)}. The labels are kept, but cannot be taught "
            "until the images are found."
        )
        picker.find_moved(project)


def exchange(project: Project, labelled: Pictures) -> None:
    state, samples = st.session_state, labelled.by_key()

    def take() -> None:
        if (upload := state["labels file"]) is None:
            raise HyrsError("Choose a file of labels to import.")
        called = class_name(name) if (name := state["layer class"].strip()) else None
        with st.spinner("Importing. Points take a few seconds an image, to find their boxes."):
            said = import_upload(project, upload.getvalue(), upload.name, state["replaces"], called)
        state["imported"] = project.id, said

    with st.expander("Export and import labels"):
        with st.container(horizontal=True):
            for label, suffix in (("COCO", ".json"), ("GeoJSON", ".geojson")):
                st.download_button(
                    f"Export as {label}",
                    partial(lambda suffix: export_labels(samples, suffix)[0], suffix),
                    f"labels{suffix}",
                    on_click="ignore",
                    disabled=not (samples if suffix == ".json" else _placed(project, labelled)),
                )
        if 0 < (placed := _placed(project, labelled)) < len(samples):
            st.caption(f"GeoJSON holds only the georeferenced images: {placed} of {len(samples)}.")
        with st.form("import", border=False):
            st.file_uploader("Labels of the project's images", IMPORTS, key="labels file")
            st.text_input("The class, if it is a layer with no class field", key="layer class")
            st.checkbox("An imported label replaces one that it lies on", key="replaces")
            st.form_submit_button("Import", on_click=picker.attempt, args=(take,))
    owner, said = state.get("imported", (None, []))
    if owner == project.id:  # Outside the panel, so that it stays when the panel is closed.
        (st.warning if said[1:] else st.info)(plain(" ".join(said)))


def _placed(project: Project, labelled: Pictures) -> int:
    """How many labelled images are known to be georeferenced."""
    placed = {image.fingerprint for image in project.detections(False).images if image.georeference}
    return len(placed & labelled.by_key().keys())

"""Beside the map: the counts that are its legend, the box that was clicked, and the exports."""

from functools import partial
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis.detections import CORNERS, Detections
from hyrs.data.imagery.scales import describe_scales
from hyrs.export import PLACED, Exporter
from hyrs.figures import colours
from hyrs.project import Project
from hyrs.project.editing import NOT_AN_OBJECT
from hyrs.project.verdicts import UNREVIEWED
from ui import crops, editor, navigation, outlines
from ui.text import counted, plain

FORMATS = {
    "GeoJSON": ".geojson",
    "GeoPackage": ".gpkg",
    "CSV": ".csv",
    "Parquet": ".parquet",
    "COCO": ".json",
    "Pictures": ".zip",
}
CUES = {"model_score": "Score", "objectness": "Objectness", "radius": "Radius"}
STYLE = """<style>
.legend { max-height: 15rem; overflow-y: auto; font-size: 0.9rem }
.legend table { width: 100%; border-collapse: collapse }
.legend th { font-weight: 400; opacity: 0.65 }
.legend :is(td, th) { text-align: right; padding: 0 0 0 0.4rem; white-space: nowrap }
.legend :is(td, th):first-child { text-align: left; padding: 0; white-space: normal }
.legend td { overflow-wrap: anywhere }
.legend i {
  display: inline-block; width: 0.75em; height: 0.75em; margin-right: 0.4em;
  border-radius: 2px; outline: 1px solid #80808080;
}
</style>"""


def legend(found: Detections, mapped: Detections) -> str:
    """Each class's colour and counts, as HTML."""
    labels, is_part = found.table["label"], len(mapped.images) < len(found.images)
    columns = {
        **({"Here": mapped.table["label"]} if is_part else {}),
        "All": labels,
        "Checked": labels[found.table["status"] != UNREVIEWED],
    }
    counts = pd.DataFrame({title: names.value_counts() for title, names in columns.items()})
    rows = "".join(
        f"<tr><td><i style='background: {colours.box_colour(str(name), found.classes)}'></i>"
        f"{escape(str(name))}</td>{''.join(f'<td>{n:,.0f}</td>' for n in numbers)}</tr>"
        for name, numbers in counts.fillna(0).sort_values("All", ascending=False).iterrows()
    )
    head = "".join(f"<th>{title}</th>" for title in ("Class", *columns))
    table = f"<table><tr>{head}</tr>{rows}</table>" if rows else "No detection passes the filters."
    return f"{STYLE}<div class='legend'>{table}</div>"


def show_exports(project: Project, found: Detections, finished: bool) -> None:
    exporter = Exporter(found, project.imagery.scene, *project.imagery.ids())
    unplaced = sum(image.georeference is None for image in found.images)
    ready = outlines.is_ready(found)
    with st.popover("Export", icon=":material/download:", width="stretch"):
        st.caption("Of all images, with your verdicts and the filters that are set now.")
        for label, suffix in FORMATS.items():
            st.download_button(
                f"{label} · {counted(exporter.count(suffix), 'detection')}",
                partial(exporter.encode, suffix),
                f"detections{suffix}",
                on_click="ignore",
                width="stretch",
                disabled=not ready or (suffix in PLACED and unplaced == len(found.images)),
            )
        if unplaced:
            st.caption(
                "GeoJSON and GeoPackage leave out the images that have no georeferencing: "
                f"{unplaced:,} of {len(found.images):,}."
            )
        if not ready:
            st.caption("Wait for the outlines, or switch them off to export boxes.")
        if not finished:
            st.caption("The search is not finished, so a file holds only what is found so far.")


def show_box(project: Project, found: Detections, name: str, clicked: dict[str, Any]) -> bool:
    """False if the box is no longer there."""
    table, box = found.table[found.table["image"] == name], [clicked[c] for c in CORNERS]
    table = table[np.isclose(table[CORNERS].to_numpy(float), box).all(axis=1)][:1]
    if table.empty:
        return False
    row, image = table.iloc[0], next(image for image in found.images if image.name == name)
    picture = crops.picture(project, name, box, colours.box_colour(row["label"], found.classes))
    st.image(picture, plain(f"{row['label']}, {row['status']}"), 160)
    facts = [f"{title} **{row[cue]:.2f}**" for cue, title in CUES.items() if pd.notna(row.get(cue))]
    if measures := outlines.facts(row):
        facts = measures + facts
    elif pd.notna(row.get("height_m")):
        facts.insert(0, f"Size **{row['width_m']:.1f} × {row['height_m']:.1f} m**")
    where = f"In {name}, searched at scale {describe_scales(image.scales)}"
    st.caption(" · ".join([*facts, plain(where)]))
    with st.container(horizontal=True, gap="xsmall"):
        if row["status"] == UNREVIEWED and st.button("Accept", key=f"accept {name} {box}"):
            with project.edit(f"1 as {row['label']}") as edit:
                edit.accept(table)
            st.rerun()
        if st.button("Reject", key=f"reject {name} {box}"):
            with project.edit(f"1 as {NOT_AN_OBJECT}") as edit:
                edit.reject(table)
            st.rerun()
        if st.button("Edit"):
            editor.look_at(name, box)
            navigation.go("discover")
    return True

"""The ground of a project: which files are searched as one, its area, and the counts in that."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import shapely
import streamlit as st

from hyrs.analysis.counts import AREA_NAME, COVERED, SIZE, TOTAL
from hyrs.analysis.run import RunImage
from hyrs.data.area import Area
from hyrs.errors import HyrsError
from hyrs.export.counts import Counts
from hyrs.figures import shaded
from hyrs.project import Project
from hyrs.project.mosaics import header
from ui.text import counted, plain

JOINS = {
    "auto": "Those of one date and sensor",
    "folders": "Those in one folder",
    "all": "All",
    "none": "None: search each alone",
}
FORMATS = {"CSV": ".csv", "GeoPackage": ".gpkg", "Shaded map": ".png"}
DRAWN = "Drawn"
OUTSIDE = 200  # The most lone files outside the area that the map opens, to show them.


def show_summary(project: Project) -> None:
    """On Home, where an area can be given before the search has come far."""
    layout = project.imagery.layout
    for line in filter(None, [*layout.joined.describe()[:3], layout.joined.describe_apart()]):
        st.caption(plain(line))
    if layout.placed or project.imagery.area:
        show_menus(project)


def show_menus(project: Project) -> None:
    layout, area = project.imagery.layout, project.imagery.area
    with st.container(horizontal=True, gap="xsmall"):
        label = f"Area · {len(area):,}" if area else "Area"
        with (menu := st.popover(label, key=f"area {project.id}", on_change="rerun")):
            if menu.open:
                _area_menu(project, area)
        if layout.groups or layout.apart or project.imagery.join != "auto":
            joined = f"{len(layout.group_of):,} joined" if layout.groups else "apart"
            with st.popover(f"Files · {joined}", key=f"files {project.id}"):
                _join_menu(project)
    if problem := st.session_state.pop("area problem", None):
        st.warning(plain(problem))


def layers(project: Project, placed: Sequence[RunImage]) -> tuple[list[list[RunImage]], set[str]]:
    """Each mosaic's images, and each other image by itself. Those that have not been searched are
    included where their place is known, and are also named."""
    layout, images = project.imagery.layout, {image.name: image for image in placed}
    outside = list(layout.outside_of(project.imagery.area).keys() - layout.group_of.keys())
    present, unsearched = project.imagery.images, set()
    alone = (header(project.imagery.file(n)) for n in sorted(outside)[:OUTSIDE] if n in present)
    for piece in [*(p for group in layout.groups for p in group.pieces), *filter(None, alone)]:
        if piece.name not in images and piece.name in present and piece.path.exists():
            images[piece.name] = RunImage(piece.name, *piece.size, georeference=piece.georeference)
            unsearched.add(piece.name)
    found: dict[object, list[RunImage]] = {}
    for name, image in images.items():
        found.setdefault(layout.group_of.get(name, name), []).append(image)
    return list(found.values()), unsearched


def shades_key(counts: Counts) -> str:
    """What each shade means, as HTML."""
    steps = shaded.ranges(counts.table[TOTAL])
    entries = (f"<i style='background: {shade}'></i>{name}" for *_, name, shade in steps)
    spans = "&emsp;".join(f"<span style='white-space: nowrap'>{e}</span>" for e in entries)
    return f"<div class='legend'>{spans}</div>"


def take_drawing(project: Project, feature: dict[str, Any]) -> None:
    """The map reports its last drawing again at every move, so each is taken only once."""
    drawn = feature.get("properties", {}).get("drawn")
    if drawn is None or st.session_state.get("drawn area") == drawn:
        return
    st.session_state["drawn area"], area = drawn, project.imagery.area
    shapes, names = (list(area.shapes), area.names) if area else ([], ())
    try:
        new = shapely.geometry.shape(feature["geometry"])
        project.limit_to(Area.of([*shapes, new], [*names, f"{DRAWN} {len(names) + 1}"]))
    except HyrsError as error:
        st.session_state["area problem"] = str(error)
    st.rerun()


def show_counts(counts: Counts) -> None:
    st.markdown("##### Counts in each polygon")
    st.dataframe(
        counts.table,
        hide_index=True,
        column_config={
            AREA_NAME: "Polygon",
            SIZE: st.column_config.NumberColumn("km²", format="%.3f"),
            COVERED: st.column_config.NumberColumn("On the imagery", format="percent"),
            TOTAL: "Total",
        },
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        for label, suffix in FORMATS.items():
            make = partial(counts.encode, suffix)
            st.download_button(f"Counts: {label}", make, f"counts{suffix}", on_click="ignore")
        st.caption("Of the images on the map, with your verdicts and the present filters.")


def _area_menu(project: Project, area: Area | None) -> None:
    def load() -> None:
        file, state["area files"] = state[key], state.get("area files", 0) + 1
        try:
            if file:
                project.limit_to(loaded := Area.decode(file.getvalue(), file.name))
                if loaded.left_out:
                    features = counted(loaded.left_out, "feature")
                    state["area problem"] = f"Left out, since they are not polygons: {features}."
        except HyrsError as error:
            state["area problem"] = str(error)

    state = st.session_state
    key = f"area file {state.get('area files', 0)}"
    st.caption(
        "An area limits what is searched, reviewed, counted and exported. Draw polygons on the "
        "map, or load them. Labels outside it are kept."
    )
    label = "GeoJSON, GeoPackage or a zipped Shapefile" + ", in place of this area" * bool(area)
    st.file_uploader(label, ["geojson", "json", "gpkg", "zip"], key=key, on_change=load)
    if area:
        picked = f"polygons {project.id} {area.key}"
        some = len(area) > 1 and st.multiselect(
            "Polygons", area.names, key=picked, placeholder="All"
        )
        st.button(
            f"Remove {counted(len(some or area), 'polygon')}",
            on_click=project.limit_to,
            args=(area.without(some or area.names),),
        )


def _join_menu(project: Project) -> None:
    joined, key = project.imagery.layout.joined, f"join {project.id}"
    for line in filter(None, [*joined.describe(), joined.describe_apart()]):
        st.caption(plain(line))
    st.session_state[key] = project.imagery.join
    st.radio(
        "Of the files that abut or overlap, search as one",
        JOINS,
        format_func=JOINS.__getitem__,
        key=key,
        on_change=lambda: project.configure(join=st.session_state[key]),
    )

"""The map. It gets only what is in view, again after each move, from the app's own server."""

import importlib
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
import streamlit.components.v1 as components
from folium import FeatureGroup
from PIL import Image
from streamlit_folium import st_folium

from hyrs.analysis.table import sizes_in_metres
from hyrs.data.imagery.geo import box_rings
from hyrs.data.imagery.scene import Window
from hyrs.figures import colours, maps, pictures, viewport
from hyrs.figures.viewport import Bounds, Visible
from ui.imagery import Source, read
from ui.workspace import Workspace

CLICKABLE = 500  # The best boxes in view are shapes. The rest are painted into the imagery.
PICTURES = 36  # The most scenes whose imagery is drawn at once.
SPECK = 24  # A scene that spans fewer pixels on screen is only its footprint.


@dataclass(frozen=True)
class Scope:
    images: list[int]  # Georeferenced ones, or a single one that is not.
    start: Bounds
    rows: np.ndarray  # The detections to draw, best first.
    labels: bool
    basemap: bool


def show(space: Workspace, scope: Scope) -> dict[str, Any]:
    """Return the properties of the shape that was clicked last: a `row`, or an `image`."""
    run = space.run
    # Rows of another run mean other boxes.
    key = f"map {id(space.detected)} {scope.images[0]} {scope.start} {scope.basemap}"
    if st.session_state.get("map") != key:
        st.session_state.pop(key, None)
    st.session_state["map"] = key
    view = _view(st.session_state.get(key) or {}) or _framed(scope.start)
    number = {image.name: index for index, image in enumerate(run.images)}
    parts = viewport.visible([run.images[index] for index in scope.images], view)
    parts = [replace(part, image=number[part.image.name]) for part in parts]
    rows = _in_view(space, scope.rows, parts)

    group, on_earth = FeatureGroup(), bool(run.images[scope.images[0]].georeference)
    for part in [part for part in parts if part.span >= SPECK][:PICTURES][::-1]:
        rest = rows[CLICKABLE:][run.image[rows[CLICKABLE:]] == part.image]
        for overlay in _overlays(space, part, rest):
            overlay.layer().add_to(group)
    if len(scope.images) > 1:
        _add_footprints(group, space, parts)
    _add_boxes(group, space, parts, rows[:CLICKABLE], scope.labels)

    leaflet, jquery = _serve("leaflet"), _serve("jquery")
    scripts = [f"{leaflet}/leaflet.js", f"{jquery}/jquery.min.js"]
    state = st_folium(
        maps.base_map(scope.start, on_earth, scope.basemap, scripts, [f"{leaflet}/leaflet.css"]),
        key=key,
        height=560,
        use_container_width=True,
        returned_objects=["last_active_drawing", "bounds"],
        feature_group_to_add=group,
    )
    crowded = f" The best {CLICKABLE} can be clicked; zoom in for the rest." * (
        len(rows) > CLICKABLE
    )
    st.caption(f"{len(rows):,} of {len(scope.rows):,} detections are in or near the view.{crowded}")
    return dict((state.get("last_active_drawing") or {}).get("properties", {}))


def _view(state: dict[str, Any]) -> Bounds | None:
    corners = state.get("bounds") or {}
    values = [
        (corners.get(c) or {}).get(a) for c in ("_southWest", "_northEast") for a in ("lng", "lat")
    ]
    if None in values:
        return None
    west, south, east, north = map(float, values)  # type: ignore[arg-type]
    return (west, south, east, north) if west < east else None


def _framed(start: Bounds) -> Bounds:
    """About what the map shows of these bounds, before it has reported."""
    west, south, east, north = start
    margin = max(0, 1.7 * (north - south) - (east - west)) / 2
    return west - margin, south, east + margin, north


def _in_view(space: Workspace, rows: np.ndarray, parts: list[Visible]) -> np.ndarray:
    windows = np.zeros((len(space.run.images), 4))
    for part in parts:
        windows[part.image] = part.window
    boxes, window = space.run.boxes_xyxy[rows], windows[space.run.image[rows]]
    return np.asarray(
        rows[((boxes[:, :2] < window[:, 2:]) & (boxes[:, 2:] > window[:, :2])).all(1)]
    )


def _overlays(space: Workspace, part: Visible, painted: np.ndarray) -> list[maps.Overlay]:
    """A coarse picture of the whole scene, to show while panning, and a sharp one of the view."""
    image = space.run.images[part.image]
    source, whole = space.imagery.source(image.name), (0, 0, image.width, image.height)
    coarse = [] if part.window == whole else [_overlay(source, whole, max(whole) // 512 + 1)]
    if len(painted) == 0:
        return [*coarse, _overlay(source, part.window, part.reduction)]
    boxes = pictures.detection_boxes(space.run, space.decision, painted[::-1])
    picture = maps.painted(_picture(source, part.window, part.reduction), part.window, boxes)
    return [*coarse, maps.overlay(picture, read(source), part.window)]


def _add_footprints(group: FeatureGroup, space: Workspace, parts: list[Visible]) -> None:
    run = space.run
    counts = np.bincount(run.image[space.decision.unknown], minlength=len(run.images))
    for small in (False, True):
        if mine := [part for part in parts if (part.span < 8 * SPECK) == small]:
            images = [part.image for part in mine]
            rings = viewport.footprints(run.images)[images]
            centres = rings[:, :4].mean(axis=1, keepdims=True)
            growth = np.array([max(1, SPECK / 2 / max(part.span, 1e-9)) for part in mine])
            table = pd.DataFrame(
                {
                    "image": images,
                    "text": [f"{run.images[i].name}: {counts[i]} unknown" for i in images],
                    "colour": [maps.count_colour(counts[i], counts.max()) for i in images],
                }
            )
            grown = centres + (rings - centres) * growth[:, None, None]
            maps.shapes(grown, table.assign(tint=table["colour"]), fill=0.45 * small).add_to(group)


def _add_boxes(
    group: FeatureGroup, space: Workspace, parts: list[Visible], rows: np.ndarray, labels: bool
) -> None:
    run, rings, records = space.run, [], list[tuple[int | None, str, str, str]]()
    for part in (part for part in parts if part.span >= SPECK):
        image, mine = run.images[part.image], rows[run.image[rows] == part.image]
        if labels and (truth := space.imagery.labels.get(image.name)):
            truth = truth.where(np.arange(len(truth)) < 4 * CLICKABLE)
            rings.append(box_rings(truth.boxes_xyxy, image.georeference))
            records += [(None, name, colours.LABELLED, "transparent") for name in truth.names]
        rings.append(box_rings(run.boxes_xyxy[mine], image.georeference))
        boxes = pictures.detection_boxes(run, space.decision, mine)
        for row, box, (wide, tall) in zip(mine, boxes, sizes_in_metres(run, mine), strict=True):
            size = f", {wide:.1f} × {tall:.1f} m" * bool(image.georeference)
            records.append((int(row), f"{box.name} {box.detail}{size}", box.colour, box.colour))
    if records:
        table = pd.DataFrame(records, columns=["row", "text", "colour", "tint"], dtype=object)
        maps.shapes(np.concatenate(rings), table).add_to(group)


def _serve(package: str) -> str:
    """Streamlit serves the folder of any component. The URL is relative to the map's own."""
    folder = importlib.import_module(f"xstatic.pkg.{package}").BASE_DIR
    return f"../{components.declare_component(package, path=folder).name}"


@lru_cache(6)
def _picture(source: Source, window: Window, reduction: int) -> Image.Image:
    return maps.window_picture(read(source), window, reduction)


@lru_cache(4 * PICTURES)
def _overlay(source: Source, window: Window, reduction: int) -> maps.Overlay:
    return maps.overlay(_picture(source, window, reduction), read(source), window)

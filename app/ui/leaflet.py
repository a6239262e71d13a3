"""The map. It gets only what is in view, again after each move, from the app's own server."""

import importlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import shapely
import streamlit as st
import streamlit.components.v1 as components
from folium import FeatureGroup
from PIL import Image
from shapely.affinity import translate
from streamlit_folium import st_folium

from hyrs.analysis.counts import TOTAL
from hyrs.analysis.detections import CORNERS, Detections
from hyrs.data.area import Area
from hyrs.data.imagery.geo import box_rings
from hyrs.data.imagery.pieces import common, grown
from hyrs.data.imagery.scene import Window
from hyrs.figures import colours, maps, pictures, shaded, viewport
from hyrs.figures.viewport import Bounds, Visible
from hyrs.project import Project
from hyrs.project.imagery import File, read
from hyrs.project.verdicts import UNREVIEWED
from ui import ground

CLICKABLE = 500  # The best boxes in view are shapes. The rest are painted into the imagery.
LABELS = 2000  # The most of a data set's labels that are drawn at once.
PICTURES = 200  # The most images whose pixels are drawn at once.
SPECK = 24  # An image that spans fewer pixels on screen is only its footprint.
THUMBNAIL = 256
POLYGONS = 2000  # The most of an area's that are drawn at once.
AREA = "#FFFFFF"
DRAW = Path(__file__).parents[1] / "web" / "draw.js"
FRAME = (
    "<style>.st-key-leaflet iframe { height: max(420px, 100vh - 15.5rem); display: block }</style>"
)


@dataclass(frozen=True)
class Scope:
    project: Project
    found: Detections  # What to draw. Its images are georeferenced, or a single one that is not.
    start: Bounds
    subject: str  # The map goes back to `start` when this changes.
    unsearched: Collection[str] = ()  # Images that are shown only so that an area can be drawn.
    counts: pd.DataFrame | None = None  # In each polygon of the project's area.

    @cached_property
    def rows(self) -> dict[str, np.ndarray]:
        """Each image's positions in the table."""
        groups = self.found.table.groupby("image").indices
        return {image.name: groups.get(image.name, np.zeros(0, int)) for image in self.found.images}

    @cached_property
    def boxes_xyxy(self) -> np.ndarray:
        return np.asarray(self.found.table[CORNERS], float)

    @cached_property
    def shades(self) -> np.ndarray:
        """Each row's colour."""
        codes, names = pd.factorize(self.found.table["label"])
        order = pictures.palette_order(self.found)
        return np.asarray(np.array([colours.box_colour(n, order) for n in names], object)[codes])


def show(scope: Scope, basemap: bool, labels: bool) -> tuple[dict[str, Any], str]:
    """Return what was clicked last, and in words what the map leaves out.

    A click gives an `image`, and for a box its corners.
    """
    on_earth, (key, start) = bool(scope.found.images[0].georeference), _opening(scope, basemap)
    view, screen = _view(st.session_state.get(key), on_earth) or (_framed(start), viewport.SCREEN)
    parts = viewport.visible(scope.found.images, view, screen)
    drawn = [part for part in parts if part.span >= SPECK][:PICTURES]
    rows = [_within(scope.rows[part.image.name], scope.boxes_xyxy, part.window) for part in drawn]
    ranked = np.sort(np.concatenate([np.zeros(0, int), *rows]))
    first_painted = ranked[CLICKABLE] if len(ranked) > CLICKABLE else np.inf

    group = FeatureGroup()
    for part, mine in zip(drawn, rows, strict=True):
        for overlay in _overlays(scope, part, mine[mine >= first_painted][::-1]):
            overlay.layer().add_to(group)
    if len(scope.found.images) > 1 and parts:
        _add_footprints(group, scope, parts, len(drawn))
    if on_earth and (area := scope.project.imagery.area):
        _add_area(group, area, scope.counts, view)
    unlabelled = labels and _add_labels(group, scope.project, drawn)
    _add_boxes(group, scope, ranked[:CLICKABLE])

    leaflet, jquery = _serve("leaflet"), _serve("jquery")
    scripts = [f"{leaflet}/leaflet.js", f"{jquery}/jquery.min.js"]
    base = maps.base_map(start, on_earth, basemap, scripts, [f"{leaflet}/leaflet.css"])
    st.html(FRAME)
    with st.container(key="leaflet"):
        state = st_folium(
            maps.scripted(base, DRAW.read_text(encoding="utf-8")) if on_earth else base,
            key=key,
            use_container_width=True,
            returned_objects=["last_active_drawing", "bounds", "zoom"],
            feature_group_to_add=group,
        )
    left_out = {
        f"{len(parts) - len(drawn):,} of the images in view are only outlined": parts != drawn,
        f"only the best {CLICKABLE} boxes can be clicked": len(ranked) > CLICKABLE,
        f"only {LABELS:,} labels are drawn": unlabelled,
    }
    notes = ", and ".join(note for note, applies in left_out.items() if applies)
    feature = state.get("last_active_drawing") or {}
    ground.take_drawing(scope.project, feature)
    clicked = dict(feature.get("properties", {}))
    clicked["image"] = unquote(clicked.get("image", ""))
    return clicked, notes and f"Zoom in for more: {notes}."


def _opening(scope: Scope, basemap: bool) -> tuple[str, Bounds]:
    """The map's key, and where it opens.

    Another basemap, or a return from another page, takes a new map. It opens where the last was.
    """
    state = st.session_state
    number, subject, occasion, start = state.get("map", (0, None, None, None))
    if (subject, occasion) != (scope.subject, (basemap, state["visit"])):
        view = _view(state.pop(f"map {number}", None), False)
        number, start = number + 1, view[0] if view and subject == scope.subject else scope.start
        state["map"] = number, scope.subject, (basemap, state["visit"]), start
    return f"map {number}", start


def _view(state: dict[str, Any] | None, on_earth: bool) -> tuple[Bounds, float] | None:
    """What the map shows, and its width in pixels."""
    corners, zoom = (state or {}).get("bounds") or {}, (state or {}).get("zoom")
    values = [
        (corners.get(c) or {}).get(a) for c in ("_southWest", "_northEast") for a in ("lng", "lat")
    ]
    if None in values or zoom is None:
        return None
    west, south, east, north = map(float, values)  # type: ignore[arg-type]
    width = (east - west) * 2**zoom * (256 / 360 if on_earth else 1)
    return ((west, south, east, north), width) if west < east else None


def _framed(start: Bounds) -> Bounds:
    """About what the map shows of these bounds, before it has reported."""
    west, south, east, north = start
    margin = max(0, 1.7 * (north - south) - (east - west)) / 2
    return west - margin, south, east + margin, north


def _within(rows: np.ndarray, boxes_xyxy: np.ndarray, window: Window) -> np.ndarray:
    boxes = boxes_xyxy[rows]
    return np.asarray(rows[((boxes[:, :2] < window[2:]) & (boxes[:, 2:] > window[:2])).all(axis=1)])


def _overlays(scope: Scope, part: Visible, painted: np.ndarray) -> list[maps.Overlay]:
    """A coarse picture of the whole image, to show while panning, and a sharp one of the view."""
    file = scope.project.imagery.file(part.image.name)
    if file.stamp != scope.project.imagery.image(file.name).stamp:
        st.rerun()  # It has changed or gone since the page was drawn, which the page will say.
    whole = (0, 0, part.image.width, part.image.height)
    coarse = [] if part.window == whole else [_large(file, whole, max(whole) // 512 + 1)]
    is_small = max(whole) <= THUMBNAIL * part.reduction and len(painted) < CLICKABLE
    boxes = scope.boxes_xyxy[painted].tobytes(), tuple(scope.shades[painted])
    return [*coarse, (_small if is_small else _large)(file, part.window, part.reduction, *boxes)]


def _add_footprints(
    group: FeatureGroup, scope: Scope, parts: Sequence[Visible], drawn: int
) -> None:
    """The first `drawn` have their pixels on the map."""
    images, spans = [part.image for part in parts], np.array([part.span for part in parts])
    counts = np.array([len(scope.rows[image.name]) for image in images])
    most = max(map(len, scope.rows.values()))
    table = pd.DataFrame(
        {
            "image": [image.name for image in images],
            "text": [f"{image.name}: {n:,}" for image, n in zip(images, counts, strict=True)],
            "colour": [maps.count_colour(count, most) for count in counts],
            "fill": np.where(np.arange(len(parts)) < drawn, 0.01 * (spans < 8 * SPECK), 0.45),
        }
    )
    idle = table["image"].isin(list(scope.unsearched))
    table.loc[idle, "text"], table.loc[idle, "colour"] = (
        table["image"] + ": not searched",
        colours.NEUTRAL,
    )
    rings = viewport.footprints(images)
    centres = rings[:, :4].mean(axis=1, keepdims=True)
    enlarged = centres + (rings - centres) * (SPECK / 2 / spans.clip(1e-9)).clip(1)[:, None, None]
    order = np.argsort(counts, kind="stable")
    maps.shapes(enlarged[order], table.iloc[order], line=1).add_to(group)


def _add_area(group: FeatureGroup, area: Area, counts: pd.DataFrame | None, view: Bounds) -> None:
    """Simplified to what the screen can show, and shaded if there are counts."""
    turns = 360 * ((view[0] - shapely.bounds(area.shapes)[:, 0]) / 360).round()
    shapes = np.array([translate(*moved) for moved in zip(area.shapes, turns, strict=True)])
    rows = np.flatnonzero(shapely.intersects(shapes, shapely.box(*view)))
    rows = rows[np.argsort(-shapely.area(shapes[rows]))][:POLYGONS]
    table = pd.DataFrame({"text": area.names, "colour": AREA, "fill": 0.0})
    if counts is not None:
        text = table["text"] + counts[TOTAL].map(": {:,}".format)
        table = table.assign(text=text, colour=shaded.shades(counts[TOTAL]), fill=0.45)
    if len(rows):
        simple = shapely.simplify(shapes[rows], (view[2] - view[0]) / (2 * viewport.SCREEN))
        maps.shapes(simple, table.iloc[rows]).add_to(group)


def _add_labels(group: FeatureGroup, project: Project, parts: Sequence[Visible]) -> bool:
    """Outlines under the detections, so that they take no click from one. True if some are cut."""
    rings, names = [], list[str]()
    for part in parts:
        if truth := project.imagery.truth(part.image.name):
            rows = _within(np.arange(len(truth)), truth.boxes_xyxy, part.window)
            rings.append(box_rings(truth.boxes_xyxy[rows], part.image.georeference))
            names += [f"Label: {truth.names[row]}" for row in rows]
    if names:
        table = pd.DataFrame({"text": names[:LABELS], "colour": colours.LABELLED, "fill": 0})
        maps.shapes(np.concatenate(rings)[:LABELS], table).add_to(group)
    return len(names) > LABELS


def _add_boxes(group: FeatureGroup, scope: Scope, rows: np.ndarray) -> None:
    if len(rows) == 0:
        return
    # Large boxes go underneath, so that a small one inside stays clickable.
    sides = scope.boxes_xyxy[rows, 2:] - scope.boxes_xyxy[rows, :2]
    rows = rows[np.argsort(-sides.prod(axis=1), kind="stable")]
    table = scope.found.table.iloc[rows]
    polygons, places = (
        pictures.shapes_of(table),
        {i.name: i.georeference for i in scope.found.images},
    )
    for name, mine in table.groupby("image").indices.items():
        place = places[str(name)]
        polygons[mine] = shapely.transform(
            polygons[mine], place.to_world if place else lambda xy: xy * (1, -1)
        )
    score = table["score"].map(" {:.2f}".format).where(table["status"] == UNREVIEWED, "")
    shapes = table[["image", *CORNERS]].assign(
        text=table["label"] + score + ", " + table["status"] + "\nin " + table["image"],
        colour=scope.shades[rows],
        fill=np.where(table["status"] == UNREVIEWED, 0.05, 0.4),
    )
    maps.shapes(polygons, shapes).add_to(group)


def _serve(package: str) -> str:
    """Streamlit serves the folder of any component. The URL is relative to the map's own."""
    folder = importlib.import_module(f"xstatic.pkg.{package}").BASE_DIR
    return f"../{components.declare_component(package, path=folder).name}"


@lru_cache(4)
def _picture(file: File, window: Window, reduction: int) -> Image.Image:
    return pictures.window_picture(read(file), window, reduction)


def _overlay(
    file: File, window: Window, reduction: int, boxes: bytes = b"", shades: tuple[str, ...] = ()
) -> maps.Overlay:
    boxes_xyxy = np.frombuffer(boxes).reshape(-1, 4)
    if file.group:  # The pictures of neighbours overlap a little, or a crack would show.
        window = common(grown(window, 2 * reduction), read(file).bounds) or window
    picture = maps.painted(_picture(file, window, reduction), window, boxes_xyxy, shades)
    return maps.overlay(picture, read(file), window)


# A view holds many small pictures or a few large ones, so neither cache passes about 100 MB.
_small, _large = lru_cache(8 * PICTURES)(_overlay), lru_cache(64)(_overlay)

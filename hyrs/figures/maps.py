"""The parts of a folium map: at true positions for georeferenced scenes, else in pixel space."""

from dataclasses import dataclass
from html import escape

import folium
import numpy as np
import pandas as pd
from PIL import Image, ImageColor, ImageDraw

from hyrs.data.imagery.geo import feature_collection, to_web_mercator
from hyrs.data.imagery.scene import Scene, Window
from hyrs.figures import colours
from hyrs.figures.canvas import data_url
from hyrs.figures.pictures import Box
from hyrs.figures.viewport import Bounds

MAX_PICTURE = 3072  # Pixels a side.
NO_UNKNOWNS = "#4C9BD6"
BACKDROP = "<style>div.leaflet-container { background: #80808022 }</style>"  # For either theme.


@dataclass(frozen=True)
class Overlay:
    url: str
    bounds: list[list[float]]

    def layer(self) -> folium.raster_layers.ImageOverlay:
        return folium.raster_layers.ImageOverlay(self.url, self.bounds, pane="tilePane", zindex=9)


def base_map(
    start: Bounds, on_earth: bool, basemap: bool, scripts: list[str], styles: list[str]
) -> folium.Map:
    """`scripts` and `styles` are local URLs of Leaflet and jQuery; folium's own are on CDNs."""
    map_ = folium.Map(
        crs="EPSG3857" if on_earth else "Simple",
        tiles=None,
        control_scale=on_earth,
        zoomSnap=0.25,
        minZoom=0 if on_earth else -10,
        maxZoom=24 if on_earth else 5,
    )
    map_.default_js = [(url, url) for url in scripts]
    map_.default_css = [(url, url) for url in styles]
    map_.get_root().header.add_child(folium.Element(BACKDROP))  # type: ignore[attr-defined]
    if basemap and on_earth:
        folium.TileLayer("OpenStreetMap", max_zoom=24, max_native_zoom=19).add_to(map_)
    west, south, east, north = start
    map_.fit_bounds([[south, west], [north, east]], padding=(8, 8))
    return map_


def window_picture(scene: Scene, window: Window, reduction: int) -> Image.Image:
    """With empty pixels transparent."""
    span = np.subtract(window[2:], window[:2])
    width, height = np.ceil(span / max(reduction, span.max() / MAX_PICTURE)).astype(int).tolist()
    patch = scene.read(window, (width, height))
    picture = Image.fromarray(patch.pixels).convert("RGBA")
    if patch.valid is not None:
        picture.putalpha(Image.fromarray(patch.valid))
    return picture


def painted(picture: Image.Image, window: Window, boxes: list[Box]) -> Image.Image:
    """A browser slows down with thousands of shapes, but not with a picture of them."""
    picture = picture.copy()
    draw, zoom = ImageDraw.Draw(picture), picture.width / (window[2] - window[0])
    corners = (np.array([box.xyxy for box in boxes]) - window[:2] * 2) * zoom
    for xyxy, box in zip(corners.tolist(), boxes, strict=True):
        draw.rectangle(xyxy, outline=box.colour, width=2)
    return picture


def overlay(picture: Image.Image, scene: Scene, window: Window) -> Overlay:
    (x1, y1, x2, y2), pixels = window, np.asarray(picture)
    bounds = [[-float(y2), float(x1)], [-float(y1), float(x2)]]
    if scene.georeference:
        place, size = scene.georeference.moved(x1, y1), (x2 - x1, y2 - y1)
        pixels, bounds = to_web_mercator(pixels, place, size)
    return Overlay(data_url(pixels), bounds)


def shapes(rings: np.ndarray, table: pd.DataFrame, fill: float = 0.15) -> folium.GeoJson:
    """`table` has each shape's `colour`, `tint` and tooltip `text`. A click reports its row."""
    # Large shapes go underneath, so that a small one inside stays clickable.
    order = np.argsort(-np.ptp(rings, axis=1).prod(axis=1), kind="stable")
    table = table.iloc[order].assign(text=lambda t: t["text"].map(_inert))
    return folium.GeoJson(
        feature_collection(table, rings[order]),
        tooltip=folium.GeoJsonTooltip(["text"], labels=False),
        style=folium.JsCode("({properties: p}) => ({color: p.colour, fillColor: p.tint})"),
        weight=2,
        fillOpacity=fill,
        fill=bool(fill),
    )


def count_colour(count: int, most: int) -> str:
    """From blue for none to the unknowns' magenta for the most."""
    ends = np.array([ImageColor.getrgb(colour) for colour in (NO_UNKNOWNS, colours.NOVEL)])
    mixed = ends[0] + (ends[1] - ends[0]) * np.log1p(count) / np.log1p(max(most, 1))
    return "#" + bytes(mixed.round().astype(np.uint8)).hex()


def _inert(text: str) -> str:
    """Leaflet takes a tooltip for HTML, and folium renders its output again as a template."""
    return escape(text).replace("{", "&#123;")

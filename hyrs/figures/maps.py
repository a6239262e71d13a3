"""The parts of a folium map: at true positions for georeferenced scenes, else in pixel space."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

import folium
import numpy as np
import pandas as pd
from jinja2 import Template
from PIL import Image, ImageColor, ImageDraw

from hyrs.data.imagery.geo import feature_collection, to_web_mercator
from hyrs.data.imagery.scene import Scene, Window
from hyrs.errors import HyrsError
from hyrs.figures.pictures import data_url
from hyrs.figures.viewport import Bounds

NOTHING, MOST = "#4C7BD6", "#FFD84D"
SCRIPT = """{% macro script(this, kwargs) %}
;{{ this.code }}({{ this._parent.get_name() }});
{% endmacro %}"""
TILES = "HYRS_TILES"  # The variable that names another tile server.
# The map takes the height of its frame, on a grey that suits either theme. Its links would
# replace it, so they open a new tab.
STYLE = """<base target="_blank"><style>
body { margin: 0; overflow: hidden }
div.leaflet-container { background: #80808022; height: 100vh !important; border-radius: 8px }
div.leaflet-container { font-size: 12px !important }
.leaflet-tooltip div { white-space: pre-line; width: max-content; max-width: 300px }
path.leaflet-interactive:focus { outline: none }
</style>"""
LOOK = "({properties: p}) => ({color: p.colour, fill: p.fill > 0, fillOpacity: p.fill})"
TOOLTIP = """({properties: p}, shape) => shape.bindTooltip(
    () => Object.assign(document.createElement("div"), {textContent: decodeURIComponent(p.text)}),
    {sticky: true})"""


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
        zoomSnap=0.05,
        minZoom=0 if on_earth else -10,
        maxZoom=24 if on_earth else 5,
    )
    map_.default_js = [(url, url) for url in scripts]
    map_.default_css = [(url, url) for url in styles]
    map_.get_root().header.add_child(folium.Element(STYLE))  # type: ignore[attr-defined]
    if basemap and on_earth:
        tiles, credit = os.environ.get(TILES) or "OpenStreetMap", own_tile_server()
        folium.TileLayer(tiles, max_zoom=24, max_native_zoom=19, attr=credit).add_to(map_)
    west, south, east, north = start
    map_.fit_bounds([[south, west], [north, east]])
    return map_


def own_tile_server() -> str | None:
    """The host that takes OpenStreetMap's place, if the user has named one."""
    if not (address := os.environ.get(TILES)):
        return None
    if not (match := re.fullmatch(r"https?://(?:[^/@]*@)?([\w.:{}\[\]-]+)/.*\{z\}.*", address)):
        raise HyrsError(f"{TILES} must look like https://host/{{z}}/{{x}}/{{y}}.png.")
    return match[1]


def painted(
    picture: Image.Image, window: Window, boxes_xyxy: np.ndarray, shades: Sequence[str]
) -> Image.Image:
    """A browser slows down with thousands of shapes, but not with a picture of them."""
    picture = picture.copy()
    draw, zoom = ImageDraw.Draw(picture), picture.width / (window[2] - window[0])
    for xyxy, colour in zip(((boxes_xyxy - window[:2] * 2) * zoom).tolist(), shades, strict=True):
        draw.rectangle(xyxy, outline=colour, width=1 + (xyxy[2] - xyxy[0] > 8))
    return picture


def overlay(picture: Image.Image, scene: Scene, window: Window) -> Overlay:
    (x1, y1, x2, y2), pixels = window, np.asarray(picture)
    bounds = [[-float(y2), float(x1)], [-float(y1), float(x2)]]
    if scene.georeference:
        place, size = scene.georeference.moved(x1, y1), (x2 - x1, y2 - y1)
        pixels, bounds = to_web_mercator(pixels, place, size)
    return Overlay(data_url(pixels), bounds)


def scripted(map_: folium.Map, function: str) -> folium.Map:
    """Call a JavaScript function with Leaflet's map, once that is made."""
    element = folium.MacroElement()
    vars(element).update(_template=Template(SCRIPT), code=function.strip())
    element.add_to(map_)
    return map_


def shapes(polygons: np.ndarray, table: pd.DataFrame, line: int = 2) -> folium.GeoJson:
    """The last row is on top. A click reports its row.

    `table` has each shape's `colour`, the opacity of its `fill`, and its tooltip's `text`. A shape
    with no fill takes clicks on its outline alone.
    """
    # folium renders its output again as a template, so users' text travels percent-encoded.
    texts = {name: table[name].map(quote) for name in ("text", "image") if name in table}
    return folium.GeoJson(
        feature_collection(table.assign(**texts), polygons),
        on_each_feature=folium.JsCode(TOOLTIP),
        style=folium.JsCode(LOOK),
        weight=line,
    )


def count_colour(count: int, most: int) -> str:
    """From blue for none to yellow for the most."""
    ends = np.array([ImageColor.getrgb(colour) for colour in (NOTHING, MOST)])
    mixed = ends[0] + (ends[1] - ends[0]) * np.log1p(count) / np.log1p(max(most, 1))
    return "#" + bytes(mixed.round().astype(np.uint8)).hex()

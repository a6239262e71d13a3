"""A folium map of one scene: at its true position if it has one, else in pixel space."""

import base64
import io
from dataclasses import dataclass
from html import escape

import folium
import numpy as np
import pandas as pd
from PIL import Image

from hyrs.data.geo import features, to_web_mercator
from hyrs.data.scene import Scene

OVERLAY_SIDE = 4096


@dataclass(frozen=True)
class Overlay:
    url: str
    bounds: list[list[float]]
    on_earth: bool


def overlay(scene: Scene) -> Overlay:
    picture = Image.fromarray(scene.pixels).convert("RGBA")
    size = picture.size
    if scene.valid is not None:
        picture.putalpha(Image.fromarray(scene.valid))
    picture.thumbnail((OVERLAY_SIDE, OVERLAY_SIDE))
    bounds = [[-float(size[1]), 0.0], [0.0, float(size[0])]]
    if scene.georeference:
        warped, bounds = to_web_mercator(np.asarray(picture), scene.georeference, size)
        picture = Image.fromarray(warped)
    encoded = io.BytesIO()
    picture.save(encoded, "WEBP", quality=90, method=0)
    url = f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    return Overlay(url, bounds, scene.georeference is not None)


def scene_map(picture: Overlay, basemap: bool, scripts: list[str], styles: list[str]) -> folium.Map:
    """`scripts` and `styles` are local URLs of Leaflet and jQuery; folium's own are on CDNs."""
    map_ = folium.Map(
        crs="EPSG3857" if picture.on_earth else "Simple",
        tiles=None,
        control_scale=picture.on_earth,
        zoomSnap=0.25,
        minZoom=0 if picture.on_earth else -6,
        maxZoom=24 if picture.on_earth else 5,
    )
    map_.default_js = [(url, url) for url in scripts]
    map_.default_css = [(url, url) for url in styles]
    if basemap and picture.on_earth:
        folium.TileLayer("OpenStreetMap", max_zoom=24, max_native_zoom=19, control=False).add_to(
            map_
        )
    folium.raster_layers.ImageOverlay(picture.url, picture.bounds, control=False).add_to(map_)
    map_.fit_bounds(picture.bounds)
    return map_


def box_layer(name: str, colour: str, boxes: pd.DataFrame, scene: Scene) -> folium.FeatureGroup:
    """`boxes` has x1, y1, x2, y2, `text` for the tooltip, and `row` for a click to report."""
    layer = folium.FeatureGroup(f'<span style="color:{colour}">■</span> {name}')
    if len(boxes):
        # Large boxes go underneath, so that a small one inside stays clickable.
        areas = (boxes["x2"] - boxes["x1"]) * (boxes["y2"] - boxes["y1"])
        table = boxes.iloc[np.argsort(-areas.to_numpy())].assign(
            text=lambda t: t["text"].map(_inert)
        )
        folium.GeoJson(
            {"type": "FeatureCollection", "features": features(table, scene.georeference)},
            tooltip=folium.GeoJsonTooltip(["text"], labels=False),
            color=colour,
            weight=2,
            fillOpacity=0.04,
        ).add_to(layer)
    return layer


def _inert(text: str) -> str:
    """Leaflet takes a tooltip for HTML, and folium renders its output again as a template."""
    return escape(text).replace("{", "&#123;")

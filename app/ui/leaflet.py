"""The map, with its scripts served by the app itself."""

import importlib
from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit.components.v1 as components
from folium import FeatureGroup, LayerControl
from streamlit_folium import st_folium

from hyrs.analysis.table import CORNERS, proposal_table
from hyrs.figures import colours, maps
from ui.imagery import Source, read
from ui.workspace import Workspace


def show(space: Workspace, index: int, basemap: bool) -> int | None:
    """Draw one image of the run. Return the row of the box that was clicked, if any."""
    name = space.run.images[index].name
    leaflet, jquery = _serve("leaflet"), _serve("jquery")
    scripts = [f"{leaflet}/leaflet.js", f"{jquery}/jquery.min.js"]
    map_ = maps.scene_map(
        _overlay(space.imagery.source(name)), basemap, scripts, [f"{leaflet}/leaflet.css"]
    )
    state = st_folium(
        map_,
        key=f"map {id(space.detected)} {index}",  # Rows of another run mean other boxes.
        height=560,
        use_container_width=True,
        returned_objects=["last_active_drawing"],
        feature_group_to_add=_layers(space, index),
        layer_control=LayerControl(collapsed=False),
    )
    row: int | None = (state.get("last_active_drawing") or {}).get("properties", {}).get("row")
    return row


def _layers(space: Workspace, index: int) -> list[FeatureGroup]:
    run, decision, name = space.run, space.decision, space.run.images[index].name
    scene, layers = space.imagery.scene(name), []
    if labels := space.imagery.labels.get(name):
        table = pd.DataFrame(labels.boxes_xyxy, columns=CORNERS).assign(text=labels.names, row=None)
        layers.append(maps.box_layer("Labels", colours.LABELLED, table, scene))
    for title, colour, mask in (
        ("Known", colours.KNOWN, decision.known),
        ("Unknown", colours.NOVEL, decision.unknown),
    ):
        rows = np.flatnonzero(mask & (run.image == index))
        table = proposal_table(run, decision, rows)
        text = [f"{label} {score:.2f}" for label, score in table[["label", "score"]].to_numpy()]
        layers.append(
            maps.box_layer(title, colour, table[CORNERS].assign(text=text, row=rows), scene)
        )
    return layers


def _serve(package: str) -> str:
    """Streamlit serves the folder of any component. The URL is relative to the map's own."""
    folder = importlib.import_module(f"xstatic.pkg.{package}").BASE_DIR
    return f"../{components.declare_component(package, path=folder).name}"


@lru_cache(4)
def _overlay(source: Source) -> maps.Overlay:
    return maps.overlay(read(source))

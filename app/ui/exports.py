"""Download the detections, at the sidebar's thresholds."""

from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from hyrs.export import PLACED, Export
from ui.workspace import Workspace

FORMATS = {
    "GeoJSON": ".geojson",
    "GeoPackage": ".gpkg",
    "CSV": ".csv",
    "Parquet": ".parquet",
    "COCO": ".json",
    "Pictures": ".zip",
}


def show(space: Workspace, rows: np.ndarray) -> None:
    run, imagery = space.run, space.imagery
    decision = replace(space.decision, detected=np.isin(np.arange(len(run)), rows))
    export = Export(run, decision, imagery.scene, imagery.image_ids, imagery.category_ids)
    unplaced = sum(image.georeference is None for image in run.images)
    with st.popover(f"Export {len(rows):,} detections", width="stretch"):
        st.caption("Of all images, with the thresholds and filters that are set now.")
        for label, suffix in FORMATS.items():
            st.download_button(
                label,
                partial(export.encode, suffix),
                f"detections{suffix}",
                on_click="ignore",
                width="stretch",
                disabled=suffix in PLACED and unplaced == len(run.images),
            )
        if unplaced:
            st.caption(
                f"GeoJSON and GeoPackage cannot place images with no georeferencing, and leave "
                f"them out: {unplaced} of {len(run.images)}."
            )

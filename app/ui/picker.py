"""The controls that choose imagery."""

from dataclasses import replace
from typing import Any

import streamlit as st

from hyrs.data.imagery.files import SIDECARS, SUFFIXES, parse_bands
from hyrs.data.imagery.scales import parse_scales
from hyrs.data.labels.formats import nwpu
from hyrs.errors import HyrsError
from hyrs.paths import SCENE_RUN, VAL_RUN
from ui import imagery as sources
from ui import workspace
from ui.imagery import Imagery
from ui.text import plain
from ui.workspace import Workspace

SPLITS = {name: name for name in ("val", "train", "test", "all")} | {"Ignore the labels": None}


def show() -> None:
    sections = {"NWPU": _nwpu, "Upload": _upload, "File or folder": _local, "Synthetic": _synthetic}
    source = st.radio("Imagery", sections, horizontal=True, key="source", persist_state="session")
    try:
        sections[source]()
    except HyrsError as error:
        st.error(plain(error))


def download_button() -> None:
    if not st.button("Download NWPU VHR-10 (77 MB)", help="From huggingface.co."):
        return
    from hyrs.data.labels.download import download_nwpu

    bar = st.progress(0.0, "Downloading")
    try:
        download_nwpu(
            lambda done, total: bar.progress(min(1.0, done / (total or 77e6)), "Downloading")
        )
    except HyrsError as error:
        bar.error(plain(error))
        return
    workspace.choose(sources.from_nwpu(VAL_RUN))
    st.rerun()


def with_pixels(space: Workspace) -> Workspace:
    """Fall back on the synthetic scene while NWPU is not installed."""
    return space if space.imagery.files else workspace.current(imagery=_stand_in())


def _stand_in() -> Imagery:
    if "stand-in" not in st.session_state:
        st.session_state["stand-in"] = sources.from_synthetic(SCENE_RUN)
    imagery: Imagery = st.session_state["stand-in"]
    return imagery


def _nwpu() -> None:
    st.caption("The 130 val images. By Cheng, Han, Zhou and Guo, for research use only.")
    with st.container(horizontal=True):
        if st.button("Open the stored run"):
            workspace.choose(sources.from_nwpu(VAL_RUN))
        if nwpu.installed_root() is None:
            download_button()
        elif st.button("Detect live", help="About a second an image on a laptop."):
            workspace.choose(sources.from_nwpu(None))


def _upload() -> None:
    uploads = st.file_uploader(
        "Images stay on this computer. Add a PNG's or JPEG's world file and .prj with it.",
        SUFFIXES + SIDECARS,
        accept_multiple_files=True,
        key="uploads",
    )
    reading = _reading()
    chosen = [upload.file_id for upload in uploads], reading
    if uploads and chosen != st.session_state.get("uploaded"):
        st.session_state["uploaded"] = chosen
        if (imagery := sources.from_uploads(uploads)).files:
            workspace.choose(replace(imagery, **reading))


def _local() -> None:
    with st.form("local", border=False):
        path = st.text_input("Path", key="path", persist_state="session", placeholder="~/imagery")
        split = st.selectbox("Split, if it is a labelled data set", SPLITS, key="split")
        submitted = st.form_submit_button("Detect", type="primary")
        reading = _reading()
    if submitted:
        workspace.choose(sources.from_path(path, SPLITS[split], **reading))


def _reading() -> dict[str, Any]:
    left, right = st.columns(2)
    scales = left.text_input(
        "Scale",
        key="scales",
        placeholder="auto",
        persist_state="session",
        help="Magnifications to search at. Give 2 for very small objects, 0.25 for very large "
        "ones, or several: 1 0.25. Auto follows the ground resolution, where the file has one.",
    )
    bands = right.text_input(
        "Bands",
        key="bands",
        placeholder="auto",
        persist_state="session",
        help="The numbers of the red, green and blue bands, such as 5,3,2.",
    )
    return {"scales": parse_scales(scales), "bands": parse_bands(bands)}


def _synthetic() -> None:
    st.caption("A sports ground and a tank farm, drawn by code. It says nothing about accuracy.")
    if st.button("Detect", type="primary"):
        workspace.choose(sources.from_synthetic(None))

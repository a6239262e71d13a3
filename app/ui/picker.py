"""The controls that choose imagery."""

from functools import cache

import streamlit as st

from hyrs.data import nwpu
from hyrs.data.imagery import SUFFIXES
from hyrs.errors import HyrsError
from hyrs.paths import SCENE_RUN, VAL_RUN
from ui import imagery as sources
from ui import workspace
from ui.imagery import Imagery
from ui.text import plain
from ui.workspace import Workspace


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
    from hyrs.data.download import download_nwpu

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


@cache
def _stand_in() -> Imagery:
    return sources.from_synthetic(SCENE_RUN)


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
    def use_uploads() -> None:
        if uploads := st.session_state["uploads"]:
            workspace.choose(sources.from_uploads(uploads))

    st.file_uploader(
        "Images stay on this computer",
        SUFFIXES,
        accept_multiple_files=True,
        key="uploads",
        on_change=use_uploads,
    )


def _local() -> None:
    with st.form("local", border=False):
        path = st.text_input("Path", key="path", persist_state="session", placeholder="~/imagery")
        split = st.selectbox("Split, if it is a labelled data set", ["val", "train", "test", "all"])
        if st.form_submit_button("Detect", type="primary"):
            workspace.choose(sources.from_path(path, split))


def _synthetic() -> None:
    st.caption("A sports ground and a tank farm, drawn by code. It says nothing about accuracy.")
    if st.button("Detect", type="primary"):
        workspace.choose(sources.from_synthetic(None))

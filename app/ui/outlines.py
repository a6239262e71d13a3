"""The switch that turns a layer's boxes into outlines."""

import time
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from hyrs.analysis.detections import Detections
from hyrs.export.exporter import OUTLINE
from hyrs.project import Project
from ui.text import plain

if TYPE_CHECKING:
    from hyrs.outlines.worker import Worker

REFRESH = 4  # Seconds between redraws of a page while outlines come in.
HELP = "A polygon for each detection, with its area, length, width and heading."


def switch(project: Project, found: Detections, first: str = "") -> Detections:
    """While it is on, the layer has the outlines that are ready. Those of `first` come first."""
    installed, state = find_spec("transformers") is not None, st.session_state
    tip = HELP if installed else f'{HELP} Run `pip install "hyrs[outlines]"` to get them.'
    is_on = st.toggle(
        "Outlines", key="outlines", bind="query-params", help=tip, disabled=not installed
    )
    if not (is_on and installed):
        if worker := state.pop("outliner", None):
            worker.stop()
        return found
    state["outliner"] = worker = _worker(project, project.device, project.imagery.bands)
    outlined = worker.outlined(found, first)
    if worker.error:
        st.error(plain(f"{worker.error} Switch outlines off and on to try again."))
    elif not is_ready(outlined):
        _follow(worker, len(found.table), worker.waiting, time.monotonic())
    return outlined


def is_ready(found: Detections) -> bool:
    """False while some outlines are still to come."""
    return OUTLINE not in found.table or bool(found.table[OUTLINE].notna().all())


def facts(row: pd.Series) -> list[str]:
    """A row's measures, in Markdown."""
    if pd.isna(row.get(OUTLINE)):
        return []
    unit = "m" if pd.notna(row.get("area_m2")) else "px"
    area = f"{row['area_m2']:,.1f} m²" if unit == "m" else f"{row['area_px']:,.0f} px²"
    return [
        *[f"**Kept as a {row['shape']}**"] * (row["shape"] != "outline"),
        f"Area **{area}**",
        f"Size **{row[f'length_{unit}']:.1f} × {row[f'width_{unit}']:.1f} {unit}**",
        f"Heading **{row['heading']:.0f}°**",
    ]


@lru_cache(2)
def _worker(project: Project, device: str, _bands: object) -> "Worker":
    from hyrs.outlines.worker import Worker  # Imports torch, which takes seconds.

    return Worker(project.imagery.scene, device)


@st.fragment(run_every=1)
def _follow(worker: "Worker", total: int, shown: int, since: float) -> None:
    waited = time.monotonic() - since
    if (not worker.is_busy and waited > 0.5) or (worker.waiting != shown and waited > REFRESH):
        st.rerun()
    st.progress(max(0, 1 - worker.waiting / total), "Outlining. The first use downloads its model.")

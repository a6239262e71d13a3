"""The parts of the pages that compare variants."""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis import tables
from hyrs.analysis.decide import Thresholds
from hyrs.analysis.metrics import describe
from hyrs.analysis.objects import found_only_by
from hyrs.analysis.run import NO_MATCH
from hyrs.analysis.separation import CUES, roc_by_cue
from hyrs.config import FULL
from hyrs.figures import embedding, scores
from ui import charts, gallery, picker, sidebar
from ui.text import plain
from ui.workspace import Workspace

MAX_POINTS = 1000
PANELS = ("Detections", "Disk", "Radius", "Found by one only")


def side_by_side(space: Workspace, panel: str) -> None:
    left, right = st.columns(2, gap="large")
    titles = {tables.variant_title(name, space.run): name for name in sidebar.ABLATIONS.values()}
    other = right.selectbox("Compare with", titles, key="compare", bind="query-params")
    pair = space, replace(space, variant=titles[other])
    if panel == "Detections":
        pictured = picker.with_pixels(space)
        order = gallery.viewable(replace(pictured, variant=FULL, thresholds=Thresholds()))
        names = {pictured.run.images[i].name: i for i in order}
        image = names[left.selectbox("Image", names, key="pictured", bind="query-params")]
    sides = zip(st.columns(2, gap="large"), pair, pair[::-1], ("left", "right"), strict=True)
    for column, mine, theirs, side in sides:
        with column:
            title, tau = (
                tables.variant_title(mine.variant, mine.run),
                mine.run.rules.under(mine.thresholds).radius,
            )
            st.markdown(f"##### {title}")
            if mine.run.labelled:
                charts.metrics_row(mine.metrics, ["mAP", "U-Recall@100", "Unknown AP"])
            if panel == "Detections":
                gallery.show_image(replace(pictured, variant=mine.variant), image)
            elif panel == "Disk":
                _disk(mine, title, side)
            elif panel == "Radius":
                chart = embedding.radius_chart(mine.run, mine.decision, tau, title)
                charts.show(chart, mine, f"radius-{side}")
            else:
                _found_only_by(mine, theirs)


def table_five(space: Workspace, metrics: list[str]) -> None:
    """The variants' metrics with bootstrap intervals, above the paper's own."""
    table = tables.ablation_table(space.detected.runs, space.thresholds)
    metrics = [name for name in metrics if name in set(table["Metric"])]
    for column, metric in zip(st.columns(3), metrics, strict=False):
        with column:
            charts.show(scores.ablation_chart(table, metric), space, f"ablation-{metric}", 200)
    reference = plain(table["Variant"].iloc[0])
    st.markdown("**Measured**, with the interval that holds 95% of 300 resamples of the images")
    st.table(_wide(table, metrics, ["Value", "Low", "High"]))
    st.markdown(f"**Change from “{reference}”**. An interval that spans 0 shows no effect.")
    st.table(_wide(table, metrics, ["Change", "Change low", "Change high"]).iloc[1:])
    charts.table_downloads(table, "table5")
    theirs = tables.published(5)
    st.markdown("**Published** (Table V), on another split and with another backbone")
    rows = theirs[theirs["Variant"].isin(table["Variant"])].dropna(axis=1)
    st.dataframe(rows, hide_index=True)


def cues(space: Workspace) -> None:
    run = space.run
    left, right = st.columns(2, gap="large")
    with left:
        if run.labelled and (curves := roc_by_cue(run)):
            areas = {name: f"{roc.area:.3f}" for name, roc in curves.items()}
            st.table(pd.DataFrame(areas, index=["AUROC"]))
            charts.show(scores.roc_chart(curves), space, "cues", 320)
            st.caption("Known against unknown labelled objects, with one proposal for each.")
        else:
            st.info("AUROC needs labels of both known and unknown classes, as NWPU has for nwpu-8.")
    with right:
        cue = st.selectbox("Rank the unknowns by", CUES, key="cue", bind="query-params")
        rows = np.flatnonzero(space.decision.unknown)
        rows = rows[np.argsort(-CUES[cue](run)[rows], kind="stable")]
        if run.labelled and len(rows):
            hits = (run.truth.unknown[rows[:100]] != NO_MATCH).sum()
            st.caption(f"{hits} of the first {len(rows[:100])} are labelled unknown objects.")
        gallery.show_rows(space, rows, 12)


def _disk(space: Workspace, title: str, side: str) -> None:
    run, tau = space.run, space.run.rules.under(space.thresholds).radius
    colouring: embedding.Colouring = "True class" if run.labelled else "Prediction"
    rows = np.arange(len(run))
    disk = embedding.disk_chart(run, space.decision, tau, rows, colouring, title, MAX_POINTS)
    picked = charts.show(disk, space, f"disk-{side}", 420)
    drawn = min(len(run), MAX_POINTS)
    st.caption(f"{drawn:,} of {len(run):,} proposals are drawn, by {colouring.lower()}.")
    gallery.show_rows(space, picked, 4)


def _found_only_by(space: Workspace, other: Workspace) -> None:
    only = found_only_by((space.run, space.decision), (other.run, other.decision))
    things = "labelled objects" if space.run.labelled else "boxes"
    st.markdown(f"**{len(only)} {things} only this one finds**")
    gallery.show_rows(space, only, 8)


def _wide(table: pd.DataFrame, metrics: list[str], columns: list[str]) -> pd.DataFrame:
    cells = [
        "{} ({} to {})".format(*(describe(metric, value) for value in values))
        for metric, *values in table[["Metric", *columns]].to_numpy()
    ]
    wide = table.assign(cell=cells).pivot(index="Variant", columns="Metric", values="cell")
    return wide.loc[table["Variant"].unique(), metrics]

"""The views of the Evaluation page."""

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis import tables
from hyrs.analysis.decide import label_names
from hyrs.analysis.metrics import A_OSE_SCORE, describe, scoring_of
from hyrs.analysis.objects import outcomes
from hyrs.analysis.run import NO_MATCH
from hyrs.figures import pictures, scores
from ui import charts, gallery
from ui.text import plain
from ui.workspace import Workspace

TABLES = {"II: open world": 2, "III: NWPU 7+1+1+1": 3, "IV: DIOR increments": 4}


def beside_the_paper(_: Workspace) -> None:
    first, second = st.columns(2)
    number = TABLES[first.selectbox("Table", TABLES, key="table", bind="query-params")]
    table = tables.benchmark_table(number)
    protocol = second.selectbox(
        "Protocol", table["Protocol"].unique()[::-1], key="protocol", bind="query-params"
    )
    rows = table[table["Protocol"] == protocol].drop(columns="Protocol").set_index("Method")
    cells = {
        name: [describe(name.split()[-1], v, 2) for v in rows[name]] for name in rows.columns[1:]
    }
    st.table(rows.assign(**cells).rename(index=plain))
    st.caption(
        "Published rows are from Li, Zhou, Wang and Li (arXiv 2609.09626), whose split is not "
        "stated, so they are not on the same images. Ours are on val, where choices were also "
        "made, with the default τρ and at most 100 unknown boxes an image; the paper states no "
        f"cap. Our A-OSE counts scores of {A_OSE_SCORE} or more."
    )
    charts.table_downloads(table, f"table{number}")


def precision_and_recall(space: Workspace) -> None:
    left, right = st.columns([3, 1], gap="large")
    with left:
        scoring = scoring_of(space.run, space.thresholds.ranked())
        charts.show(scores.precision_recall_chart(scoring), space, "precision-recall", 500)
        st.caption(f"{space.caption} The ranked output: of the thresholds, only τρ applies.")
    values = {plain(name): describe(name, value) for name, value in space.metrics.items()}
    right.table(pd.Series(values, name="Value"))


def confusion(space: Workspace) -> None:
    run = space.run
    entries = outcomes(run, space.decision)
    left, right = st.columns([3, 2], gap="large")
    with left:
        cells = charts.show(scores.confusion_chart(run, entries), space, "confusion", 520)
        st.caption(f"{space.caption} At the sidebar's thresholds; shading is by share of the row.")
    with right:
        if len(cells) == 0:
            st.info("Click a cell to see its crops.")
            return
        true, predicted = label_names(run)[list(divmod(cells[0], len(label_names(run))))]
        inside = entries[(entries["true"] == true) & (entries["predicted"] == predicted)]
        st.markdown(f"**{len(inside)}** {plain(true)}, predicted as {plain(predicted)}")
        if (inside["row"] != NO_MATCH).all():
            gallery.show_rows(space, inside["row"].to_numpy(), 12)
        else:
            _missed(space, inside["label"].to_numpy())


def forgetting(space: Workspace) -> None:
    trainings = tables.increments()
    names = sorted(trainings, key=lambda n: -len(trainings[n]))
    name = st.selectbox("Training", names, key="training", bind="query-params", width=300)
    ap = tables.forgetting(trainings[name])
    left, right = st.columns([3, 2], gap="large")
    with left:
        charts.show(scores.forgetting_chart(ap), space, "forgetting", 480, model=name)
    lost = ap.max(axis=1) - ap.iloc[:, -1]
    table = ap.add_prefix("Task ").assign(**{"Below its best": lost}).rename(index=plain)
    right.table(table.map(lambda value: "" if np.isnan(value) else f"{value:.1f}"))


def _missed(space: Workspace, labels: np.ndarray) -> None:
    """A missed object has no row in the run, so its box comes from the data set."""
    run, boxes = space.run, []
    for label in labels[:12]:
        image = run.truth.image[label]
        name = run.images[image].name
        if name in space.imagery.labels:
            within = label - np.searchsorted(run.truth.image, image)
            boxes.append((name, pictures.label_boxes(space.imagery.labels[name])[within]))
    gallery.show_boxes(space.imagery, boxes, len(labels))

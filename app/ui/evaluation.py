"""The views of the Evaluation page."""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis import tables
from hyrs.analysis.comparison import at_thresholds, ranked_output, score_cut
from hyrs.analysis.decide import label_names
from hyrs.analysis.detections import CORNERS
from hyrs.analysis.formatting import format_metric
from hyrs.analysis.matching import NO_MATCH, scored_labels
from hyrs.analysis.metrics import scoring_of
from hyrs.analysis.objects import outcomes
from hyrs.analysis.trainings import increments, trainings
from hyrs.figures import colours, scores
from hyrs.figures.pictures import Box
from ui import ablation, charts, gallery
from ui.text import plain
from ui.workspace import Workspace

TABLES = {"II: open world": 2, "III: NWPU 7+1+1+1": 3, "IV: DIOR increments": 4}


def beside_the_paper(space: Workspace) -> None:
    first, second = st.columns(2)
    number = TABLES[first.selectbox("Table", TABLES, key="table", bind="query-params")]
    table = tables.benchmark_table(number, trainings().values())
    protocol = second.selectbox(
        "Protocol", table["Protocol"].unique()[::-1], key="protocol", bind="query-params"
    )
    printable, note = tables.printable_benchmark(table)
    charts.show_table(printable[table["Protocol"] == protocol].drop(columns="Protocol"))
    st.caption(
        f"{plain(note)} The rows are what each training under a protocol recorded, so the "
        "sidebar's model, thresholds and imagery do not change them."
    )
    charts.table_downloads(table, printable, note, f"table{number}")
    ablation.seeds(space)


def precision_and_recall(space: Workspace) -> None:
    ranked = replace(space, thresholds=space.thresholds.ranked())
    scoring = scoring_of(space.run, ranked.thresholds)
    left, right = st.columns([3, 1], gap="large")
    with left:
        chart = scores.precision_recall_chart(scoring, ranked_output(space.run, space.thresholds))
        charts.draw(chart, "precision-recall", 500)
        charts.figure_footer([chart], "precision-recall", ranked.settings, charts.subject(space))
    values = {name: v for name, v in space.metrics.items() if not name.startswith("AP ")}
    rules = space.run.rules.under(space.thresholds)
    with right:
        for title, part in (
            ("Ranked output", values),
            (f"Known, at {score_cut(rules)}", scoring.precision_and_recall(rules)),
        ):
            cells = [(name, format_metric(name, value)) for name, value in part.items()]
            charts.show_table(pd.DataFrame(cells, columns=[title, "Value"]))


def confusion(space: Workspace) -> None:
    run = space.run
    entries = outcomes(run, space.decision)
    left, right = st.columns([3, 2], gap="large")
    with left:
        chart = scores.confusion_chart(run, entries, at_thresholds(run, space.thresholds))
        cells = charts.pick(chart, space, "confusion", 520)
        charts.figure_footer([chart], "confusion", space.settings, charts.subject(space))
    with right:
        if len(cells) == 0:
            st.info("Click a cell to see its crops.")
            return
        true, predicted = label_names(run)[list(divmod(cells[0], len(label_names(run))))]
        inside = entries[(entries["true"] == true) & (entries["predicted"] == predicted)]
        st.markdown(f"**{len(inside)}** {plain(true)}, predicted as {plain(predicted)}")
        if (inside["row"] != NO_MATCH).all():
            gallery.show_pages(space, inside["row"].to_numpy(), "confusion-cell")
        else:
            _missed(space, inside["label"].to_numpy())


def forgetting(_: Workspace) -> None:
    found = increments()
    names = sorted(found, key=lambda name: -len(found[name].tasks))
    training = found[
        st.selectbox("Training", names, key="training", bind="query-params", width=300)
    ]
    left, right = st.columns([3, 2], gap="large")
    with left:
        charts.draw(chart := scores.forgetting_chart(training), "forgetting", 480)
        charts.figure_footer([chart], "forgetting", training.settings)
    ap = training.forgetting()
    table = ap.add_prefix("Task ").assign(**{"Below its best": ap.max(axis=1) - ap.iloc[:, -1]})
    cells = table.map(lambda value: "" if np.isnan(value) else f"{value:.1f}")
    with right:
        charts.show_table(cells.reset_index(names="AP"))


def _missed(space: Workspace, labels: np.ndarray) -> None:
    """A missed object has no row in the run, so its box comes from the data set."""
    run, boxes = space.run, np.full((len(labels), 4), np.nan)
    images = run.truth.image[labels]
    for index in np.unique(images):
        image = run.images[index]
        if (own := space.imagery.labels.get(image.name)) is not None:
            own = scored_labels(own, (image.width, image.height), run.classes)
            first = np.searchsorted(run.truth.image, index)
            boxes[images == index] = own.boxes_xyxy[labels[images == index] - first]
    names, classes = [run.images[index].name for index in images], run.truth.names[labels]
    table = pd.DataFrame(
        {"image": names, "label": classes, **dict(zip(CORNERS, boxes.T, strict=True))}
    )
    page = gallery.page_of(labels, "missed", lambda: table)
    crops = [Box(boxes[n], colours.LABELLED, classes[n]) for n in range(len(labels))[page]]
    gallery.show_boxes(space.imagery, list(zip(names[page], crops, strict=True)))

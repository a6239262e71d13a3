"""Other methods' detections, scored beside ours."""

import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis.comparison import ranked_output, score_cut
from hyrs.analysis.formatting import format_metric
from hyrs.analysis.methods import score_method
from hyrs.analysis.metrics import Scoring, scoring_of
from hyrs.analysis.run import RunImage
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.data.labels.results import read_detections
from hyrs.errors import HyrsError
from hyrs.figures import scores
from ui import charts, heldout
from ui.imagery import Imagery
from ui.text import plain
from ui.workspace import Workspace

ALL_KNOWN = "Mean of the known classes"
KEPT = "other methods"  # Their files by name, which outlive a visit to another page.


def beside_ours(space: Workspace) -> None:
    run, imagery = space.run, space.imagery
    if any(image.name not in imagery.labels for image in run.images):
        st.info("Scoring a file needs the labels themselves. Download NWPU, or open a data set.")
        return
    files = _files()
    scorings = {space.model: scoring_of(run, space.thresholds.ranked())}
    for name, data in files.items():
        try:
            scoring, notes = _scored(name, data, imagery, run.images, run.classes, run.new_classes)
        except HyrsError as error:
            st.error(plain(error))
        else:
            scorings[name] = scoring
            if notes:
                st.warning(plain(f"{name}: {' '.join(notes)}"))

    rules, point = run.rules.under(space.thresholds), ranked_output(run, space.thresholds)
    rows = {m: s.metrics() | s.precision_and_recall(rules) for m, s in scorings.items()}
    table = pd.DataFrame(rows).T.dropna(axis=1, how="all")
    overall = [name for name in table if not name.startswith("AP ")]
    cells = {name: [format_metric(name, value) for value in table[name]] for name in overall}
    charts.show_table(printable := pd.DataFrame({"Method": list(table.index), **cells}))
    cut = f"Precision, recall and F1 are at {score_cut(rules)}."
    same = f"Every method is taken to know the {len(run.classes)} classes of {space.model}."
    note = f"{charts.subject(space)} {point} {same} {cut}"
    st.caption(plain(note))
    charts.table_downloads(table.reset_index(names="Method"), printable, note, "methods")

    ours = scorings[space.model]
    labelled = [
        n for k, n in enumerate([*run.classes, UNKNOWN]) if not np.isnan(ours.objects(k)[0])
    ]
    if labelled:
        choices = [ALL_KNOWN] * (labelled != [UNKNOWN]) + labelled
        name = st.selectbox("Curve of", choices, key="curve", bind="query-params", width=300)
        chart = scores.methods_chart(scorings, None if name == ALL_KNOWN else name, point)
        charts.draw(chart, "methods", 360)
        settings = space.settings | {"operating point": point, "files": list(files)}
        charts.figure_footer([chart], "methods-curve", settings, charts.subject(space))


def _files() -> dict[str, bytes]:
    files: dict[str, bytes] = st.session_state.setdefault(KEPT, {})
    key = f"detections {st.session_state.get('uploads taken', 0)}"

    def take() -> None:
        files.update({upload.name: upload.getvalue() for upload in st.session_state[key]})
        st.session_state["uploads taken"] = st.session_state.get("uploads taken", 0) + 1

    def remove(name: str) -> None:
        files.pop(name, None)

    st.file_uploader(
        "Detections on these images: CSV (image, label, score, x1, y1, x2, y2) or COCO results",
        ["csv", "json"],
        accept_multiple_files=True,
        key=key,
        on_change=take,
    )
    with st.container(horizontal=True):
        for name in files:
            label, icon = plain(f"Remove {name}"), ":material/close:"
            st.button(label, on_click=remove, args=(name,), type="tertiary", icon=icon)
    return files


@lru_cache(8)
def _scored(
    name: str,
    data: bytes,
    imagery: Imagery,
    images: tuple[RunImage, ...],
    known: tuple[str, ...],
    new: tuple[str, ...],
) -> tuple[Scoring, list[str]]:
    samples = heldout.samples_of(imagery, images)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / ("upload.json" if name.lower().endswith(".json") else "upload.csv")
        file.write_bytes(data)
        try:
            table, read = read_detections(file, imagery.data, samples)
        except HyrsError as error:
            raise HyrsError(str(error).replace(str(file), name)) from error
    scoring, notes = score_method(table, samples, known, new)
    return scoring, [note.replace(str(file), name) for note in [*read, *notes]]

"""A list of crops to decide, a page at a time."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import streamlit as st

from hyrs.analysis.detections import CORNERS
from hyrs.project import Project, review, verdicts
from hyrs.project.editing import display_name
from ui import crops, labelling, widgets

PAGE = 24
KEY = "review"
DIGITS = 6  # Other classes that get a key.


def show(
    project: Project, name: str, queue: str, table: pd.DataFrame, made_by: Callable[..., object]
) -> None:
    """`queue` identifies the table. The browser gets the next page too, and asks for later ones."""
    asked = widgets.sent(KEY, "page") or {}
    page = asked["page"] if asked.get("queue") == queue else 0
    rows, labels = table[page * PAGE :][: 2 * PAGE], project.labels()
    shown = crops.for_widget(project, rows, wide=True)
    ruled = verdicts.verdicts_on(rows, labels)
    names, boxes = labels["label"].to_numpy(), labels[CORNERS].to_numpy()
    for crop, n, score, at in zip(shown, rows.index, rows["score"], ruled, strict=True):
        verdict = {"name": display_name(names[at]), "box": boxes[at].tolist()} if at >= 0 else None
        crop |= {"n": n, "caption": "" if np.isnan(score) else f"{score:.2f}", "verdict": verdict}

    # A class keeps its digit for as long as this list is open.
    classes, kept = labelling.offered(project), st.session_state.get("digits", ("", []))
    others = kept[1] if kept[0] == queue else [c for c in classes if c != name][: DIGITS - 2]
    mine = [c for c in classes if c in set(names) and c not in (name, *others)]
    st.session_state["digits"] = queue, (others := [*others, *mine][:DIGITS])
    data = {
        **{"project": project.id, "queue": queue, "name": name, "crops": shown},
        **{"page": page, "size": PAGE, "total": len(table), "classes": classes, "others": others},
        "missed": made_by is review.likely_misses,
        "skips": made_by is not review.decided,
    }
    widgets.mount("review", KEY, data, "page")

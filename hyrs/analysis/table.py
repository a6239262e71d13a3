"""A run's rows as a table for people and other programs."""

import numpy as np
import pandas as pd

from hyrs.analysis.decide import BACKGROUND, Decision, label_names
from hyrs.analysis.detections import CORNERS
from hyrs.analysis.run import Run


def true_names(run: Run) -> np.ndarray:
    """The class of the label that each row lies on, or background."""
    return np.asarray(np.append(run.truth.names, BACKGROUND)[run.truth.best])


def sizes_in_metres(run: Run, rows: np.ndarray) -> np.ndarray:
    """[rows, 2]: each box's width and height on the ground. NaN with no georeferencing."""
    pixel = [i.georeference.resolution if i.georeference else (np.nan, np.nan) for i in run.images]
    boxes = run.boxes_xyxy[rows]
    return np.asarray((boxes[:, 2:] - boxes[:, :2]) * np.array(pixel)[run.image[rows]])


def detection_table(run: Run, decision: Decision) -> pd.DataFrame:
    return proposal_table(run, decision, decision.best_first)


def proposal_table(run: Run, decision: Decision, rows: np.ndarray) -> pd.DataFrame:
    names = np.array([image.name for image in run.images], dtype=object)
    columns = {
        "image": pd.array(names[run.image[rows]], "str"),
        "label": pd.array(label_names(run)[decision.label[rows]], "str"),
        "score": decision.score[rows].astype(float).round(6),
        **dict(zip(CORNERS, run.boxes_xyxy[rows].astype(float).T, strict=True)),
        "objectness": run.objectness[rows].astype(float).round(4),
        "radius": run.radius[rows].astype(float).round(4),
        "scale": run.scale[rows].astype(float).round(4),
    }
    if any(image.georeference for image in run.images):
        columns["width_m"], columns["height_m"] = sizes_in_metres(run, rows).round(1).T
    if run.labelled:
        columns["true_class"] = pd.array(true_names(run)[rows], "str")
    return pd.DataFrame(columns)


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which a spreadsheet takes no name for a formula. Paths stay valid paths."""
    safe = table.copy()
    for name in table.select_dtypes(["str", "object"]):
        guard = "./" if name == "image" else "'"
        safe[name] = table[name].replace(r"^([=+\-@\t\r])", rf"{guard}\1", regex=True)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def to_latex(table: pd.DataFrame) -> str:
    """A booktabs tabular."""
    styled = table.style.hide().format(
        "{:.4g}".format, table.select_dtypes("number").columns, na_rep="--"
    )
    styled = styled.format(escape="latex", subset=table.select_dtypes(exclude="number").columns)
    latex = styled.format_index(escape="latex", axis=1).to_latex(hrules=True)
    return str(latex).replace("δ", r"$\delta$")

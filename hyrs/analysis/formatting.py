"""Tables and metrics as text."""

import numpy as np
import pandas as pd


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


def format_metric(name: str, value: float, decimals: int = 1) -> str:
    """A metric with as many decimals as mean something."""
    decimals = {"WI": decimals + 3, "A-OSE": 0}.get(name, decimals)
    return "n/a" if np.isnan(value) else f"{value:z.{decimals}f}"

"""Tables and metrics as text."""

import numpy as np
import pandas as pd

LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "†": r"\dag{}"}
    | {"±": r"\(\pm\)", "δ": r"\(\delta\)", "τ": r"\(\tau\)", "ρ": r"\(_\rho\)"}
)


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which a spreadsheet takes no name for a formula. Paths stay valid paths."""
    safe = table.copy()
    for name in table.select_dtypes(["str", "object"]):
        guard = "./" if name == "image" else "'"
        safe[name] = table[name].replace(r"^([=+\-@\t\r])", rf"{guard}\1", regex=True)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def to_latex(table: pd.DataFrame, note: str = "") -> str:
    """A booktabs tabular of a table of text, with a note under it. It needs no other package."""
    escaped = table.astype(str).map(_latex).rename(columns=_latex)
    numeric = [column.str.fullmatch(r"-?\d.*|n/a").all() for _, column in table.astype(str).items()]
    columns = "".join("r" if is_numeric else "l" for is_numeric in numeric)
    latex = str(escaped.style.hide().to_latex(hrules=True, column_format=columns))
    return latex + (f"\n\\smallskip{{\\footnotesize {_latex(note)}\\par}}\n" if note else "")


def _latex(text: str) -> str:
    return text.translate(LATEX)


def format_metric(name: str, value: float, decimals: int = 1) -> str:
    """A metric with as many decimals as mean something."""
    decimals = {"WI": decimals + 3, "A-OSE": 0}.get(name, decimals)
    return "n/a" if np.isnan(value) else f"{value:z.{decimals}f}"


def format_spread(name: str, mean: float, sd: float, decimals: int = 1) -> str:
    """A metric's mean, and its standard deviation if it has one."""
    if np.isnan(sd):
        return format_metric(name, mean, decimals)
    name = "" if name == "A-OSE" else name  # A mean of counts is not whole.
    return " ± ".join(format_metric(name, value, decimals) for value in (mean, sd))

"""The pages, and what each one answers."""

from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from hyrs.project import Project
from ui import history

FOLDER = Path(__file__).resolve().parents[2] / "pages"
ANALYST = {
    "overview": ("Home", "What imagery is open?", "home"),
    "discover": ("Discover", "What are the unknowns?", "category"),
    "teach": ("Teach", "What does the model gain from your labels?", "school"),
    "review": ("Review", "Which detections are right?", "fact_check"),
    "count": ("Count", "How many are there, and how sure is that?", "pin"),
    "map": ("Map", "What was found, and where?", "map"),
}
RESEARCHER = {
    "disk": ("Poincaré disk", "Where do known and unknown objects lie?", "adjust"),
    "radius": ("Radius", "What does τρ cost and gain?", "radar"),
    "ablation": ("Ablation", "Do DOL and HUL help?", "compare"),
    "hml": ("HML", "Does metric learning separate the classes?", "scatter_plot"),
    "evaluation": ("Evaluation", "How good is it, beside the paper?", "leaderboard"),
    "geometry": ("Geometry", "Are the embeddings tree-like?", "account_tree"),
}
PAGES = ANALYST | RESEARCHER


def choose() -> tuple[str, StreamlitPage]:
    """The analyst's path in a row, in the order of the work; the researcher's pages in a menu."""
    groups = {
        section: [
            st.Page(FOLDER / f"{name}.py", title=title, icon=f":material/{icon}:")
            for name, (title, _, icon) in pages.items()
        ]
        for section, pages in (("", ANALYST), ("Research", RESEARCHER))
    }
    page = st.navigation(groups, position="top")
    return next(name for name in PAGES if PAGES[name][0] == page.title), page


def heading(name: str, project: Project | None = None) -> None:
    """With a project, also its Undo and Redo."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(PAGES[name][1], anchor=False)
        if project:
            history.buttons(project)


def link(name: str, label: str | None = None) -> None:
    title, question, _ = PAGES[name]
    st.page_link(FOLDER / f"{name}.py", label=label or f"**{title}** · {question}")


def go(name: str) -> None:
    st.switch_page(FOLDER / f"{name}.py")

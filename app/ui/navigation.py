"""The pages, and what each one answers."""

from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage

FOLDER = Path(__file__).resolve().parents[2] / "pages"
PAGES = {
    "overview": ("Home", ""),
    "map": ("Map", "What was found, and where?"),
    "discover": ("Discover", "What are the unknowns?"),
    "teach": ("Teach", "What does the model gain from your labels?"),
    "disk": ("Poincaré disk", "Where do known and unknown objects lie?"),
    "radius": ("Radius", "What does τρ cost and gain?"),
    "ablation": ("Ablation", "Do DOL and HUL help?"),
    "hml": ("HML", "Does metric learning separate the classes?"),
    "evaluation": ("Evaluation", "How good is it, beside the paper?"),
    "geometry": ("Geometry", "Are the embeddings tree-like?"),
}


def pages() -> list[StreamlitPage]:
    return [st.Page(FOLDER / f"{name}.py", title=title) for name, (title, _) in PAGES.items()]


def heading(name: str) -> None:
    st.subheader(PAGES[name][1], anchor=False)


def link(name: str, label: str | None = None) -> None:
    title, question = PAGES[name]
    st.page_link(FOLDER / f"{name}.py", label=label or f"**{title}** · {question}")


def go(name: str) -> None:
    st.switch_page(FOLDER / f"{name}.py")

"""The model and the thresholds. They live in the URL, and never rerun the network."""

import streamlit as st

from hyrs.analysis.decide import Thresholds
from hyrs.config import FULL, VARIANTS, read_config
from hyrs.paths import MODEL_CARD, model_dir, model_files

OPEN_WORLD_MODEL = "nwpu-8"  # Its unknowns are labelled in NWPU, so every page has all to show.
ABLATIONS = {
    (VARIANTS[name].dol, VARIANTS[name].hul): name for name in ("base", "dol", "hul", FULL)
}
SLIDERS = {
    "radius": (
        "Radius threshold τρ",
        "A proposal with a smaller normalised radius may be unknown, but not known.",
    ),
    "objectness": (
        "Objectness",
        "How much an unknown must look like an object. Raise it for fewer.",
    ),
    "score": ("Class score", "How sure the model must be to report a known class."),
}


def show() -> None:
    with st.sidebar:
        names = sorted(model_files(MODEL_CARD), key=lambda name: name != OPEN_WORLD_MODEL)
        if (typed := st.session_state.get("model")) and typed not in names:
            names.append(typed)
        st.selectbox(
            "Model",
            names,
            key="model",
            bind="query-params",
            accept_new_options=True,
            help="nwpu-8 has never been taught tennis courts or vehicles; nwpu-10 then learned "
            "them. Your own models are listed too, or type the path of one's folder.",
        )
        can_switch = has_ablations()
        for name, (label, tip) in SLIDERS.items():
            default = getattr(Thresholds, name)
            st.slider(label, 0.0, 1.0, default, 0.01, key=name, help=tip, bind="query-params")
        for name, label in (
            ("dol", "DOL: decoupled objectness"),
            ("hul", "HUL: radius as uncertainty"),
        ):
            st.toggle(
                label,
                True,
                key=name,
                bind="query-params",
                disabled=not can_switch,
                help="Switches to a head that was trained without it, in models that have one.",
            )
        if not VARIANTS[variant()].hul:
            st.caption("Without HUL, τρ plays no part: a faint class score means unknown.")


def model() -> str:
    return str(st.session_state["model"])


def thresholds() -> Thresholds:
    return Thresholds(**{name: st.session_state[name] for name in SLIDERS})


def has_ablations() -> bool:
    return set(ABLATIONS.values()) <= set(read_config(model_dir(model())).variants)


def variant() -> str:
    return ABLATIONS[st.session_state["dol"], st.session_state["hul"]] if has_ablations() else FULL

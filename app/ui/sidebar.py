"""The controls that pages share. Each page gets only those that change what it shows."""

import sys
from contextlib import suppress
from typing import Any

import streamlit as st

from hyrs.config import FULL, VARIANTS, read_config
from hyrs.data.labels.boxes import UNKNOWN
from hyrs.errors import HyrsError
from hyrs.paths import DEFAULT_MODEL, MODEL_CARD, model_dir, model_files
from hyrs.project import examples
from hyrs.project.examples import OPEN_WORLD_MODEL
from ui import editor, navigation, session, settings
from ui.session import THRESHOLDS
from ui.settings import model
from ui.text import plain

ABLATIONS = {
    (VARIANTS[name].dol, VARIANTS[name].hul): name for name in ("base", "dol", "hul", FULL)
}
TOGGLES = {"dol": "DOL: decoupled objectness", "hul": "HUL: radius as uncertainty"}
FOR_ANALYSTS = {
    "score": (
        "Confidence needed",
        "How sure the model must be to report a class that it knows. Raise it for fewer mistakes, "
        "and lower it for fewer misses.",
    ),
    "objectness": (
        "Strictness for unknowns",
        "How much an unknown must look like an object. Raise it for fewer.",
    ),
    "radius": (
        "Caution with known classes",
        "An object that is less familiar than this is called unknown. Raise it if the model gives "
        "its own classes' names to other things. This is the radius threshold τρ.",
    ),
}
FOR_RESEARCHERS = {
    "radius": (
        "Radius threshold τρ",
        "A proposal with a smaller normalised radius may be unknown, but not known.",
    ),
    "objectness": ("Objectness", FOR_ANALYSTS["objectness"][1]),
    "score": ("Class score", "How sure the model must be to report a known class."),
}
GPU = {"mps": "Apple GPU"} if sys.platform == "darwin" else {"cuda": "NVIDIA GPU"}
DEVICES = {"auto": "The fastest here", "cpu": "Processor (CPU)", **GPU}


def show(page: str) -> None:
    project, researching = session.settings_project(), page in navigation.RESEARCHER
    rules, given = settings.rules(), settings.thresholds()
    values: dict[str, Any] = {
        "model": model(),
        **{name: float(getattr(rules.under(given), name)) for name in THRESHOLDS},
        **{name: session.tab().get(name, True) for name in TOGGLES},
        "benchmark": project is None,
        **settings.reading(),
    }
    shown = _controls(page)
    settings.offer({name: values[name] for name in shown})
    # Each value is also its control's default. A control that the browser makes late misses what
    # was put under its key, and would report its default back as the user's choice.
    with st.sidebar:
        if "benchmark" in shown and (opened := session.opened()):
            titles = {False: plain(opened.name), True: examples.NWPU_TITLE}
            st.radio("Imagery", titles, int(project is None), titles.__getitem__, "benchmark")
        elif project:
            kind = "Example" if examples.is_example(project) else "Project"
            st.markdown(f":gray[:small[{kind}]]  \n**{plain(project.name)}**")
        _model()
        if refused := st.session_state.pop("refused setting", None):
            st.error(plain(refused))
        for name, (label, tip) in (FOR_RESEARCHERS if researching else FOR_ANALYSTS).items():
            if name in shown:
                st.slider(label, 0.0, 1.0, values[name], 0.01, key=name, help=tip)
            if name == "score" and name in shown and rules.under(given).class_scores:
                own = ", ".join(f"{label} {cut:.2f}" for label, cut in rules.class_scores)
                st.caption(plain(f"The model has its own for: {own}. The slider sets one for all."))
        if given.given and set(shown) & set(THRESHOLDS):
            reset = settings.reset_thresholds
            st.button("Reset thresholds", on_click=reset, type="tertiary", icon=":material/replay:")
        for name in [name for name in TOGGLES if name in shown]:
            st.toggle(TOGGLES[name], values[name], name, "Switches to a head trained without it.")
        if "hul" in shown and not VARIANTS[variant()].hul:
            st.caption("Without HUL, τρ plays no part: a faint class score means unknown.")
        _reading({name: values[name] for name in shown})


def has_ablations() -> bool:
    with suppress(HyrsError):
        return set(ABLATIONS.values()) <= set(read_config(model_dir(model())).variants)
    return False


def variant() -> str:
    switches = session.tab().get("dol", True), session.tab().get("hul", True)
    return ABLATIONS[switches] if has_ablations() else FULL


def _controls(page: str) -> list[str]:
    state = st.session_state
    if page in navigation.RESEARCHER:
        thresholds = () if page in ("hml", "geometry") else THRESHOLDS
        unused = () if VARIANTS[variant()].hul or page == "ablation" else ("radius",)
        return [
            *["benchmark"] * bool(session.opened()),
            "model",
            *(name for name in thresholds if name not in unused),
            *(TOGGLES if page != "hml" and has_ablations() else ()),
        ]
    if page == "overview":
        return ["model", *(THRESHOLDS if session.opened() else ()), "scales", "bands", "device"]
    if page == "teach":
        return ["model", "device"]
    if page == "discover" and state.get("discover", st.query_params.get("discover")) != editor.VIEW:
        return ["model", "objectness", "radius"]
    if page == "review":
        name = state.get("class") or st.query_params.get("class")
        return ["model", "objectness" if name == UNKNOWN else "score", "radius"]
    return ["model", *THRESHOLDS]


def _model() -> None:
    first = DEFAULT_MODEL, OPEN_WORLD_MODEL
    names = sorted(model_files(MODEL_CARD), key=lambda name: name not in first)
    names = list(dict.fromkeys([*names, model()]))
    st.selectbox(
        "Model",
        names,
        names.index(model()),
        key="model",
        accept_new_options=True,
        help=f"{DEFAULT_MODEL} is the one to use on your imagery. {OPEN_WORLD_MODEL} was never "
        "taught tennis courts or vehicles, so that benchmarks can test it on unknowns. The models "
        "that you teach are listed too, or type the path of one's folder.",
    )


def _reading(shown: dict[str, Any]) -> None:
    if "scales" in shown:
        left, right = st.columns(2)
        left.text_input(
            "Scale",
            shown["scales"],
            key="scales",
            placeholder="auto",
            help="Magnifications to search at. Give 2 for very small objects, 0.25 for very large "
            "ones, or several: 1 0.25. A change searches the images again.",
        )
        right.text_input(
            "Bands",
            shown["bands"],
            key="bands",
            placeholder="auto",
            help="The numbers of the red, green and blue bands, such as 5,3,2.",
        )
    if "device" in shown:
        devices = {**DEVICES, shown["device"]: DEVICES.get(shown["device"], shown["device"])}
        index = list(devices).index(shown["device"])
        st.selectbox("Run on", devices, index, devices.__getitem__, "device")

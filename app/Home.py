"""The entry script: navigation, and what all pages share."""

import sys
from pathlib import Path

import streamlit as st

ROOT = Path(__file__).resolve().parents[1]
for folder in map(str, (ROOT, ROOT / "app")):  # A checkout runs without being installed.
    if folder not in sys.path:
        sys.path.insert(0, folder)

from hyrs.errors import HyrsError  # noqa: E402
from ui import navigation, session, settings, sidebar, widgets  # noqa: E402
from ui.text import plain  # noqa: E402

st.set_page_config("HyRS", str(ROOT / "app" / "icon.svg"), layout="wide")
st.html(ROOT / "app" / "style.css")
name, page = navigation.choose()
try:
    widgets.receive()
    session.begin(name)
    settings.save_changes()
    session.write_link()
    sidebar.show(name)
    with st.container(key="alerts"):
        if lost := st.session_state.get("lost link"):
            st.warning(plain(lost))
    page.run()
except HyrsError as error:
    st.error(plain(error))

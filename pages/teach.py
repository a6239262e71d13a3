"""From the saved labels to a new model, and what it changed."""

import streamlit as st

from hyrs.project.store import LabelStore
from ui import labelling, lessons, navigation, picker, teaching, workspace
from ui.text import plain

navigation.heading("teach")
if active := lessons.running():
    st.session_state["lesson"] = active
    teaching.progress(active)
    st.stop()

space = picker.with_pixels(workspace.current())
labelling.saved(space)  # Finds images that have moved.
samples, lesson = LabelStore().samples(), st.session_state.get("lesson")
if lesson and lesson.succeeded:
    teaching.outcome(lesson, space)
    st.markdown("##### Teach again")
elif lesson and lesson.cancelled:
    st.info("Teaching was cancelled. No model was written.")
elif lesson:
    st.error(plain(lesson.notes[-1] if lesson.notes else "Teaching was stopped. Try again."))
if samples:
    teaching.form(samples)
else:
    st.info("There are no labels yet. Name some objects first, or import labels below.")
    navigation.link("discover")
teaching.exchange(space, samples)

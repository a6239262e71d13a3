"""From the project's labels to a new model, and what it changed."""

import streamlit as st

from ui import classes, navigation, picker, session, teaching

project = session.project()
navigation.heading("teach", project)
picker.show_problem()
lessons, labelled = project.lessons.all(), project.labelled()
if project.progress().waiting and not (lessons and lessons[0].running):
    project.detect(wait=False)

with st.container():
    teaching.latest(project, lessons)
left, right = st.columns(2, gap="large")
with left:
    classes.show(project, labelled)
    classes.images(project, labelled)
with right:
    teaching.form(project, labelled, lessons)
    classes.exchange(project, labelled)

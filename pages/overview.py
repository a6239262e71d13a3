"""Home: open imagery, see what was found in it, and go back to a project."""

import streamlit as st

from hyrs.project import examples
from ui import ground, home, picker, session

if (project := session.opened()) is None:
    st.title("Find, name and count what is in aerial imagery", anchor=False)
    st.write(
        "HyRS finds the classes that it knows, and flags objects that it has never been taught. "
        "Name those, teach it, review what it finds, and hand over a layer and a count."
    )
    left, right = st.columns([4, 3], gap="large")
    with left:
        picker.show_problem()
        with st.container(border=True):
            st.markdown("##### Open imagery")
            picker.add_imagery(None)
        st.markdown("##### Or try an example")
        picker.show_examples()
        home.benchmark()
    with right:
        home.recent(None)
        home.known_classes(None)
    st.stop()

home.title(project)
results, controls = st.columns([5, 3], gap="large")
with controls:
    with st.container(border=True):
        st.markdown("##### Imagery")
        listing = st.container()
        if examples.is_example(project):
            st.caption("This is an example. Your own imagery opens as a new project.")
        picker.add_imagery(None if examples.is_example(project) else project)
    with listing:
        picker.show_sources(project)
        home.trouble(project, project.progress())
        ground.show_summary(project)
    home.known_classes(project)
    home.recent(project)
with results:
    picker.show_problem()
    home.results(project)

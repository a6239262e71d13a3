"""The controls that open imagery, and those of the imagery that is open."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from hyrs.data.imagery.files import SIDECARS, SUFFIXES
from hyrs.data.imagery.scene import Bands
from hyrs.data.labels.formats import nwpu
from hyrs.data.labels.layouts import Offer, find_labels
from hyrs.errors import HyrsError
from hyrs.project import Project, examples, exchange
from hyrs.project.imagery import Source
from ui import imagery, session, workspace
from ui.text import counted, plain
from ui.workspace import Workspace

NOT_USED = "Not used"
SPLITS = ("val", "train", "test", "all")


def add_imagery(project: Project | None) -> None:
    """To this project, or as a new one."""
    state = st.session_state
    uploader = f"uploads {state.setdefault('uploads made', 0)}"
    st.file_uploader(
        "Drop images here",
        SUFFIXES + SIDECARS,
        accept_multiple_files=True,
        key=uploader,
        on_change=attempt,
        args=(lambda: _upload(project, uploader),),
        help="They stay on this computer, in the project. Add a PNG's or a JPEG's world file and "
        ".prj with it. Open a large file by its path instead, and it is read in place.",
    )
    with st.form("local", border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input(
                "Or give the path of a file or folder", key="path", placeholder="~/imagery"
            )
            st.form_submit_button(
                "Add" if project else "Detect",
                type="secondary" if project else "primary",
                on_click=attempt,
                args=(lambda: _open(project),),
            )
        if state.get("too many"):  # A part of a data set may fit where the whole does not.
            st.selectbox("If it is a labelled data set, open", SPLITS, None, key="split")


def attempt(action: Callable[[], object]) -> None:
    """For a callback. Its error is shown where the result would be."""
    try:
        action()
    except HyrsError as error:
        st.session_state["problem"] = str(error)
    except OSError as error:
        st.session_state["problem"] = f"Cannot use {error.filename}: {error.strerror}."


def show_problem() -> None:
    with st.container():
        if problem := st.session_state.pop("problem", None):
            st.error(plain(problem))


def show_examples() -> None:
    with st.container(horizontal=True):
        st.button(
            "A synthetic scene",
            on_click=lambda: session.open_project(examples.scene()),
            icon=":material/draw:",
            help="A sports ground and a tank farm, drawn by code. It says nothing about accuracy.",
        )
        if nwpu.installed_root():
            st.button(
                examples.NWPU_TITLE,
                on_click=attempt,
                args=(lambda: session.open_project(examples.nwpu_val()),),
                icon=":material/satellite_alt:",
            )
        elif st.button(
            "Download NWPU VHR-10 (77 MB)", icon=":material/download:", help="From huggingface.co."
        ):
            _download()


def show_sources(project: Project) -> None:
    images = project.imagery.images.values()
    for source in project.imagery.sources:
        names = [image.name for image in images if image.source == source.id]
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            title = f"**{plain(source.title)}** :gray[{counted(len(names), 'image')}]"
            st.markdown(title, help=plain(source.path) if source.path else None, width="stretch")
            _source_menu(project, source, names)
        for note in source.notes:
            st.caption(plain(note))
        _offer_labels(project, source)
    for other, pictures in exchange.labels_elsewhere(project).items():
        st.button(
            f"Copy the labels that {plain(other.name)} has on {len(pictures):,} of these images",
            f"copy {other.id}",
            on_click=attempt,
            args=(partial(exchange.copy_labels, project, other, pictures),),
            icon=":material/content_copy:",
        )


def find_moved(project: Project) -> None:
    def find() -> None:
        count = exchange.find_moved(project, st.session_state["moved to"])
        if not count:
            raise HyrsError("None of the missing images is in that folder.")
        st.session_state["notices"].append(f"Found {counted(count, 'image')}.")

    with st.form("moved", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input("The folder where they are now", key="moved to")
        st.form_submit_button("Find them", on_click=attempt, args=(find,))


def with_pixels(space: Workspace) -> Workspace:
    """Fall back on the synthetic scene while NWPU is not installed."""
    if space.imagery.files:
        return space
    return workspace.current(imagery=imagery.of_project(examples.scene()))


def _open(project: Project | None) -> None:
    state = st.session_state
    try:
        if project:
            project.imagery.add(state["path"], state.get("split"))
        else:
            session.open_path(state["path"], state.get("split"))
    except HyrsError as error:
        state["too many"] = state.get("too many") or "takes up to" in str(error)
        raise
    state.update({"path": "", "too many": False})


def _upload(project: Project | None, key: str) -> None:
    """The uploader is emptied, so it only ever adds. What is open is in the list below it."""
    state, context = st.session_state, get_script_run_ctx()
    if not (uploads := state[key]):
        return
    state["uploads made"] += 1
    files = [(upload.name, upload.getvalue()) for upload in uploads]
    for upload in uploads:  # Or Streamlit would hold each in memory until the tab closes.
        context.uploaded_file_mgr.remove_file(context.session_id, upload.file_id)  # type: ignore[union-attr]
    if project:
        unused = project.imagery.upload(files)
    else:
        with Project.building() as draft:
            session.configure_new(draft)
            unused = draft.imagery.upload(files)
            if not draft.imagery.images:
                raise HyrsError("Drop a world file or a .prj together with the image of its name.")
        session.open_new(Project.open(draft.id))
    if unused:
        raise HyrsError(f"Not used, since no image has their name: {', '.join(unused)}.")


def _download() -> None:
    from hyrs.data.labels.download import download_nwpu

    bar = st.progress(0.0, "Downloading")
    attempt(
        lambda: download_nwpu(
            lambda done, total: bar.progress(min(1.0, done / (total or 77e6)), "Downloading")
        )
    )
    st.rerun()


def _source_menu(project: Project, source: Source, names: list[str]) -> None:
    with st.popover("Change", type="tertiary", key=f"source {project.id} {source.id}"):
        if source.path:
            st.button(
                "Look for new files",
                f"rescan {source.id}",
                on_click=attempt,
                args=(lambda: project.imagery.add(source.path or "", source.split, source.title),),
            )
        key = f"removed {project.id} {source.id} {len(names)}"
        chosen = len(names) > 1 and st.multiselect("Images", names, key=key, placeholder="All")
        st.button(
            f"Remove {counted(len(chosen or names), 'image')} from the project",
            f"remove {source.id}",
            on_click=project.imagery.remove,
            args=(chosen or names,),
        )
        st.caption("Your labels are kept, and so are your own files.")


def _offer_labels(project: Project, source: Source) -> None:
    """Labels that lie with the images are used only when the user says so."""
    if source.path is None or examples.is_example(project) or not source.path.exists():
        return
    offer = _labels_with(source.path, project.imagery.bands, source.path.stat().st_mtime_ns)
    if not (offer or source.split):
        return
    key, now = f"split {project.id} {source.id}", source.split or NOT_USED
    splits = [s for s in SPLITS if not offer or s in ("val", "train", "all", now, *offer.splits)]
    found = (
        f"{', '.join(offer.formats)} labels of {counted(offer.images, 'image')}" if offer else ""
    )

    def use() -> None:
        split = None if st.session_state[key] == NOT_USED else st.session_state[key]
        project.imagery.add(source.path or "", split, source.title)

    st.session_state[key] = now
    st.selectbox(
        plain(f"It has {found or 'labels'}"),
        [NOT_USED, *splits],
        [NOT_USED, *splits].index(now),
        format_func=lambda s: s if s == NOT_USED else f"Score against them, on the split {s}",
        key=key,
        on_change=attempt,
        args=(use,),
        help="The project then holds only that split's images.",
    )
    if source.split:

        def adopt() -> None:
            st.session_state["notices"].append(exchange.import_truth(project).describe(False))

        st.button("Copy them into my labels", f"adopt {source.id}", on_click=attempt, args=(adopt,))


@lru_cache(32)
def _labels_with(path: Path, bands: Bands | None, _stamp: int) -> Offer | None:
    return find_labels(path, bands)

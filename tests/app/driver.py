"""Drive the app without a browser."""

import time
from pathlib import Path

from streamlit.testing.v1 import AppTest

from hyrs.project import Project
from ui.navigation import PAGES

HOME = str(Path(__file__).parents[2] / "app" / "Home.py")
VIEWS = [
    *[(page, {}) for page in PAGES],
    ("disk", {"colour": "Uncertainty"}),
    *[("ablation", {"ablation": v}) for v in ("Disk", "Radius", "Found by one only", "Table V")],
    ("hml", {"hml": "Table V"}),
    ("ablation", {"ablation": "Is the radius the best cue?"}),
    ("evaluation", {"table": "III: NWPU 7+1+1+1"}),
    ("evaluation", {"table": "IV: DIOR increments"}),
    *[
        ("evaluation", {"evaluation": v})
        for v in ("Precision and recall", "Confusion", "Forgetting")
    ],
]


def start(**state):
    app = AppTest.from_file(HOME, default_timeout=180)
    for key, value in state.items():
        app.session_state[key] = value
    return app.run()


def visit(app, page, **state):
    for key, value in state.items():
        app.session_state[key] = value
    app.switch_page(f"../pages/{page}.py").run()
    assert [problem.value for problem in [*app.exception, *app.error]] == [], page
    return app


def shown(app):
    return {metric.label: metric.value for metric in app.metric}


def click(app, label):
    return next(button for button in app.button if button.label == label).click().run()


def opened(app):
    return Project.open(app.session_state["project"])


def searched(app):
    """Once the background search has ended."""
    while app.session_state.get("project"):
        if not opened(app).progress().running:
            return app if app.error else app.run()
        time.sleep(0.05)
    return app


def detect_in(path, app=None, split=None, **reading):
    """Open a path as a project, by default with nwpu-8, and wait for its results."""
    app = (app or start()).switch_page("../pages/overview.py").run()
    if any(button.label == "New project" for button in app.button):
        click(app, "New project")
    app.session_state["tab"].setdefault("new model", "nwpu-8")
    for key, value in reading.items():
        app.text_input(key=key).set_value(value).run()
    app.text_input(key="path").set_value(f'"{path}"')
    click(app, "Detect")
    if split:
        next(box for box in app.selectbox if box.key.startswith("split")).set_value(split).run()
    return searched(app)

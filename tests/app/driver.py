"""Drive the app without a browser."""

from pathlib import Path

from streamlit.testing.v1 import AppTest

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


def detect_in(path, app=None, **fields):
    app = app or start()
    app.radio(key="source").set_value("File or folder").run()
    app.text_input(key="path").set_value(f'"{path}"')
    for key, value in fields.items():
        (app.selectbox if key == "split" else app.text_input)(key=key).set_value(value)
    return click(app, "Detect")

"""The app in headless Chromium: from a key press to the redrawn page, against a bare page."""

import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page, sync_playwright

from benchmarks.speed.timing import Timing, seconds

HERE = Path(__file__).parent
ANALYST = {"slider": ("slider", "Caution with known classes", "ArrowRight")}
SLIDER = {"slider": ("slider", "Radius threshold", "ArrowRight")}
TOGGLE = {"toggle": ("switch", "DOL", "Space")}
VIEWS: dict[str, dict[str, tuple[Any, str, str]]] = {
    **dict.fromkeys(("map", "discover", "review"), ANALYST),
    **dict.fromkeys(("disk", "radius", "ablation", "evaluation"), SLIDER | TOGGLE),
    **dict.fromkeys(("ablation?ablation=Disk", "ablation?ablation=Table V"), SLIDER | TOGGLE),
    "geometry": TOGGLE,
}
KEYS = 40  # Decisions on Review.
# Seconds from a key press until the browser has drawn the next crop.
DECIDE = """async () => {
    const start = performance.now();
    dispatchEvent(new KeyboardEvent('keydown', {key: 'a'}));
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""
# Seconds from the next key press until the rerun has ended and the browser has nothing to draw.
WATCH = """() => { window.redrawn = new Promise(resolve => {
    const app = document.querySelector('[data-testid=stApp]');
    let start;
    addEventListener('keydown', () => { start = performance.now() }, {once: true, capture: true});
    const observer = new MutationObserver(async () => {
        if (app.dataset.testScriptState != 'notRunning') return;
        observer.disconnect();
        for (const wait of [requestAnimationFrame, requestIdleCallback, requestAnimationFrame])
            await new Promise(next => wait(next));
        resolve((performance.now() - start) / 1000);
    });
    observer.observe(app, {attributeFilter: ['data-test-script-state']});
}) }"""


def timings(data: Path, scratch: Path) -> Iterator[Timing]:
    with (
        _served(HERE / "bare.py") as bare,
        _served(HERE.parents[1] / "app" / "Home.py") as app,
        sync_playwright() as playwright,
    ):
        flags = ["--enable-unsafe-swiftshader", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        tab = browser.new_page(viewport={"width": 1280, "height": 800})
        opened = seconds(lambda: _open(tab, bare))
        slider = tab.get_by_role("slider", name="Radius threshold")
        floor = _redraw(tab, slider, "ArrowRight")
        yield Timing("App, first page", seconds(lambda: _open(tab, app)), "a bare page", opened)
        for view, controls in VIEWS.items():
            _open(tab, f"{app}/{view}")
            for name, (role, label, key) in controls.items():
                taken = _redraw(tab, tab.get_by_role(role, name=label), key)
                yield Timing(f"App, {name}, /{view}", taken, "a bare page", floor)
        _open(tab, f"{app}/review")
        times = []
        for _ in range(KEYS):
            tab.wait_for_timeout(300)
            times.append(tab.evaluate(DECIDE))
        note = f"the slowest of {KEYS} took {max(times):.3f} s"
        yield Timing(
            "Review, key to next crop", statistics.median(times), "a bare page", floor, note
        )


def _open(tab: Page, url: str) -> None:
    tab.goto(url)
    drawn = "[data-testid=stCaptionContainer], [data-testid=stAlert], .crop"
    tab.locator(drawn).first.wait_for(timeout=120_000)
    tab.get_by_role("progressbar").first.wait_for(state="detached", timeout=120_000)
    tab.wait_for_selector("[data-test-script-state=notRunning]", timeout=120_000)


def _redraw(tab: Page, control: Locator, key: str) -> float:
    times = []
    for _ in range(5):
        tab.wait_for_timeout(400)
        tab.evaluate(WATCH)
        control.press(key)
        times.append(tab.evaluate("window.redrawn"))
    return float(statistics.median(times))


@contextmanager
def _served(script: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"]
    options += [
        "--browser.gatherUsageStats=false",
        "--server.fileWatcherType=none",
        "--runner.postScriptGC=false",
    ]
    command = [sys.executable, "-m", "streamlit", "run", str(script), *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and _is_closed(port):
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def _is_closed(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) != 0

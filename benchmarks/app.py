"""From a key press on the τρ slider to the finished rerun, on each page, in headless Chromium.

    python benchmarks/app.py URL      (of a running app)

Each time is also given as a multiple of the quickest page's.
"""

import shutil
import statistics
import time

import typer
from playwright.sync_api import Page, sync_playwright

PAGES = ("", "disk", "radius", "map", "ablation", "hml", "evaluation", "geometry")
STATE = "[data-testid=stApp][data-test-script-state={}]"


def rerun_seconds(tab: Page) -> float:
    start = time.perf_counter()
    tab.get_by_role("slider", name="Radius threshold").press("ArrowRight")
    for state in ("running", "notRunning"):
        tab.wait_for_function("s => !!document.querySelector(s)", arg=STATE.format(state))
    tab.evaluate("() => new Promise(requestAnimationFrame)")
    return time.perf_counter() - start


def main(url: str) -> None:
    times = {}
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for page in PAGES:
            tab.goto(f"{url}/{page}")
            tab.get_by_test_id("stCaptionContainer").first.wait_for()
            tab.wait_for_selector(STATE.format("notRunning"))
            times[page or "home"] = statistics.median(rerun_seconds(tab) for _ in range(5))
    for page, seconds in times.items():
        print(f"{page:<12}{seconds:.2f} s  {seconds / min(times.values()):.1f}x")


if __name__ == "__main__":
    typer.run(main)

import contextlib
import shutil
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        flags = ["--enable-unsafe-swiftshader", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@contextlib.contextmanager
def serve(folder, env=None, port=None):
    """`hyrs app`, started from another folder and with no option but its port. It is killed."""
    if port is None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
    with subprocess.Popen(
        [sys.executable, "-m", "hyrs", "app", "--port", str(port)], cwd=folder, env=env
    ) as app:
        try:
            for _ in range(600):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            app.kill()


@pytest.fixture(scope="module")
def url(browser, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HYRS_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("STREAMLIT_SERVER_HEADLESS", "true")
        with serve(tmp_path_factory.mktemp("elsewhere")) as address:
            yield address


@pytest.fixture
def tab(browser, url):
    """A tab that blocks requests to other hosts. Any left in `tab.outside` fail the test."""
    page = browser.new_page(viewport={"width": 1400, "height": 950}, base_url=url)
    page.set_default_timeout(60_000)
    page.outside = []

    def block(route):
        page.outside.append(route.request.url)
        route.abort()

    page.route(lambda address: urlsplit(address).hostname not in ("127.0.0.1", None), block)
    yield page
    page.close()
    assert page.outside == []

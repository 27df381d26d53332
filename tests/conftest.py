import shutil
import signal
from urllib.parse import urlsplit

import numpy as np
import pytest

QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-software-rasterizer",
    "--disable-sync",
    "--force-prefers-reduced-motion",
]


def pytest_configure():
    # A job started in the background ignores Ctrl-C, and passes that on to what it starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = "chromium", "chromium-browser", "google-chrome"
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("needs Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET_BROWSER)


@pytest.fixture
def new_page(browser):
    """Open laptop-sized tabs, each as a separate visitor.

    The test fails if one has a script error, opens a dialog, or sends an outside request.
    """
    contexts, faults = [], []

    def refuse(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    def is_outside(url):
        parts = urlsplit(url)
        return parts.scheme.startswith("http") and parts.hostname not in ("localhost", "127.0.0.1")

    def open_tab():
        contexts.append(browser.new_context(viewport={"width": 1366, "height": 768}))
        page = contexts[-1].new_page()
        # Only a failure waits this long. A server may first have to compile, on a busy machine.
        page.set_default_timeout(300_000)
        page.route(is_outside, refuse)
        page.on("pageerror", lambda error: faults.append(f"script error: {error}"))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def short_runs_agree(monkeypatch):
    """For tests of what is done with an outline, which a short run would not be given."""
    monkeypatch.setattr("terrazzo.potts.convergence._unrest", lambda _: "")
    monkeypatch.setattr("terrazzo.potts.convergence._by_suspicion", lambda _: np.zeros(0, int))

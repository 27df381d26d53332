"""A served workbench for browser tests.

    from apps.served import download, press, server, upload, visit  # noqa: F401

    @pytest.mark.browser
    def test_scan(server, new_page):
        tab = visit(new_page(), server, "Hot spots")
        press(tab, "Run")

`serving(*options)` starts one with other options of `terrazzo serve`.
"""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest


class Server(NamedTuple):
    url: str
    pid: int


@contextmanager
def serving(*options):
    command = [sys.executable, "-m", "terrazzo", "serve", "--no-browser", "--port", "0"]
    with subprocess.Popen([*command, *map(str, options)], stdout=subprocess.PIPE, text=True) as app:
        try:
            yield Server(re.search(r"http://\S+", app.stdout.readline())[0], app.pid)
        finally:
            app.kill()


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


def visible(locator):
    """Pages and tabs that were opened earlier stay in the document, hidden."""
    return locator.filter(visible=True)


def visit(tab, server, title=None):
    """Open the workbench in a tab, at the page with this title or else the first."""
    tab.goto(server.url)
    first = visible(tab.get_by_role("button", name="Run", exact=True))
    first.wait_for()
    if title:
        shown = first.element_handle()
        open_tab(tab, title)
        shown.wait_for_element_state("hidden")
        first.wait_for()
    return tab


def open_tab(tab, title):
    visible(tab.get_by_role("tab", name=title, exact=True)).click()


def press(tab, label):
    visible(tab.get_by_role("button", name=label, exact=True)).click()


def choose(tab, label, option):
    """Pick from the drop-down list with this label."""
    visible(tab.get_by_role("combobox", name=re.compile(f"^{re.escape(label)}"))).click()
    visible(tab.locator("li").get_by_text(option, exact=True)).click()


def type_in(tab, label, text):
    entry = visible(tab.get_by_label(label, exact=True))
    entry.fill(text)
    entry.blur()


def run_without_end(tab):
    """Start a fit of the cell map that cannot finish before the test has stopped it."""
    press(tab, "Advanced")
    type_in(tab, "Iterations", "100000000")
    press(tab, "Advanced")
    press(tab, "Run")


def see(tab, words):
    """Wait for some words, or a pattern, to show."""
    try:
        visible(tab.get_by_text(words)).first.wait_for()
    except Exception as error:
        error.add_note(f"The page says: {visible(tab.locator('p')).all_inner_texts()}")
        raise


def upload(tab, label, path):
    visible(tab.locator("label", has_text=label)).locator("input").set_input_files(path)


def download(tab, name, folder):
    """Save a file of the Keep tab, and return its path."""
    open_tab(tab, "Keep")
    with tab.expect_download() as coming:
        press(tab, name)
    coming.value.save_as(Path(folder, name))
    return Path(folder, name)


def ready_for_mouse(tab):
    """Wait until the plots in sight are painted and have stopped moving.

    Bokeh tells a click or a drag from a long press or a double click by the clock, which a busy
    machine upsets. So this turns those two off.
    """
    tab.wait_for_function(
        """() => {
            const plots = [...window.Bokeh?.index.all_views() ?? []].filter(
                (view) => view.model.type == "Figure" && view.el.checkVisibility())
            const painted = plots.length && plots.every((view) => view.has_finished())
            const boxes = plots.map((view) => [view.el.getBoundingClientRect(), view.frame.bbox])
            const now = JSON.stringify(boxes), same = painted && now == window.lastBoxes
            window.lastBoxes = now
            return same && document.fonts.status == "loaded"
        }""",
        polling=200,
    )
    tab.evaluate(
        """() => {
            delete window.lastBoxes
            const {UIGestures} = Bokeh.require("core/ui_gestures")
            Object.assign(UIGestures, {press_threshold: 1e9, doubletap_threshold: 0})
        }"""
    )


def source(tab, name, column):
    """A column of the Bokeh source with this name, as the browser has it. Arrays are flattened."""
    return tab.evaluate(_COLUMN, [name, column])


def heatmap_changes(tab):
    """Wait until the browser has had two more maps of the area of interest."""
    checksum = f"""({_COLUMN})(["aoi probability", "image"])
        .reduce((sum, value, index) => sum + (value || 0) * (index + 1), 0)"""
    for _ in range(2):
        before = tab.evaluate(checksum)
        tab.wait_for_function(f"(before) => {checksum} != before", arg=before, polling=200)


# From the roots, because `all_models` also has those replaced in the last half minute.
_COLUMN = """([name, column]) => {
    const roots = Bokeh.documents.flatMap((document) => document.roots())
    const models = roots.flatMap((root) => [...root.references()])
    const values = models.findLast((model) => model.name == name)?.data[column] ?? []
    return [...values].flatMap((value) => ArrayBuffer.isView(value) ? [...value] : value)
}"""

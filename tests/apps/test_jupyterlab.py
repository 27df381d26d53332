"""The notebooks in a real JupyterLab, which has Binder's configuration."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from itertools import cycle

import psutil
import pytest

import terrazzo as tz
from apps.conftest import until
from apps.served import (
    Server,
    download,
    heatmap_changes,
    open_tab,
    press,
    run_without_end,
    see,
    upload,
    visit,
)
from locations import REPOSITORY

pytestmark = [pytest.mark.browser, pytest.mark.slow]
TOKEN = secrets.token_hex(8)
BASE = "/user/visitor/"  # as under Binder's JupyterHub


@pytest.fixture(scope="module")
def lab(fitted, tmp_path_factory):
    home = tmp_path_factory.mktemp("lab")
    shutil.copytree(REPOSITORY / "notebooks", home / "notebooks")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {
        "config": REPOSITORY / "binder/jupyter_server_config.py",
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.port": port,
        "ServerApp.port_retries": 0,
        "ServerApp.base_url": BASE,
        "ServerApp.allow_root": True,
        "ServerApp.log_level": "ERROR",
        "IdentityProvider.token": TOKEN,
        "LabApp.expose_app_in_browser": True,
        "LabApp.extension_manager": "readonly",
        "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser"]
    command += [f"--{name}={value}" for name, value in options.items()]
    private = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"], str(home))
    with subprocess.Popen(command, cwd=home, env=os.environ | private) as process:
        try:
            until(lambda: process.poll() is not None or _listening(port))
            yield f"http://127.0.0.1:{port}{BASE}"
        finally:
            for started in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    started.kill()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def offline(tab):
    """In a notebook, Panel asks its website for some style sheets. It must work without them."""
    tab.route("https://cdn.holoviz.org/**/*.css*", lambda route: route.abort())
    return tab


def command(tab, name):
    tab.evaluate("async (name) => { await jupyterapp.commands.execute(name) }", name)


def wait_for_kernel(tab, notebook):
    tab.wait_for_function(
        """(name) => {
            const context = window.jupyterapp?.shell.currentWidget?.sessionContext
            return context?.path.includes(name) && context.kernelDisplayStatus == "idle"
        }""",
        arg=notebook,
    )


def test_the_first_notebook_runs_stops_downloads_and_reopens(lab, new_page, tmp_path):
    tab = offline(new_page())
    tab.set_viewport_size({"width": 1280, "height": 768})
    tab.goto(f"{lab}?token={TOKEN}")
    wait_for_kernel(tab, "01_first")
    for _ in range(4):
        command(tab, "notebook:run-cell-and-select-next")
    run_without_end(tab)
    heatmap_changes(tab)
    press(tab, "Stop")
    see(tab, "Stopped")
    assert tab.evaluate(_CUT_OFF) == []
    saved = download(tab, "result.nc", tmp_path)
    open_tab(tab, "Maps")
    upload(tab, "Open a result", saved)
    see(tab, re.compile(r"^\w+\.nc$"))

    tab.evaluate(
        """async () => {
            const notebook = jupyterapp.shell.currentWidget.content
            notebook.activeCellIndex = 5
            notebook.activeCell.model.sharedModel.setSource("'handed', page.result.iterations")
            await jupyterapp.commands.execute("notebook:run-cell")
        }"""
    )
    see(tab, f"('handed', {tz.load(saved).attrs['iterations']})")


# The parts of a page that reach beyond its cell.
_CUT_OFF = """() => [...Bokeh.index.all_views()].filter((view) => {
    if (!(view.el instanceof Element && view.model.sizing_mode)) return false
    const edge = view.root.el.closest(".jp-OutputArea").getBoundingClientRect().right
    return view.el.checkVisibility() && view.el.getBoundingClientRect().right > edge + 1
}).map((view) => view.model.type)"""


def test_sliders_change_their_plots_even_after_a_reload(lab, new_page):
    """The four lessons run in one kernel, since starting one costs more than all of them."""
    tab = new_page()
    tab.goto(f"{lab}lab/workspaces/lessons/tree/notebooks/02_potts_playground.ipynb?token={TOKEN}")
    wait_for_kernel(tab, "02_potts")
    # A second run of the cell replaces all that the first had sent to the browser.
    command(tab, "notebook:move-cursor-down")
    for _ in range(2):
        command(tab, "notebook:run-cell")
        tab.wait_for_function(_PLOTTED, arg=["jp-Notebook", "image", None])
    command(tab, "docmanager:save")
    tab.reload()
    wait_for_kernel(tab, "02_potts")
    before = tab.wait_for_function(_PLOTTED, arg=["jp-Notebook", "image", None]).json_value()
    values = cycle([1, 2])

    def follows():
        """The first move may come in the moment before the plot has found the kernel."""
        slide(tab.locator(".jp-Notebook"), "θ B–C", next(values))
        return tab.evaluate(_PLOTTED, ["jp-Notebook", "image", before])

    until(follows)

    lessons = ("03", "τ", "image"), ("04", "f", "image"), ("05", "sweeps", "sampled")
    for number, slider, column in lessons:
        (path,) = REPOSITORY.glob(f"notebooks/{number}_*.ipynb")
        code = "".join(json.loads(path.read_text("utf-8"))["cells"][1]["source"])
        cell = f"lesson-{number}"
        tab.evaluate(_RUN_IN_NEW_CELL, [cell, code])
        before = tab.wait_for_function(_PLOTTED, arg=[cell, column, None]).json_value()
        slide(tab.locator(f".{cell}"), slider, 2)
        tab.wait_for_function(_PLOTTED, arg=[cell, column, before])


# JupyterLab marks the active cell only at its next repaint, so this gives the cell a class.
_RUN_IN_NEW_CELL = """async ([name, code]) => {
    await jupyterapp.commands.execute("notebook:insert-cell-below")
    const cell = jupyterapp.shell.currentWidget.content.activeCell
    cell.addClass(name)
    cell.model.sharedModel.setSource(code)
    await jupyterapp.commands.execute("notebook:run-cell")
}"""
# A column that is plotted in a cell, once it is there and differs from `before`.
_PLOTTED = """([name, column, before]) => {
    const root = window.Bokeh?.index?.roots.find((view) => view.el?.closest(`.${name}`))
    const source = [...root?.model.references() ?? []].find((model) => model.data?.[column])
    const values = source && [...source.data[column]].join()
    return values != before && values
}"""


def slide(within, label, value):
    """Type a value beside an ipywidgets slider."""
    name = within.page.get_by_text(label, exact=True)
    readout = within.locator(".widget-slider", has=name).locator(".widget-readout")
    readout.fill(str(value))
    readout.press("Enter")


def test_a_slider_refits_the_mixture(lab, new_page):
    tab = offline(new_page())
    path = "notebooks/07_replicates_and_annealing.ipynb"
    tab.goto(f"{lab}lab/workspaces/mixture/tree/{path}?token={TOKEN}")
    wait_for_kernel(tab, "07_replicates")
    for _ in range(4):
        command(tab, "notebook:run-cell-and-select-next")
    tab.locator(".jp-Cell").nth(3).scroll_into_view_if_needed()
    tab.locator(".bk-Figure").first.wait_for()
    scores = tab.locator(".bk-panel-models-markup-HTML pre")
    before = scores.inner_text()
    assert "k-means" in before
    slide(tab.locator(".jp-Cell").nth(3), "replicates", 4)
    scores.filter(has_not_text=before).wait_for()


def test_the_dashboard_is_behind_the_proxy(lab, new_page):
    tab = new_page()
    tab.goto(f"{lab}api/status?token={TOKEN}")  # signs in
    visit(tab, Server(f"{lab}terrazzo/", 0))
    run_without_end(tab)
    heatmap_changes(tab)
    press(tab, "Stop")
    see(tab, "Stopped")

"""Make docs/images: the workbench after a default fit of the biopsy, and the tutorial's two."""

import io
import re
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

REPOSITORY = Path(__file__).resolve().parents[1]
IMAGES = REPOSITORY / "docs/images"
sys.path.insert(0, str(REPOSITORY / "tests"))

from apps import served  # noqa: E402
from commands import terrazzo  # noqa: E402


def shoot(tab: Page, name: str) -> None:
    tab.mouse.move(0, 0)
    tab.wait_for_timeout(3000)
    tab.screenshot(path=IMAGES / name)


def biopsy(tab: Page, server: served.Server) -> None:
    served.visit(tab, server)
    served.press(tab, "Run")
    served.see(tab, re.compile("[Cc]onverged(:| after)"))
    shoot(tab, "workbench.png")


def tutorial(tab: Page, server: served.Server, folder: Path) -> None:
    terrazzo("simulate", "--patients", 40, "--out", folder)
    served.visit(tab, server, "Cohort")
    served.upload(tab, "Upload a table of many images", folder / "cells.csv")
    served.see(tab, "80 of 80 can be measured")
    served.upload(tab, "Upload a table of patients", folder / "patients.csv")
    served.see(tab, "In use: patients.csv")
    for label, column in ("Follow-up time", "days"), ("Event", "died"), ("Adjust for", "age"):
        served.choose(tab, label, column)
        tab.mouse.click(900, 700)  # closes the list
        tab.wait_for_timeout(2000)
    for measure in "Niches", "θ":
        served.visible(tab.get_by_role("checkbox", name=re.compile(f"^{measure}"))).uncheck()
    served.press(tab, "Run")
    served.see(tab, "The tests are adjusted for age")
    shoot(tab, "tutorial-page.png")
    with zipfile.ZipFile(served.download(tab, "figures.zip", folder)) as figures:
        (name,) = (name for name in figures.namelist() if re.search("survival.*median", name))
        curves = Image.open(io.BytesIO(figures.read(name)))
    curves.reduce(4).save(IMAGES / "tutorial-survival.png")


with (
    served.serving() as server,
    sync_playwright() as playwright,
    tempfile.TemporaryDirectory() as folder,
):
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": 1366, "height": 768}, device_scale_factor=1.5)
    tab.set_default_timeout(5 * 60_000)
    biopsy(tab, server)
    tutorial(tab, server, Path(folder))

"""Make docs/images/workbench.png: the served workbench after a default fit of the biopsy."""

import re
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(REPOSITORY / "tests"))

from apps.served import press, see, serving, visit  # noqa: E402

with serving() as server, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": 1366, "height": 768}, device_scale_factor=1.5)
    tab.set_default_timeout(30 * 60_000)
    visit(tab, server)
    press(tab, "Run")
    see(tab, re.compile("[Cc]onverged(:| after)"))
    tab.mouse.move(0, 0)
    tab.wait_for_timeout(3000)
    tab.screenshot(path=REPOSITORY / "docs/images/workbench.png")

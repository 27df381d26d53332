"""How quickly the served workbench answers, by a browser's clock, and the memory that it takes.

    python benchmarks/app.py

Run it on an idle machine: unlike the other benchmarks, this one measures waiting.
"""

import re
import shutil
import statistics
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

import terrazzo as tz

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from apps.served import choose, press, see, serving, type_in, visit

ROUNDS, WATCHED_SECONDS = 3, 5
# Note each click, each painted frame with a new heatmap, and when Stop gives way to Run.
RECORDER = """() => {
    const models = [...Bokeh.documents[0].all_models]
    const heatmap = models.findLast((model) => model.name == "aoi probability")
    window.log = {clicks: [], frames: [], stopped: null}
    addEventListener("click", (event) => log.clicks.push(event.timeStamp), true)
    let pending = false
    heatmap.properties.data.change.connect(() => {
        if (pending) return
        pending = true
        requestAnimationFrame(() => setTimeout(() => {
            pending = false
            log.frames.push(performance.now())
        }))
    })
    const resume = models.find((model) => model.data?.label == "Continue")
    resume.properties.styles.change.connect(() => {
        requestAnimationFrame(() => setTimeout(() => log.stopped = performance.now()))
    })
}"""


def one_run(tab) -> tuple[float, float, float]:
    """Seconds to the first frame, frames a second, and seconds to stop."""
    tab.evaluate("() => { log.clicks = []; log.frames = [] }")
    press(tab, "Run")
    tab.wait_for_function("log.frames.length", polling=200)
    tab.wait_for_timeout(1000 * WATCHED_SECONDS)
    tab.evaluate("() => { log.stopped = null }")
    press(tab, "Stop")
    tab.wait_for_function("log.stopped", polling=200)
    log = tab.evaluate("log")
    run, stop = log["clicks"]
    frames = [time for time in log["frames"] if time < stop]
    rate = 1000 * (len(frames) - 1) / (stop - frames[0])
    tab.wait_for_timeout(1000)
    return (frames[0] - run) / 1000, rate, (log["stopped"] - stop) / 1000


def measure(tab, name: str) -> None:
    tab.wait_for_timeout(2000)
    tab.evaluate(RECORDER)
    rounds = [one_run(tab) for _ in range(ROUNDS)]
    first, rate, stop = map(statistics.median, zip(*rounds, strict=True))
    print(f"{name:<22}{rounds[0][0]:>12.2f}{first:>14.2f}{rate:>12.1f}{stop:>10.2f}", flush=True)


def main() -> None:
    tz.potts.fit(tz.potts.simulate().cells, iterations=100, progress=False)  # compiles
    print(f"{'':<22}{'first run, s':>12}{'1st frame, s':>14}{'frames/s':>12}{'stop, s':>10}")
    with serving() as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for example in "Simulated: a disc", "Cervix biopsy":
            tab = browser.new_page(viewport={"width": 1366, "height": 768})
            tab.set_default_timeout(40_000)
            visit(tab, server)
            if example != "Cervix biopsy":
                choose(tab, "Cells", example)
                see(tab, "50 × 50")
            # So that no run converges while it is watched.
            press(tab, "Advanced")
            type_in(tab, "Iterations", "10000000")
            press(tab, "Advanced")
            measure(tab, example)
            tab.close()
        status = Path(f"/proc/{server.pid}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000
    print(f"The server's peak memory: {peak:.0f} MB")


if __name__ == "__main__":
    main()

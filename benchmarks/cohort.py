"""Time cohorts and a whole slide, and print Markdown tables.

    python benchmarks/cohort.py [--quick] [--only PART] [--data FOLDER]

Each measurement runs in a process of its own, so that its peak memory is its own. The speed-up
from two cores is in wall time, so it needs an idle machine.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import terrazzo as tz
from terrazzo import cohort
from timing import in_own_process, peak_megabytes, timed

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "validation"))
from tables import DATA, show

PAPER_IMAGES, PAPER_LATTICE = 1585, (50, 50)


def warm_up():
    """Load the kernels and the libraries."""
    warnings.simplefilter("ignore", tz.ConvergenceWarning)
    cells = cohort.simulate(patients=1, images=1, lattice=(12, 12)).cells
    with tempfile.TemporaryDirectory() as out:
        cohort.fit(cells, out=out, iterations=60, progress=False)


def write_images(folder, count, lattice):
    folder.mkdir()
    for number in range(count):
        cells = cohort.simulate(patients=1, images=1, lattice=lattice, seed=number).cells
        cells[["x", "y", "cell_class"]].round(3).to_csv(folder / f"{number:04}.csv", index=False)


def fit_folder(folder, options):
    warm_up()
    with tempfile.TemporaryDirectory() as out:

        def fit():
            return cohort.fit(folder, out=out, measures=["theta"], progress=False, **options)

        study, wall, cpu = timed(fit)
        return {
            "wall": wall,
            "cpu": cpu,
            "peak": peak_megabytes(),
            "rerun": timed(fit)[2],
            "disk": sum(path.stat().st_size for path in Path(out).rglob("*.*")) / 1e6,
            "verdict": study.attrs["verdict"],
        }


def paper(scratch, data, quick):
    """Images of the paper's size with the default settings, on one core and on two."""
    count, options = (2, {"iterations": 200}) if quick else (8, {})
    in_own_process(write_images, scratch / "paper", count, PAPER_LATTICE)
    runs = {
        n: in_own_process(fit_folder, scratch / "paper", options | {"threads": n}) for n in (1, 2)
    }
    rows = [
        [n, f"{run['wall']:.1f}", f"{run['cpu']:.1f}", f"{runs[1]['wall'] / run['wall']:.2f}"]
        for n, run in runs.items()
    ]
    title = f"{count} simulated images of 50 × 50 sites, each fitted twice"
    show(title, "", rows, heads=["Cores", "Wall s", "CPU s", "Speed-up"])
    scale = PAPER_IMAGES / count
    print(
        f"\n{runs[1]['verdict']} At this rate, {PAPER_IMAGES:,} images would take "
        f"{runs[1]['cpu'] * scale / 3600:.1f} CPU hours and {runs[1]['disk'] * scale / 1e3:.1f} GB."
    )


def growth(scratch, data, quick):
    """Short fits, so that any cost of the cohort's size shows."""
    options, rows = {"iterations": 100, "chains": 2, "regions": 1, "threads": 1}, []
    for count in (3, 10) if quick else (30, 100, 300):
        in_own_process(write_images, scratch / str(count), count, (28, 28))
        run = in_own_process(fit_folder, scratch / str(count), options)
        times = run["cpu"], run["cpu"] / count, run["rerun"]
        rows.append([count, *(f"{value:.2f}" for value in times), f"{run['peak']:.0f}"])
    heads = ["Images", "CPU s", "CPU s an image", "CPU s of a rerun", "Peak MB"]
    show("A folder of images of 3,000 cells, 100 iterations each", "", rows, heads=heads)


def fit_slide(path, iterations):
    warm_up()
    cells, _, reading = timed(lambda: tz.read_cells(path))
    options = {"iterations": iterations, "threads": 1, "progress": False}
    estimate, _, estimating = timed(lambda: tz.potts.estimate(cells, **options))
    result, _, fitting = timed(lambda: tz.potts.fit(cells, **options))
    with tempfile.TemporaryDirectory() as out:
        reporting = timed(lambda: tz.report(result, Path(out, "report.html")))[2]
        size = Path(out, "report.html").stat().st_size / 1e6
    return [
        [f"Read {len(cells):,} cells", f"{reading:.1f} s"],
        ["Estimate the time", f"{estimating:.1f} s"],
        ["The estimate", estimate],
        [f"Fit 4 chains of {iterations} iterations", f"{fitting:.0f} s"],
        [f"Write the report ({size:.0f} MB)", f"{reporting:.1f} s"],
        ["Cut 20 fields", f"{timed(lambda: tz.potts.sample_fields(cells, count=20))[2]:.1f} s"],
        ["Peak memory", f"{peak_megabytes():.0f} MB"],
    ]


def slide(scratch, data, quick):
    if (path := data / "cells" / "ovary_slide.csv.gz").is_file():
        rows = in_own_process(fit_slide, path, 2 if quick else 400)
        show(
            "A whole slide on one masked lattice, in CPU time", "", rows, heads=["Step", "Measured"]
        )


def answer(scratch, data, quick):
    """The command on the colon cohort, in wall time. It is ended once it has turned to θ."""
    if not (colon := data / "cohorts" / "colon").is_dir():
        return
    in_own_process(warm_up)
    out = scratch / "colon"
    command = [sys.executable, "-m", "terrazzo", "cohort", colon / "cells.csv.gz", "--out", out]
    command += ["--patients", colon / "patients.csv", "--group", "group"]
    rows, stages = [], ["Shares, neighbours and their tests", "Niches too"][: 1 if quick else 2]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        written = (line for line in process.stdout if line.startswith("An early report"))
        for stage, _ in zip(stages, written, strict=False):
            size = (out / "report.html").stat().st_size / 1e6
            rows.append([stage, f"{time.perf_counter() - began:.1f}", f"{size:.1f}"])
        process.kill()
    heads = ["Written", "Seconds from the start", "Report, MB"]
    show("`terrazzo cohort` on the colon cohort", "", rows, heads=heads)


def main():
    parts = {part.__name__: part for part in (answer, paper, growth, slide)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--data", type=Path, default=DATA)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.only or parts:
            parts[name](Path(scratch), given.data, given.quick)


if __name__ == "__main__":
    main()

"""The quick version of each script behind the published tables meets thresholds.

Each comes from theory or from the full figure in docs/validation, less the slack that so small a
run needs. A better result always passes.
"""

import re
import subprocess
import sys
from functools import cache

import pandas as pd
import pytest
from scipy.stats import binom

from locations import REPOSITORY, needs_shared

pytestmark = pytest.mark.slow

RARE = 0.002  # the chance that a sound method fails a threshold on a count


@cache
def printed(script):
    command = sys.executable, REPOSITORY / f"{script}.py", "--quick"
    return subprocess.check_output(command, encoding="utf-8")


def table(method, title, labels=1):
    """The numbers under a heading, indexed by their first columns. Percentages become shares."""
    section = re.split(rf"(?m)^#+ {title}.*$", printed(f"validation/{method}"))[1]
    lines = re.search(r"(?m)(^\|.*\n)+", section)[0].splitlines()
    heads, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return pd.DataFrame(rows, columns=heads).set_index(heads[:labels]).map(number)


def number(text):
    found = re.match(r"\**(-?[\d.]+)(%?)", text)
    return float(found[1]) / (100 if found[2] else 1) if found else float("nan")


def most(count, chance):
    """The largest share of so many trials that chance explains."""
    return binom.isf(RARE, count, chance) / count


def test_potts_finds_the_area_at_least_as_well_as_the_paper():
    found = table("potts", "Finding the area", labels=2)
    paper = found.xs("in the paper", level="Model")
    default, published = (
        found.xs(model, level="Model").loc[paper.index] for model in ("default", "published")
    )
    assert (default[["AUC", "F1"]] > paper[["AUC", "F1"]]).all(axis=None)
    assert (published["AUC"] > paper["AUC"]).all()
    # In full these are 0.996 and 0.952. Here they are means of four images, with one short chain.
    assert default["AUC"].mean() > 0.98
    assert default["F1"].mean() > 0.91


def test_potts_finds_hidden_classes_better_than_the_nearest_cells_do():
    found = table("potts", "Hidden classes")
    # In full it leads by 0.11 to 0.13.
    assert (found["Default model"] - found["Five nearest cells"]).mean() > 0.08


def test_potts_intervals_cover_the_truth():
    found = table("potts", "Calibration", labels=2).xs("all", level="Classes")
    assert (found["Estimable"] == 10).all()
    # In full, with these shares of two, three and four classes, 95% intervals miss 5%.
    assert 1 - found["Coverage"].mean() <= most(20, 0.05) + 1e-9
    assert (found["Mean sd"] < 0.35).all()  # 0.23 in full: wide intervals must not buy coverage


def test_potts_finds_nothing_in_nothing():
    found = table("potts", "Nothing from nothing", labels=2)["Found"]
    assert (found.xs("largest AOI", level="Measure") < 0.02).all()  # 0.24% in full
    assert found.xs("estimable θ", level="Measure").item() == 0


def test_a_cohort_recovers_a_simulated_effect():
    fitted = table("cohort", "A simulated effect of -2").loc["Fitted whole-image θ"]
    assert abs(fitted["coef"] + 2) < 3 * fitted["se"]
    assert fitted["se"] < 0.75  # 0.38 in full, so 0.52 with 80 patients in place of 150
    assert fitted["coef"] < -1.96 * fitted["se"]
    held, count = map(
        int, re.search(r"in (\d+) of (\d+) coh", printed("validation/cohort")).groups()
    )
    assert (count - held) / count <= most(count, 0.05)


@needs_shared
def test_real_cohorts():
    cox = table("cohort", "Cox regression against R", labels=2)
    assert cox[["coef", "se"]].values == pytest.approx(cox[["R coef", "R se"]].values, abs=2e-6)
    alarms = table("cohort", "Lung outcomes shuffled 20 times")["p < 0.05"]
    assert alarms["One row a patient (the default)"] <= most(20, 0.05)
    # 0.893 in full, on the same 33 patients.
    assert table("cohort", "Breast")["AUC"]["Whole-image θ, immune and tumour"] > 0.84


def test_intervals_of_enrichment_cover_patchy_tissue():
    found = table("neighbours", "Patchy tissue", labels=3)
    assert (found["20 µm"] > 0.9).all()  # 0.95 in full
    assert (found["Width"] < 1.2).all()


@needs_shared
def test_neighbours_on_real_tissue():
    shuffled = table("neighbours", "Shuffled real images").loc["colon"]
    assert shuffled["Hold 0"] >= 0.93
    assert shuffled["Where 20 are expected"] <= 0.97
    breast = table("outcomes", "Breast")
    assert breast["AUC"]["tumor and immune"] >= 0.93
    assert breast["p"]["Tumor and CD8T"] < 0.01
    thinned = table("outcomes", "Abundance alone", labels=2).iloc[0]
    assert thinned["Its share"] > 0.7
    assert (thinned[["Enrichment", "Nearest"]] <= 0.08).all()
    assert table("outcomes", "A planted effect", labels=2)["Enrichment"].item() >= 0.8


def test_niches_are_counted_and_their_doubts_are_right():
    found = table("niches", "Simulated tissue").loc["Default"]
    assert found["K right"] >= 2  # of 3
    assert 0.85 <= found["Right at 0.9"] <= 0.95
    assert found["Shares covered"] >= 0.9


@needs_shared
def test_niches_are_the_layers_of_the_cortex():
    found = table("niches", "Drawn regions")["Prefrontal cortex"]
    assert found["Terrazzo, K given"] >= 0.85
    assert found["Terrazzo, K chosen"] >= 0.75
    assert (table("niches", "New images")["Loss"] < 0.05).all()


def test_the_mixture_finds_simulated_clusters():
    found = table("mixture", "The default model$", labels=3)
    low, high = (found.xs(noise, level="Noise") for noise in ("low", "high"))
    # 1.00 in full. One misplaced gene of these 60 costs 0.04.
    assert (low["Default"] > 0.95).all()
    # In full, 0.93 against 0.76. Clusters of ten genes are harder for both.
    assert high["Default"].mean() > max(0.75, high["k-means, told 6"].mean() + 0.08)


@needs_shared
def test_the_mixture_finds_the_galactose_classes():
    found = table("mixture", "The default model on galactose")
    assert (found["Index, four groups"] > 0.92).all()  # the paper's 0.97, less a miss of 0.05


def test_the_mixture_suggests_about_the_true_number_of_groups():
    assert table("mixture", "The suggested number", labels=2)["Within one"].mean() > 0.8


def test_the_scan_finds_shapes():
    found = table("scan", "Finding the shape").loc["multiscale"]
    # 0.887 and 0.999 in full. Each is here a mean of 16 maps.
    assert found[["Poisson 20", "Binomial 0.02"]].mean() > 0.8
    assert found[["Poisson 40", "Binomial 0.04"]].mean() > 0.98
    assert (table("scan", "Power", labels=2).loc["20"] == 1).all(axis=None)  # 800 of 800 in full


def test_the_scan_keeps_false_alarms_to_their_level():
    rates = table("scan", "False alarms$")["Default"]
    assert rates.mean(skipna=False) <= most(5 * len(rates), 0.05)


@needs_shared
def test_the_scan_has_power_on_the_north_east_benchmark():
    # 0.756 in full. 220 maps, and a bar set by 200 more, give a standard error of about 0.04.
    assert table("scan", "The north-east benchmark")["Mean"]["Default"] > 0.64


def test_the_benchmark_prints_a_table():
    assert re.search(r"^\|.* \d+\.\d+ \|", printed("benchmarks/iteration"), re.M)

"""Rewrite docs/validation.md and the pages under it. It takes about an hour and a half of CPU."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OPENING = """# Validation

`python validation/regenerate.py` writes this page, and those of
[neighbours](validation/neighbours.md), [niches](validation/niches.md), the
[tests of groups and survival](validation/outcomes.md), the [mixture](validation/mixture.md) and the
[scan](validation/scan.md). All runs are seeded. Tables on real data need the
[real data](development.md#real-data). [Sampler accuracy](sampler-accuracy.md) sets the Potts
updates against exact answers.

## One image

"The paper" is Li et al., Biostatistics 20:565 (2019). Simulations are those of
`terrazzo.potts.simulate`: scenario 1 is a disc, and 2 is four squares.
"""


def output(script):
    return subprocess.check_output([sys.executable, ROOT / f"{script}.py"], encoding="utf-8")


if __name__ == "__main__":
    one_image = output("validation/potts") + output("benchmarks/iteration")
    page = f"{OPENING}{one_image}\n## Cohorts\n{output('validation/cohort')}"
    (ROOT / "docs/validation.md").write_text(page, "utf-8")
    for name in "neighbours", "niches", "outcomes", "mixture", "scan":
        (ROOT / f"docs/validation/{name}.md").write_text(output(f"validation/{name}"), "utf-8")

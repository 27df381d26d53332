"""Rewrite docs/validation.md and the two pages under it. It takes about 40 CPU minutes."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs"
OPENING = """# Validation

`python validation/regenerate.py` writes this page, and those of the
[mixture](validation/mixture.md) and the [scan](validation/scan.md). All runs are seeded. Tables on
real data need the [real data](development.md#real-data). [Sampler accuracy](sampler-accuracy.md)
sets the Potts updates against exact answers.

## One image

"The paper" is Li et al., Biostatistics 20:565 (2019). Simulations are those of
`terrazzo.potts.simulate`: scenario 1 is a disc, and 2 is four squares.
"""


def output(name):
    return subprocess.check_output([sys.executable, HERE / f"{name}.py"], encoding="utf-8")


if __name__ == "__main__":
    page = f"{OPENING}{output('potts')}\n## Cohorts\n{output('cohort')}"
    (DOCS / "validation.md").write_text(page, "utf-8")
    for name in "mixture", "scan":
        (DOCS / f"validation/{name}.md").write_text(output(name), "utf-8")

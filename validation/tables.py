"""What the validation scripts share: their options, and Markdown output."""

import argparse
from pathlib import Path

import pandas as pd

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a few seconds, and rough figures")
    parser.add_argument("--data", type=Path, default=DATA, help="real data that is not bundled")
    return parser.parse_args()


def show(title, text, rows, digits=3):
    """Print a section: a heading, a paragraph on method, and a table."""
    table = pd.DataFrame(rows)
    print(f"\n### {title}\n\n{text}\n\n| {' | '.join(table.columns)} |")
    print("|" + "---|" * table.shape[1])
    for row in table.itertuples(index=False):
        texts = (f"{value:.{digits}f}" if isinstance(value, float) else str(value) for value in row)
        print("|", " | ".join(texts), "|", flush=True)

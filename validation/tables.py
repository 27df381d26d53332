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


def print_table(rows, heads=None):
    """Print a DataFrame, a list of dicts, or rows under some heads."""
    table = pd.DataFrame(rows, columns=heads)
    print(f"| {' | '.join(map(str, table.columns))} |\n|{'---|' * table.shape[1]}")
    for row in table.itertuples(index=False):
        texts = (f"{value:.3f}" if isinstance(value, float) else str(value) for value in row)
        print("|", " | ".join(texts), "|", flush=True)


def show(title, text, rows, *, heads=None, level=3):
    """Print a section: a heading, any paragraph on method, and a table."""
    print(f"\n{'#' * level} {title}\n", *[f"\n{text}\n"] * bool(text), sep="")
    print_table(rows, heads)

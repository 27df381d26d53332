"""In a browser, the Clusters page says what became of a gene."""

import numpy as np
import pandas as pd
import pytest

from apps.served import open_tab, press, see, type_in, upload, visible, visit

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def test_a_gene_that_was_left_out_is_not_taken_for_another(server, new_page, tmp_path):
    means = np.repeat([[100, 400, 1600], [1600, 400, 100]], 8, axis=0).repeat(2, axis=1)
    counts = pd.DataFrame(
        np.random.default_rng(0).poisson(means),
        pd.Index(["CD44", *(f"G{number}" for number in range(15))], name="gene"),
        [f"{condition}_rep{number}" for condition in "abc" for number in (1, 2)],
    )
    counts.loc["CD4"] = 0, 1, 0, 2, 1, 0
    counts.to_csv(tmp_path / "counts.csv")
    tab = visit(new_page(), server, "Clusters")
    upload(tab, "Upload a gene table", tmp_path / "counts.csv")
    see(tab, "16 genes are read")
    press(tab, "Run")
    why = "CD4 was left out, among the rows with a mean count under 5 in every condition."
    type_in(tab, "Find", "cd4")
    see(tab, why)
    open_tab(tab, "Find")
    assert not visible(tab.get_by_text("is in cluster")).count()
    type_in(tab, "Find", "D44")
    see(tab, "CD44 is in cluster")

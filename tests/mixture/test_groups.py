"""The suggested number of groups, and the gene sets that say what they mean."""

import gzip
import io
from math import comb

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import terrazzo as tz
from commands import terrazzo
from locations import SHARED, needs_shared
from terrazzo import InputError, mixture
from terrazzo.apps.mixture import MixturePage
from terrazzo.io.content import Upload
from terrazzo.plots.mixture.report import page
from terrazzo.plots.reports import report_html

QUICK = {"chains": 2, "iterations": 200, "progress": False}
NAMES = [f"gene{number:02}" for number in range(1, 61)]
SETS = {"<b>first": [*NAMES[:8], "absent"], "spread": NAMES[::6], "lone": ["gene01", "other"]}
GMT = "".join("\t".join([name, "about", *genes]) + "\n" for name, genes in SETS.items())


def nested(groups, replicates):
    """Each group is four clusters."""
    rng, genes = np.random.default_rng(groups), np.arange(32 * groups)
    levels = rng.normal(size=(groups, 16))[genes // 32] + rng.normal(0, 0.3, (40, 16))[genes // 8]
    return rng.normal(levels[..., None], 0.15, (genes.size, 16, replicates))


@pytest.mark.parametrize(("groups", "replicates"), [(3, 3), (7, 2), (5, 1)])
def test_the_suggestion_finds_the_groups_above_the_clusters(groups, replicates):
    values = nested(groups, replicates)
    values[::7, 3], values[::5, 5, 0] = np.nan, np.nan
    result = mixture.fit(values, **QUICK)
    assert result["cluster"].max() > 2 * groups
    assert mixture.suggest_groups(result) == groups
    opening = mixture.describe(result)[0]
    assert opening.startswith(f"{groups} broad groups are suggested, of 32 genes each")
    assert ("replicates" if replicates > 1 else "conditions") in opening
    assert page(result).sections[0].title == f"The {groups} suggested groups"
    rescaled = result.assign(expression=1e6 + 1e3 * result["expression"])
    pd.testing.assert_frame_equal(
        mixture.group_support(rescaled.isel(gene=slice(None, None, -1))),
        mixture.group_support(result),
    )


def test_clusters_that_are_few_or_one_need_no_groups(fitted):
    assert mixture.suggest_groups(fitted) == 6
    assert mixture.describe(fitted)[0].startswith("No broader grouping")
    noise = mixture.fit(np.random.default_rng(0).normal(size=(40, 6, 3)), **QUICK)
    assert (mixture.suggest_groups(noise), len(mixture.group_support(noise))) == (1, 0)


@pytest.mark.parametrize("values", [[[0.0], [9.0]], [[0.0, 1], [0, 1], [9, 5], [9, 5], [4, 4]]])
def test_the_least_data_get_a_suggestion(values):
    result = mixture.fit(np.array(values), **QUICK)
    assert 1 <= mixture.suggest_groups(result) <= result["cluster"].max()
    assert report_html(result)


@needs_shared
@pytest.mark.slow
def test_yeast():
    folder = SHARED / "expression"
    sheet = folder / "galactose_samples.csv"
    galactose = tz.read_expression(folder / "galactose_expression.csv", samples=sheet)
    assert mixture.suggest_groups(mixture.fit(galactose, progress=False)) == 4
    cycle = tz.read_expression(folder / "cellcycle_expression.csv")
    assert 4 <= mixture.suggest_groups(mixture.fit(cycle, progress=False)) <= 6


@pytest.mark.parametrize("k", [None, 2])
def test_over_representation_matches_a_count_of_subsets(fitted, k):
    labels, rows = mixture.clusters(fitted, k), []
    for label, own in labels.groupby(labels):
        for name in "<b>first", "spread":
            inside = set(SETS[name]) & set(NAMES)
            shared, size, count = sorted(inside & set(own.index)), len(own), len(inside)
            overlaps = range(len(shared), min(size, count) + 1)
            ways = sum(comb(count, n) * comb(60 - count, size - n) for n in overlaps)
            rows.append((label, name, ", ".join(shared), ways / comb(60, size)))
    plain = pd.DataFrame(rows, columns=["group" if k else "cluster", "gene_set", "genes", "p"])
    plain["q"] = stats.false_discovery_control(plain["p"])
    plain = plain[plain["genes"] != ""].sort_values([plain.columns[0], "p"], ignore_index=True)
    found = mixture.over_representation(mixture.add_gene_sets(fitted, SETS), k)
    pd.testing.assert_frame_equal(found[plain.columns], plain, check_dtype=False)


@pytest.mark.parametrize(
    "content",
    [
        GMT.replace("\n", "\t\t\r\n\r\n").encode("utf-8-sig"),
        GMT.replace("\n", "\r").encode("utf-16"),
        gzip.compress(GMT.replace("about", "").encode()),
        GMT.replace("gene", "GENE").replace("\n", ",1.0\n").encode(),
        f"# made today\n{GMT}{GMT}".replace("about", '"a, b"').rstrip().encode(),
    ],
)
def test_gmt_files_as_they_are_saved(fitted, content):
    read = mixture.add_gene_sets(fitted, Upload("sets.gmt", content))
    xr.testing.assert_equal(read, mixture.add_gene_sets(fitted, SETS))


def test_a_set_that_is_named_by_an_id_keeps_its_words(fitted):
    text = "GO:0006412\ttranslation\tgene01\tgene02\nKEGG:03010\tNA\tgene01\tgene02"
    result = mixture.add_gene_sets(fitted, Upload("sets.gmt", text.encode()))
    assert result["gene_set"].values.tolist() == ["GO:0006412 translation", "KEGG:03010"]


def test_ensembl_ids_match_without_their_versions(fitted):
    renamed = fitted.assign_coords(gene=[f"ENSG{number:011}.7" for number in range(60)])
    result = mixture.add_gene_sets(renamed, {"a": ["ENSG00000000001", "ENSG00000000002.3"]})
    assert result["gene_set_member"].values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a GMT file"),
        ("PK\x03\x04", "tab-delimited text"),
        (GMT.replace("\t", ","), "not a GMT file"),
        (GMT.replace("about\t", ""), "genes in its second column"),
        (GMT + "spread\tabout\tgene02\n", "two different sets called 'spread'"),
        (GMT + "late gene01 gene02\n", "has no tabs"),
        (GMT.replace("gene", "10"), "same kind of name"),
    ],
)
def test_bad_gmt_files_name_their_cause(fitted, text, cause):
    with pytest.raises(InputError, match=cause):
        mixture.add_gene_sets(fitted, Upload("sets.gmt", text.encode()))


def test_the_command_takes_both(files, tmp_path):
    (gmt := tmp_path / "sets.gmt").write_text(GMT)
    arguments = "cluster", files / "genes.csv", "--samples", files / "samples.csv", "-o", tmp_path
    code, _, said = terrazzo(*arguments, "--gene-sets", files / "genes.csv")
    assert (code, "not a GMT" in said, (tmp_path / "result.nc").exists()) == (2, True, False)
    assert "'suggested'" in terrazzo(*arguments, "--k", "many")[2]
    assert terrazzo(*arguments, "--gene-sets", gmt, "--k", "suggested", "--iterations", 200)[0] == 0
    table, saved = pd.read_csv(tmp_path / "gene_sets.csv"), tz.load(tmp_path / "result.nc")
    pd.testing.assert_frame_equal(table, mixture.over_representation(saved, 6), check_dtype=False)
    assert table[table["q"] < 0.05]["gene_set"].tolist() == ["<b>first"]
    report = (tmp_path / "report.html").read_text("utf-8")
    assert ("&lt;b&gt;first" in report, "<b>first" in report) == (True, False)


def test_the_page_takes_both(tmp_path, monkeypatch):
    shown = MixturePage(xr.DataArray(nested(3, 2), dims=("gene", "condition", "replicate")))
    shown.settings.controls["iterations"].value = 200
    shown.run()
    shown.wait()
    shown.gene_sets.take(Upload("bad.gmt", b"a,b"))
    assert "gene_set" not in shown.wait().dims
    assert "not a GMT" in shown.error
    shown.gene_sets.take(Upload("a.gmt", "\t".join(["a", "", *map(str, range(30))]).encode()))
    shown.wait()
    shown.suggestion.param.trigger("clicks")
    assert shown.wait().attrs["groups"] == 3
    table = pd.read_csv(io.BytesIO(shown.keep.content("gene_sets.csv")))
    assert table[["overlap", "size"]].to_numpy().tolist() == [[30, 32]]
    shown.run()
    assert "gene_set" in shown.wait().dims
    shown.close()

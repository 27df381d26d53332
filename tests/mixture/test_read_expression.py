import numpy as np
import pandas as pd
import pytest
import xarray as xr

from terrazzo import InputError
from terrazzo.io.content import Upload
from terrazzo.io.expression.read import read_expression

WIDE = """gene,wt_1,wt_2,wt_3,ko_1,ko_2
NA,0.5,1.5,2.5,-1.25,
007,3.0,NA,4.0,6.5,7.5
Cd8+,1.0,2.0,0.0,9.0,8.0
"""
SHEET = "sample,condition\nko_2,ko\nwt_3,wt\nwt_1,wt\nko_1,ko\nwt_2,wt\n"
NAN = np.nan
EXPECTED = xr.DataArray(
    [
        [[0.5, 1.5, 2.5], [-1.25, NAN, NAN]],
        [[3, NAN, 4], [6.5, 7.5, NAN]],
        [[1, 2, 0], [9, 8, NAN]],
    ],
    {"gene": ["NA", "007", "Cd8+"], "condition": ["wt", "ko"], "replicate": [1, 2, 3]},
)


def read(text, samples=None, **options):
    sheet = samples and Upload("samples.csv", samples.encode())
    return read_expression(Upload("genes.csv", text.encode()), samples=sheet, **options)


def told(data):
    return " ".join(data.attrs["notes"])


@pytest.fixture
def frame():
    rows = [line.split(",") for line in WIDE.splitlines()]
    table = pd.DataFrame(rows[1:], columns=rows[0]).set_index("gene")
    return table.apply(pd.to_numeric, errors="coerce")


@pytest.mark.parametrize("sheet", [None, SHEET, SHEET.replace("sample,condition", "id,genotype")])
@pytest.mark.parametrize(
    "text",
    [
        WIDE,
        WIDE.replace(",", ";").replace(".", ","),
        WIDE.replace(",", "\t").replace("gene\t", ""),
        WIDE.replace("gene", ""),
        "My experiment\n\n" + WIDE.replace("gene", "Gene ID"),
    ],
)
def test_wide_tables(text, sheet):
    xr.testing.assert_equal(read(text, sheet), EXPECTED)


def test_workbook_and_frame(frame, tmp_path):
    frame.to_excel(tmp_path / "genes.xlsx")
    for source in (frame, frame.rename_axis(None), tmp_path / "genes.xlsx"):
        xr.testing.assert_equal(read_expression(source), EXPECTED)


@pytest.mark.parametrize(
    "columns", [["sample"], ["sample", "condition"], ["condition", "replicate"], ["condition"]]
)
def test_long_tables(frame, columns):
    rows = frame.reset_index().melt("gene", var_name="sample")
    rows[["condition", "replicate"]] = rows["sample"].str.split("_", expand=True)
    xr.testing.assert_equal(read(rows[["gene", *columns, "value"]].to_csv(index=False)), EXPECTED)
    if len(columns) == 2:
        with pytest.raises(InputError, match="several values of '007'"):
            read_expression(pd.concat([rows, rows[1:2]])[["gene", *columns, "value"]])


@pytest.mark.parametrize("packed", [False, True])
def test_anndata(frame, tmp_path, packed):
    import anndata
    from scipy.sparse import csr_matrix

    values = csr_matrix(frame.T.to_numpy()) if packed else frame.T.to_numpy()
    obs = pd.DataFrame({"line": ["wt"] * 3 + ["ko"] * 2}, list("abcde"))
    data = anndata.AnnData(values * 2, obs, pd.DataFrame(index=frame.index), layers={"log": values})
    data.write_h5ad(tmp_path / "genes.h5ad")
    for source in (data, tmp_path / "genes.h5ad"):
        xr.testing.assert_equal(read_expression(source, condition="line"), EXPECTED * 2)
        xr.testing.assert_equal(read_expression(source, condition="line", layer="log"), EXPECTED)
        with pytest.raises(InputError, match="there is 'log'"):
            read_expression(source, layer="raw")


@pytest.mark.parametrize(
    ("names", "conditions"),
    [
        ("wt_0_r1 wt_0_r2 wt_15_r1 wt_15_r2", "wt_0 wt_15"),
        ("t1.rep1 t2.rep1 t1.rep2 t2.Rep2", "t1 t2"),
        ("ctrl1 ctrl2 drug1 drug3", "ctrl drug"),
        ("gal1_1 gal1_2 gal10_1 gal10_2", "gal1 gal10"),
        ("t0h_1 t0h_2 t2h_1 t2h_2", "t0h t2h"),
        ("WT_1 WT_2 D_1 D_2", "WT D"),
        ("gal+_1 gal+_2 gal-_1 gal-_2", "gal+ gal-"),
        ("wt wt ko ko", "wt ko"),
        ("wt wt.1 ko ko.1", "wt ko"),
        ("t0 t10 t20 t30", None),
        ("S1 S2 S3 S4", None),
        ("wt_0 wt_15 ko_0 ko_15", None),
        ("wt_day1 wt_day2 ko_day1 ko_day2", None),
        ("wt_day_1 wt_day_2 ko_day_1 ko_day_2", None),
        ("wt_0.1 wt_0.2 ko_0.1 ko_0.2", None),
        ("start middle late end", None),
    ],
)
def test_replicates_from_names(names, conditions):
    text = f"gene,{names.replace(' ', ',')}\na,1,2,3,4\nb,4,3,2,0\n"
    assert list(read(text)["condition"]) == (conditions or names).split()
    assert read(text, replicates=False).shape == (2, 4, 1)


def test_a_sheet_with_several_factors():
    sheet = "run,group,hour,rep\nwt_1,a,0,1\nwt_2,a,0,2\nwt_3,a,2,1\nko_1,b,0,1\nko_2,b,0,2\n"
    with pytest.raises(InputError, match=r"'wt_3' has the same 'group' and 'rep'.*condition="):
        read(WIDE, sheet)
    assert list(read(WIDE, sheet, condition=["group", "hour"])["condition"]) == [
        "a_0",
        "a_2",
        "b_0",
    ]
    with pytest.raises(InputError, match="no column called 'condition'"):
        read(WIDE, sheet.replace("group", "line"))


def test_samples_that_do_not_match():
    short = SHEET.replace("wt_3,wt\n", "")
    with pytest.raises(InputError, match=r"lacks these samples \(1\): 'wt_3'"):
        read(WIDE, short)
    assert read(WIDE, short, ignore="wt_3").shape == (3, 2, 2)
    assert "left out: 'wt_3'" in told(read(WIDE, short + "wt_3,\n"))
    assert "table lacks: 'ko_3'" in told(read(WIDE, SHEET + "ko_3,ko\n"))
    with pytest.raises(InputError, match="several conditions for 'ko_1'"):
        read(WIDE, SHEET + "ko_1,wt\n")
    xr.testing.assert_equal(read(WIDE.replace("_", "."), SHEET.replace("_", "-")), EXPECTED)


def test_stray_spaces_and_row_numbers_change_nothing():
    sheet = SHEET.replace(",wt", ",wild type").replace(" ", "\N{NO-BREAK SPACE}", 1)
    assert read(WIDE, sheet)["condition"].values.tolist() == ["wild type", "ko"]
    assert read("X,gene,a,b\n1,p,1,2\n2,q,2,5\n3,r,4,1\n4,s,0,2\n").shape == (4, 2, 1)


def test_duplicate_genes():
    text = WIDE + "Cd8+,3,2,2,1,2\n"
    with pytest.raises(InputError, match=r"several rows \(1\): 'Cd8\+'"):
        read(text)
    assert read(text, duplicates="mean")[2, 0].values.tolist() == [2, 2, 1]
    assert read(text, duplicates="sum")[2, 0].values.tolist() == [4, 4, 2]
    assert read(text, duplicates="separate")["gene"][3] == "Cd8+ (2)"


@pytest.mark.parametrize("word", ["low", "#DIV/0!", "-Inf", "<0.1"])
def test_text_among_the_numbers(word):
    with pytest.raises(InputError, match=f"'ko_1' holds '{word}' in place of a number, for '007'"):
        read(WIDE.replace("6.5", word))


def test_constant_and_empty_genes_are_named():
    data = read(WIDE + "flat,2,2,2,,2\nblank,,,,,\n")
    xr.testing.assert_equal(data, EXPECTED)
    assert "constant are left out (1): 'flat'" in told(data)
    assert "no value are left out (1): 'blank'" in told(data)
    scaled = read(WIDE + "level,1,2,3,2,2\n", scale=True)
    assert "'level'" in told(scaled)
    np.testing.assert_allclose(scaled.mean("replicate"), [[1, -1], [-1, 1], [-1, 1]])


def test_ids_that_a_spreadsheet_made_dates_are_named(frame):
    data = read_expression(frame.rename(index={frame.index[0]: "1-Mar"}))
    assert "look like dates (1): '1-Mar'" in " ".join(data.attrs["notes"])


def test_counts_are_normalised_and_logged():
    rng = np.random.default_rng(0)
    levels = rng.integers(20, 500, (40, 1)) * np.ones(4, int)
    levels[0, 2:] *= 50  # would throw out a normalisation by totals
    table = pd.DataFrame(levels * [1, 2, 4, 2], columns=["a_1", "a_2", "b_1", "b_2"])
    table = table.rename("g{}".format).rename_axis("Geneid")
    table.loc["rare"], table.loc["__no_feature"] = [0, 1, 0, 3], [9000, 100, 5, 70]
    table = table.assign(Chr=1, Start=range(42), Length=range(1000, 1042), about="a protein")
    data = read("# Program:featureCounts v2.0\n" + table.to_csv(sep="\t"))
    np.testing.assert_allclose(data.values.reshape(40, 4), np.log2(2 * levels + 1))
    assert all(word in told(data) for word in ("raw counts", "'rare'", "'Length'", "no_feature"))
    assert read_expression(table, counts=False)[1, 0, 0] == levels[1, 0]


def test_top_prefers_response_to_noise():
    text = (
        "gene,a_1,a_2,b_1,b_2\nnoisy,-9,9,-6,12\nup,0,0.1,2,2.1\nstill,0,0.1,0.1,0\ndown,1,1,0,0\n"
    )
    assert list(read(text, top=2)["gene"]) == ["up", "down"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene,note\na,x\nb,y\n", "no column of measurements"),
        ("a,b\n1,2\n3,4\n", "gene ids"),
        (WIDE + ",1,2,3,4,5\n", "blank in data row 4"),
        ("gene,a,b\nx,1,1\ny,2,2\n", "only rows that are constant"),
        ("gene,a,b\nx,0,100\ny,0,200\n", "no counts at all: 'a'"),
        ("sample,condition,g1,g2\ns1,a,1,2\ns2,b,3,4\n", "transpose"),
    ],
)
def test_unusable_tables(text, message):
    with pytest.raises(InputError, match=message):
        read(text)

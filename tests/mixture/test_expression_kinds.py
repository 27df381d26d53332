"""Tables and sample sheets as sequencing pipelines, repositories and spreadsheets write them."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from terrazzo import InputError
from terrazzo.io.content import Upload
from terrazzo.io.expression.read import read_expression

NAMES = ["wt_1", "wt_2", "wt_3", "ko_1", "ko_2", "ko_3"]
CONDITIONS = ["wt"] * 3 + ["ko"] * 3


def table(depth=3, genes=80):
    """No gene responds, but the last three samples were sequenced more deeply."""
    rng = np.random.default_rng(0)
    means = rng.lognormal(5.5, 1.2, (genes, 1)) * np.repeat([1, depth], 3)
    index = pd.Index([f"G{number:03}" for number in range(genes)], name="gene")
    return pd.DataFrame(rng.poisson(means), index, NAMES)


def read(text, samples=None, **options):
    text = text if isinstance(text, str) else text.to_csv(sep="\t")
    if isinstance(samples, dict):
        samples = Upload("sheet.csv", pd.DataFrame(samples).to_csv(index=False).encode())
    return read_expression(Upload("genes.txt", text.encode()), samples=samples, **options)


def blurred(frame, share=1.0):
    rng = np.random.default_rng(1)
    return frame + (rng.random(frame.shape) < share) * rng.random(frame.shape)


def flat(data):
    return data.values.reshape(len(data), -1)


@pytest.mark.parametrize("share", [0.01, 0.3, 0.6])
def test_estimated_counts_are_normalised(share):
    data = read(blurred(table(), share).round(3))
    np.testing.assert_allclose(data, read(table()), atol=0.1)
    assert 25 < (data[:, 1].mean("replicate") > data[:, 0].mean("replicate")).sum() < 55


def test_estimates_that_are_never_whole():
    library = blurred(table()) * 300
    library[:4] = 0
    assert read(library).attrs["quantity"] == "log2 normalised count"
    with pytest.raises(InputError, match=r"3\.0 times.*counts=True.*counts=False"):
        read(blurred(table()))
    np.testing.assert_allclose(read(blurred(table()), counts=True), read(table()), atol=0.1)
    np.testing.assert_allclose(flat(read(blurred(table()), counts=False)), blurred(table()))


@pytest.mark.parametrize(
    "frame",
    [
        (table() / table().sum() * 1e6).round(2),
        (blurred(table(1)) / 7).round(1),
        blurred(table()).add_suffix("_FPKM"),
        np.log2(table() + 1).round(1),
        (blurred(table(1)) * 20).map(lambda value: float(f"{value:.4g}")),
    ],
    ids=["TPM", "FPKM", "named FPKM", "logged", "intensities of four digits"],
)
def test_other_values_stay_as_they_are(frame):
    np.testing.assert_allclose(flat(read(frame)), frame)


@pytest.mark.parametrize(
    "name",
    [
        *("Length", "gene_length_bp", "EffectiveLength", "tx_len", "ENTREZID", "Entrez_Gene_Id"),
        *("NCBI gene ID", "hgnc_id", "gc_content", "start_position", "n_exons", "adj.P.Val"),
    ],
)
def test_numbers_that_describe_genes_are_not_samples(name):
    extra = np.random.default_rng(2).integers(500, 9000, 80)
    xr.testing.assert_equal(read(table().assign(**{name: extra})), read(table()))


def test_an_unknown_column_that_is_unlike_the_samples():
    frame = table().assign(span=np.random.default_rng(2).integers(500, 9000, 80))
    with pytest.raises(InputError, match=r"'span' does not follow.*ignore="):
        read(frame)
    xr.testing.assert_equal(read(frame, ignore="span"), read(table()))
    assert read(frame, {"sample": [*NAMES, "span"], "condition": [*CONDITIONS, "x"]}).shape[1] == 3
    assert read(table().set_axis(["GC", "Len", "start", "end", "ID8", "n"], axis=1)).shape[1] == 6


def test_several_measures_of_each_sample():
    both = pd.concat([table().add_suffix("_count"), (table() / 7).add_suffix("_fpkm")], axis=1)
    with pytest.raises(InputError, match=r"'count', 'fpkm', which value="):
        read(both)
    xr.testing.assert_equal(read(both, value="count"), read(table()))
    with pytest.raises(InputError, match="one sample"):
        read("Name\tLength\tEffectiveLength\tTPM\tNumReads\nt1\t9\t8\t1.5\t70\nt2\t7\t6\t2\t90\n")


@pytest.mark.parametrize("tally", ["__no_feature", "no_feature", "N_noFeature"])
@pytest.mark.parametrize("first", ["G000", "TSPAN6", "Aaas"])
def test_a_table_without_a_header(tally, first):
    frame = table().rename({"G000": first})
    frame.iloc[0] = [200, 200, 210, 620, 600, 600]
    summary = pd.DataFrame([[9000] * 6], [tally], NAMES)
    rows = pd.concat([summary, frame] if tally == "N_noFeature" else [frame, summary])
    data = read(rows.to_csv(sep="\t", header=False))
    assert list(data["gene"]) == list(frame.index)
    np.testing.assert_allclose(flat(data), flat(read(frame)))


def test_a_bad_value_does_not_make_the_first_gene_a_header():
    frame = table().astype(object)
    frame.iloc[0, 0] = "#DIV/0!"
    with pytest.raises(InputError, match="in place of a number, for 'G000'"):
        read(frame.to_csv(header=False))


def test_counts_with_points_between_thousands():
    frame = table().map(lambda count: f"{count:,}".replace(",", "."))
    with pytest.raises(InputError, match=r"thousands.*decimal="):
        read(frame)
    xr.testing.assert_equal(read(frame, decimal=","), read(table()))


def test_a_first_row_that_could_be_either():
    rows = "\nTSPAN6,1,5,2\nDPM1,4,2,8\n"
    for heading in ("gene,0,15,30", "Time,30,0,15", "Locus,0,15,30", ",101,102,103"):
        assert read(heading + rows).shape == (2, 3, 1)
    with pytest.raises(InputError, match=r"header=True.*header=False"):
        read("TNMD,7,3,9" + rows)
    assert len(read("TNMD,7,3,9" + rows, header=True)) == 2
    assert read("TNMD,7,3,9" + rows, header=False)[0].values.ravel().tolist() == [7, 3, 9]


def test_the_strands_of_star_are_not_samples():
    frame = pd.concat([pd.DataFrame([[70] * 3 + [90] * 3], ["N_unmapped"], NAMES), table()])
    for columns in (NAMES[:3], NAMES):
        with pytest.raises(InputError, match="are one sample"):
            read(frame[columns].to_csv(sep="\t", header=False))
    others = [f"column {place}" for place in (2, 3, 5, 6)]
    assert read(frame.to_csv(sep="\t", header=False), ignore=others).shape == (80, 2, 1)


ROWS = ["1.5\t2.5\t3.5\t4", "6\t5.5\t1\t2", "0.5\t7\t3\t9"]
VALUES = [[float(value) for value in row.split()] for row in ROWS]
SAMPLES = "GSM1\tGSM2\tGSM3\tGSM4"
PLAIN = "".join(f"p{place}\t{row}\n" for place, row in enumerate(ROWS))
DESCRIBED = "".join(f"p{place}\t{50 + place * 7}\t{row}\n" for place, row in enumerate(ROWS))
WRAPPED = {
    "GCT 1.2": f"#1.2\n3\t4\nName\tDescription\t{SAMPLES}\n{DESCRIBED}",
    "GCT 1.3": f"#1.3\n3\t4\t1\t2\nid\tcode\t{SAMPLES}\n"
    f"dose\tna\t0\t0\t10\t10\nwell\tna\tA\tB\tC\tD\n{DESCRIBED}",
    "series": '!Series_contributor\t"A,,B"\n' * 150 + f"!Sample_geo_accession\t{SAMPLES}\n"
    '!Sample_characteristics_ch1\t"dose: 0"\t"dose: 0"\t"dose: 10"\t"dose: 10"\n'
    f'!series_matrix_table_begin\n"ID_REF"\t{SAMPLES}\n{PLAIN}!series_matrix_table_end\n',
    "GDS": "^DATASET = GDS1\n"
    + "".join(
        f"^SUBSET = s\n!subset_description = {dose}\n!subset_sample_id = {ids}\n"
        "!subset_type = dose\n"
        for dose, ids in ((0, "GSM1,GSM2"), (10, "GSM3,GSM4"))
    )
    + f"!dataset_table_begin\nID_REF\tGI\t{SAMPLES}\n{DESCRIBED}!dataset_table_end\n",
}


@pytest.mark.parametrize("kind", WRAPPED)
def test_gct_and_geo(kind):
    text = WRAPPED[kind]
    packed = Upload("genes.gz", gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    for data in (read(text), read_expression(packed)):
        assert flat(data).tolist() == VALUES
        assert list(data["gene"]) == ["p0", "p1", "p2"]
    if kind != "GCT 1.2":
        assert list(read(text, condition="dose")["condition"]) == ["0", "10"]
    with pytest.raises(InputError, match="cut short"):
        read(text[: text.index("p2\t")])


@pytest.mark.parametrize("kind", ["GCT 1.2", "GCT 1.3"])
def test_gct_from_a_spreadsheet(kind):
    cells, book = pd.DataFrame(row.split("\t") for row in WRAPPED[kind].splitlines()), io.BytesIO()
    cells.to_excel(book, header=False, index=False)
    assert flat(read(cells.to_csv(header=False, index=False))).tolist() == VALUES
    assert flat(read_expression(Upload("genes.xlsx", book.getvalue()))).tolist() == VALUES


def test_geo_files_without_a_matrix_are_named():
    with pytest.raises(InputError, match="family SOFT"):
        read("^DATABASE = GeoMiame\n^SAMPLE = GSM1\n!sample_table_begin\nID_REF\tVALUE\np\t1\n")
    with pytest.raises(InputError, match="supplementary"):
        read(WRAPPED["series"].replace(PLAIN, ""))


@pytest.mark.parametrize(
    ("column", "listed"),
    [
        ("00{n}", "{n}"),
        ("{n}", "{n}.0"),
        ("X{n}", "{n}"),
        ("X00{n}", "{n}"),
        ("X{n}h..a.", "{n}h (a)"),
        ("CD4+ {s}", "CD4..{s}"),
        ("bam/{s}.sorted.bam", "{s}"),
        ("C:\\run 1\\{s}_Aligned.sortedByCoord.out.bam", "{s}"),
        ("X.data.run1.{s}.hg38.bam", "{s}"),
        ("out/{s}/accepted_hits.bam", "{s}"),
        ("{s}_S{n}_L001.bam", "{s}"),
        ("bam/{n}.bam", "00{n}"),
        ("bam/{s}.bam", "/data/{s}.bam"),
        ("{s}", "counts/{s}.htseq.txt"),
    ],
)
def test_ids_that_a_program_changed(column, listed):
    def spell(form):
        return [form.format(n=place + 1, s=name) for place, name in enumerate(NAMES)]

    sheet = {"id": ["spare", *spell(listed)[::-1]], "condition": ["x", *CONDITIONS[::-1]]}
    xr.testing.assert_equal(read(table().set_axis(spell(column), axis=1), sheet), read(table()))


@pytest.mark.parametrize(
    ("columns", "ids"),
    [
        (["07", "007"], ["7", "8"]),
        (["a.1", "b"], ["a-1", "a+1", "b"]),
        (["a+", "b"], ["a-", "b"]),
        (["wt_1.bam", "ko_2.bam"], ["1", "2"]),
        (["wt_10.bam", "b.bam"], ["wt_1", "b"]),
        (["a_L1.bam", "a_L2.bam"], ["a", "b"]),
    ],
)
def test_ids_that_are_ambiguous_do_not_match(columns, ids):
    frame = table()[NAMES[:2]].set_axis(columns, axis=1)
    with pytest.raises(InputError, match=r"lacks these samples|No column"):
        read(frame, {"sample": ids, "condition": list("xyz")[: len(ids)]})


def test_the_right_key_or_none():
    frame, order = table().set_axis(range(1, 7), axis=1), [4, 5, 6, 1, 2, 3]
    sheet = {"": range(1, 7), "sample": order, "condition": CONDITIONS[::-1]}
    xr.testing.assert_equal(read(frame, sheet), read(table()))
    with pytest.raises(InputError, match="No column"):
        read(frame, sheet | {"sample": list("uvwxyz")})
    with pytest.raises(InputError, match="No column"):
        read(frame, {"": range(1, 7), "tube": list("uvwxyz"), "condition": CONDITIONS})
    xr.testing.assert_equal(read(frame, {"id": range(1, 7), "group": CONDITIONS}), read(table()))
    sheet = {"place": [2, 1, 3, 4, 5, 6], "tube": order, "condition": CONDITIONS[::-1]}
    with pytest.raises(InputError, match="Choose one with sample="):
        read(frame, sheet)
    xr.testing.assert_equal(read(frame, sheet, sample="tube"), read(table()))
    with pytest.raises(InputError, match="sample='vial' is not a column"):
        read(frame, sheet, sample="vial")


def test_samples_are_left_out_only_when_asked():
    for sheet in (
        {"sample": NAMES[::3], "condition": ["wt", "ko"]},
        {"sample": NAMES, "condition": ["wt", "", "", "ko", "", ""]},
    ):
        with pytest.raises(InputError, match=r"'wt_2'.*allow_unmatched=True"):
            read(table(), sheet)
        data = read(table(), sheet, allow_unmatched=True)
        assert data.shape == (80, 2, 1)
        assert "'wt_2'" in " ".join(data.attrs["notes"])
    spare = {"sample": [*NAMES, "x", "x"], "condition": [*CONDITIONS, "wt", "ko"]}
    spare["rep"] = [1, 2, 3, 1, 2, 3, 1, 1]
    xr.testing.assert_equal(read(table(), spare), read(table()))


def test_file_names_show_replicates():
    frame = table().rename(columns="bam/{}.hg38.sorted.bam".format)
    xr.testing.assert_equal(read(frame), read(table()))


@pytest.mark.parametrize(
    ("name", "levels"),
    [("time", "012012"), ("Dose (uM)", "001001"), ("timePoint", "abcabc"), ("light", "aabbaa")],
)
def test_a_second_factor_is_not_pooled_unasked(name, levels):
    groups = list("xxxxyy") if name == "light" else CONDITIONS
    sheet = pd.DataFrame({"sample": NAMES, "condition": groups, name: list(levels)})
    long = table().reset_index().melt("gene", var_name="sample").merge(sheet)
    for source, samples in ((table(), sheet), (long, None), (long.drop(columns="sample"), None)):
        with pytest.raises(InputError, match=r"may not be replicates.*condition="):
            read_expression(source, samples=samples)
        both = read_expression(source, samples=samples, condition=["condition", name])
        assert both.sizes["condition"] == len(set(zip(groups, levels, strict=True)))
        assert read_expression(source, samples=samples, condition="condition").shape[1] == 2


@pytest.mark.parametrize("called", ["condition", "genotype"])
def test_what_replicates_may_differ_in(called):
    others = {"batch": "aabaab", "Lane": "121212", "sex": "FFMFFM", "mouse_id": "123123"}
    sheet = {"sample": NAMES, called: CONDITIONS} | {k: list(v) for k, v in others.items()}
    xr.testing.assert_equal(read(table(), sheet), read(table()))

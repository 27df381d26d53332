"""Tables of several images: told apart by the cells as well as by the columns' names."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import terrazzo as tz
from locations import SHARED, needs_shared
from readers.tables import document, notes, text
from terrazzo import InputError, read_cells


def tissue(seed, *, solid=False, side=20):
    """Cells at random or, if solid, keeping their distance as real ones do."""
    rng = np.random.default_rng(seed)
    grid = np.indices((side, side)).reshape(2, -1).T
    if solid:
        points = grid + rng.uniform(0, 0.5, 2) + rng.uniform(0, 0.5, grid.shape)
        points = rng.permutation(points)
    else:
        points = rng.uniform(0, side, grid.shape)
    x, y = points.T * 10
    return pd.DataFrame({"x": x, "y": y, "cell_type": rng.choice(["B", "T", "tumour"], x.size)})


def stacked(count=3, column="scan", **options):
    parts = [tissue(seed, **options).assign(**{column: f"s{seed}"}) for seed in range(count)]
    return pd.concat(parts, ignore_index=True)


def shuffled(table):
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def images(table, **options):
    cells = read_cells(table, **options)
    return cells["image"].nunique() if "image" in cells else 1


def tiled(column):
    table = tissue(0, side=30)
    return table.assign(**{column: table["x"] // 100 * 3 + table["y"] // 100}).sort_values(column)


@pytest.mark.parametrize("column", ["orig.ident", "region", "Section ID", "well", "Metadata_Site"])
def test_blocks_of_rows_under_a_telling_name_are_images(column):
    cells = read_cells(text(stacked(column=column).to_csv(index=False)))
    assert cells["image"].value_counts().to_dict() == {"s0": 400, "s1": 400, "s2": 400}
    assert cells.attrs["columns"]["image"] == column


def test_blocks_of_rows_under_any_other_name_are_asked_about():
    table = stacked(column="Objektträger")
    with pytest.raises(InputError, match=r"blocks of rows.*image='Objektträger'.*image=''"):
        read_cells(table)
    assert images(table, image="Objektträger") == 3
    assert images(table, image="") == 1


@pytest.mark.parametrize("ids", ["cell_id", "ObjectNumber", "label"])
def test_repeated_ids_tell_images_apart_in_any_order(ids):
    table = stacked(column="q").assign(**{ids: np.tile(range(400), 3)})
    assert images(shuffled(table)) == 3


def test_cells_that_collide_tell_images_apart_in_any_order():
    assert images(shuffled(stacked(column="q", solid=True))) == 3


def test_two_columns_may_make_an_image_together():
    table = stacked(8, solid=True, side=14)
    number = pd.factorize(table.pop("scan"))[0]
    for rows in (
        table.assign(p=number // 4, q=number % 4),
        shuffled(table.assign(p=number // 4, q=number % 4)),
    ):
        assert images(rows) == 8


def test_the_column_of_images_wins_over_coarser_and_finer_ones():
    table = stacked(4, column="acq")
    table["sex"] = table["acq"].map({"s0": "F", "s1": "F", "s2": "M", "s3": "M"})
    table["tile"] = table["acq"] + (table["x"] > 100).astype(str)
    assert read_cells(table.sort_values("tile")).attrs["columns"]["image"] == "acq"


@pytest.mark.parametrize("constant", ["sample", "sample_name", "image"])
def test_a_constant_column_hides_no_other(constant):
    assert images(shuffled(stacked(column="roi")).assign(**{constant: "one"})) == 3


def test_fields_whose_numbers_recur_among_slides():
    table = stacked(4, column="fov")
    number = pd.factorize(table["fov"])[0]
    table = table.assign(slide=number // 2, fov=number % 2)
    assert images(table) == images(table, image="fov") == images(table, image="slide") == 4
    assert images(table, image=["fov", ""]) == 2


def test_joined_names_never_run_together():
    table = stacked(2).assign(a=np.repeat(["1_1", "1"], 400), b=np.repeat(["1", "1_1"], 400))
    assert images(table, image=["a", "b"]) == 2


def test_ids_that_start_afresh_with_no_column_are_asked_about():
    table = stacked().drop(columns="scan").assign(cell_id=np.tile(range(400), 3))
    with pytest.raises(InputError, match=r"repeat each other.*no column.*image=''"):
        read_cells(table)
    assert images(read_cells(table, image="")) == 1


@pytest.mark.parametrize("column", ["fov", "roi", "tile", "region"])
def test_adjoining_fields_are_one_image(column):
    table = tiled(column)
    assert images(table.assign(cell_id=table.groupby(column).cumcount())) == 1
    assert images(table, image=column) == 9


def test_adjoining_fields_stay_within_their_slides():
    table = pd.concat([tiled("fov").assign(slide=name) for name in "ab"], ignore_index=True)
    table.loc[table["slide"] == "b", "x"] += 3
    assert set(read_cells(table)["image"]) == {"a", "b"}


def test_fields_that_lie_apart_stay_images():
    table = stacked(column="fov")
    assert images(table.assign(x=table["x"] + 500 * pd.factorize(table["fov"])[0])) == 3


@pytest.mark.parametrize("column", ["TMA Core", "core"])
def test_cores_are_images_even_where_they_touch(column):
    assert images(tiled(column).assign(Image="tma.svs")) == 9


@pytest.mark.parametrize("solid", [False, True])
@pytest.mark.parametrize("order", [None, "cell_type", "extra"])
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("Ki67", lambda table, rng: rng.integers(0, 2, len(table))),
        ("q", lambda table, rng: rng.choice(["pos", "neg"], len(table))),
        ("q", lambda table, rng: rng.random(len(table)) < 0.3),
        ("q", lambda table, rng: table["cell_type"] + rng.choice(["1", "2"], len(table))),
        ("q", lambda table, rng: table["cell_type"].replace({"B": "immune", "T": "immune"})),
        ("seurat_clusters", lambda table, rng: rng.integers(0, 9, len(table))),
        ("area", lambda table, rng: rng.integers(20, 50, len(table))),
        ("q", lambda table, rng: np.where(table["x"] + table["y"] > 300, "stroma", "nest")),
    ],
)
def test_markers_subtypes_and_compartments_are_no_images(solid, order, name, make):
    table = tissue(1, solid=solid, side=30)
    table["extra"] = make(table, np.random.default_rng(2))
    table = table.sort_values(order) if order else table
    assert images(table.rename(columns={"extra": name})) == 1


def test_cells_that_make_room_for_each_other_are_one_tissue():
    table = tissue(1, solid=True, side=30)
    table["z"] = np.random.default_rng(0).integers(1, 4, len(table))  # each cell's best focus
    assert images(table) == images(table.sort_values("z")) == 1


def test_planes_are_images_or_asked_about():
    table = stacked(column="z").assign(z=np.repeat([0, 1.5, 3], 400))
    assert images(table) == 3
    with pytest.raises(InputError, match="image='z'"):
        read_cells(shuffled(table))
    qupath = {"x": "Centroid X µm", "y": "Centroid Y µm", "z": "Z-slice"}
    assert images(shuffled(table).rename(columns=qupath)) == 3
    obs = table[["cell_type"]]
    assert (
        images(SimpleNamespace(obs=obs, obsm={"spatial": table[["x", "y", "z"]].to_numpy()})) == 3
    )
    with pytest.raises(InputError, match="x='spatial_z'"):
        read_cells(SimpleNamespace(obs=obs, obsm={"spatial": table[["z", "y", "x"]].to_numpy()}))


def test_planes_of_qupath_geojson():
    point = {"type": "Point", "coordinates": [1, 2]}
    features = [
        {"geometry": geometry, "properties": {"objectType": "cell"}}
        for geometry in (point, {**point, "plane": {"c": -1, "z": 2, "t": 0}})
    ]
    assert read_cells(document(features))["image"].tolist() == ["0", "2"]


def test_spatialdata_names_its_own_column(tmp_path):
    anndata = pytest.importorskip("anndata")
    table = shuffled(stacked(column="element")).rename(index=str)
    data = anndata.AnnData(
        obs=table[["cell_type", "element"]],
        obsm={"spatial": table[["y", "x"]]},
        uns={"spatialdata_attrs": {"region_key": "element"}},
    )
    data.write_h5ad(tmp_path / "table.h5ad")
    for source in (data, tmp_path / "table.h5ad"):
        cells = read_cells(source)
        assert cells["image"].tolist() == table["element"].tolist()
        assert cells["x"].tolist() == table["x"].tolist()


@pytest.mark.parametrize("column", ["FOV", "section"])
def test_the_labels_may_hold_the_images(column):
    table = stacked(column=column).assign(ID=range(1200))
    cells, labels = table[["ID", "x", "y"]], shuffled(table[["ID", column, "cell_type"]])
    assert read_cells(cells, labels=labels)["image"].tolist() == table[column].tolist()
    partial = read_cells(cells, labels=labels[:1000], image=column)
    assert len(partial) == 1000
    assert "left out" in notes(partial)


def test_a_plain_dataframe_is_held_to_the_same():
    table = stacked().rename(columns={"cell_type": "cell_class"})
    with pytest.raises(InputError, match="'scan'"):
        tz.potts.fit(table)
    with pytest.raises(InputError, match="'scan'"):
        tz.scan.cells(table, cell_class="B")
    study = tz.cohort.fit(table.assign(image="one"), measures=["shares"])
    assert study.sizes["image"] == 3


@needs_shared
@pytest.mark.parametrize("cohort", ["colon", "pancreas"])
def test_real_images_under_a_name_that_says_nothing(cohort):
    table = pd.read_csv(SHARED / "cohorts" / cohort / "cells.csv.gz", nrows=12_000)
    table = table.drop(columns="patient").rename(columns={"image": "q"})
    assert images(shuffled(table)) == table["q"].nunique() > 2
    one = table[table["q"] == table["q"][0]]
    assert images(one.assign(q=np.arange(len(one)) % 2).sort_values("q")) == 1


@pytest.mark.parametrize("pattern", ["{image}_{cell}-1", "c{cell}-{image}", "run_{image}_{cell}"])
def test_images_named_only_within_the_ids(pattern):
    table = stacked()
    table.index = [pattern.format(image=name, cell=n) for n, name in enumerate(table.pop("scan"))]
    cells = read_cells(text(table.to_csv()))
    assert cells["image"].value_counts().tolist() == [400] * 3
    assert images(text(table.to_csv()), image=cells.attrs["columns"]["image"]) == 3


def test_blocks_of_rows_that_collide_are_asked_about_without_any_column():
    with pytest.raises(InputError, match=r"closer than cells can lie.*no column.*image=''"):
        read_cells(stacked(solid=True).drop(columns="scan"))


def test_images_that_overlap_only_in_part():
    small = tissue(1, solid=True, side=18).assign(q="pre")
    table = pd.concat([tissue(0, solid=True, side=45).assign(q="post"), small]).sort_values("y")
    assert images(table.reset_index(drop=True)) == 2


def test_fine_compartments_under_a_name_for_images_are_one_tissue():
    table = tissue(0)
    region = np.where(np.sin(table["x"] / 5) * np.sin(table["y"] / 5) > 0, "Tumor", "Stroma")
    assert images(table.assign(region=region).sort_values("region")) == 1

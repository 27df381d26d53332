"""A slide of far-apart pieces costs what its tissue does, and all stays at its true place."""

import io

import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image
from scipy import ndimage

import terrazzo as tz
from potts.helpers import quick_fit
from terrazzo.plots.potts.tissue import TissueMaps
from terrazzo.plots.scan.maps import clusters
from terrazzo.potts.binning import prepare
from terrazzo.potts.settings import Settings
from terrazzo.potts.summaries import thumbnail, thumbnail_frame
from terrazzo.potts.wording import facts
from terrazzo.scan.label_images import label_bytes
from terrazzo.tissue.settings import Placement

SIDE = 200
# No two share a row or a column, so dropping empty ones would not do.
CORNERS = np.array([(0, 0), (70_000, 70_000), (20_000, 50_000), (45_000, 9_000), (9_000, 30_000)])


def slide(corners=CORNERS, count=1600):
    """Pieces in stripes of two classes. The third piece's right half has a class of its own."""
    rng = np.random.default_rng(0)
    piece = np.arange(len(corners)).repeat(count)
    x, y = rng.uniform(0, SIDE, (2, piece.size))
    classes = np.where((piece == 2) & (x > SIDE / 2), "c", np.where(y // 40 % 2, "a", "b"))
    return pd.DataFrame(
        {"x": x + corners[piece, 0], "y": y + corners[piece, 1], "cell_class": classes}
    )


def area(collection):
    return shapely.union_all(
        [shapely.geometry.shape(f["geometry"]) for f in collection["features"]]
    )


def drawn_at(source, x, y):
    """The value that a figure's images show at a point."""
    for image, left, top, width, height in zip(
        *map(source.get, ["image", "x", "y", "dw", "dh"]), strict=True
    ):
        if 0 <= x - left < width and 0 <= y - top < height:
            row, column = (y - top) / height * image.shape[0], (x - left) / width * image.shape[1]
            return image[int(row), int(column)]
    return None


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A saved fit, whose AOI is set to the sites of class c."""
    path = tmp_path_factory.mktemp("pieces") / "fit.nc"
    tz.save(quick_fit(slide(), iterations=60, spacing=10), path)
    result = tz.load(path)
    inside = (result["x"] > 20_100) & (abs(result["y"] - 50_100) < 500)
    return result.assign(aoi_probability=inside.astype(float).where(result["tissue"]))


def test_size_follows_the_tissue_and_pieces_stay_apart(fitted):
    assert facts(fitted)["Lattice"].startswith("7021 × 7021")
    assert fitted["tissue"].size < 1.5 * fitted["tissue"].sum()
    assert ndimage.label(fitted["tissue"], np.ones((3, 3)))[1] == len(CORNERS)
    assert fitted["cell_used"].all()
    sites = tz.potts.class_map(fitted).to_dataframe().query("class_map == 'c'")
    assert sites[["x", "y"]].median().tolist() == pytest.approx([20_150, 50_100], abs=15)


@pytest.mark.parametrize("options", [{}, {"model": "published", "tau": 1.0, "tau_radius": 4}])
def test_packing_keeps_every_site_and_count(options, monkeypatch):
    rng, settings = np.random.default_rng(1), Settings.among({"spacing": 10, **options})
    cells = slide(CORNERS // 40)
    debris = cells[:150].assign(x=rng.uniform(0, 1900, 150), y=rng.uniform(0, 1900, 150))
    cells = pd.concat([cells, debris])
    whole = prepare(cells, settings)
    monkeypatch.setattr("terrazzo.potts.binning.MAX_SITES", 100)
    packed = prepare(cells, settings)
    assert whole.lattice.packing is None
    rows, columns = packed.lattice.packing.steps[:, packed.present].astype(int)
    assert (packed.used == whole.used).all()
    assert packed.present.sum() == whole.present.sum() == whole.present[rows, columns].sum()
    assert (packed.counts[:, packed.present] == whole.counts[:, rows, columns]).all()

    def near_pairs(present):
        reach = np.ones((11, 11) if options else (3, 3))
        return ndimage.correlate(present * 1.0, reach, mode="constant")[present].sum()

    assert near_pairs(packed.present) == near_pairs(whole.present)


@pytest.mark.usefixtures("short_runs_agree")
def test_cells_and_outlines_are_at_their_places(fitted):
    table = tz.potts.cell_table(fitted)
    clear = (table["x"] - 20_100).abs() > 10
    assert (table["aoi_probability"][clear].round(6) == (table["cell_class"] == "c")[clear]).all()
    shape = area(tz.potts.aoi_geojson(fitted))
    assert shape.bounds == pytest.approx((20_100, 50_000, 20_200, 50_200), abs=16)
    assert "in the lower left of the image" in " ".join(tz.potts.describe(fitted))


def test_the_ground_between_pieces_changes_no_finding():
    far, near = (
        quick_fit(slide(at), regions=1, spacing=10, iterations=600)
        for at in (CORNERS, CORNERS // 500 * 10)
    )
    assert (far["x"].ndim, near["x"].ndim) == (2, 1)
    assert tz.potts.summary(far)["mean"][0] == pytest.approx(
        tz.potts.summary(near)["mean"][0], abs=0.1
    )
    links = [tz.potts.neighbour_check(one, replicates=100)["expected"][0] for one in (far, near)]
    assert links[0] == pytest.approx(links[1], rel=0.05)


def test_a_cell_on_the_empty_ground_has_no_probability():
    stray = pd.DataFrame({"x": [30_000.0], "y": [30_000.0], "cell_class": "a"})
    table = tz.potts.cell_table(quick_fit(pd.concat([slide(), stray]), iterations=2))
    assert table["aoi_probability"].isna().tolist() == [False] * 8000 + [True]


@pytest.mark.usefixtures("short_runs_agree")
def test_maps_draw_each_piece_at_its_place(fitted):
    maps = TissueMaps(slide(count=13_000))
    painted = maps.cells.renderers[1].data_source.data
    assert max(painted["dw"]) < 1.1 * SIDE
    maps.preview(prepare(slide(), Settings.among({"spacing": 25})))
    assert drawn_at(maps.aoi.figure.select_one({"name": "lattice"}).data, 45_100, 9_100) > 5
    maps.show(fitted)
    for source, values in (maps.aoi.source.data, (0, 1)), (maps.classes.source.data, (1, 2)):
        assert (drawn_at(source, 20_030, 50_100), drawn_at(source, 20_170, 50_100)) == values
        assert drawn_at(source, 30_000, 30_000) is None
    assert maps.aoi.border.data["x0"].min() == pytest.approx(20_100, abs=10)


def test_a_thumbnail_misses_no_piece(fitted):
    small, (top, left, step) = (
        thumbnail(fitted, fitted["tissue"].values, 64),
        thumbnail_frame(fitted, 64),
    )
    assert max(small.shape) <= 64
    columns, rows = np.rint((CORNERS + SIDE / 2 - (left, top)) / step).astype(int).T
    assert (small[rows, columns] == 1).all()
    assert (small == 1).sum() <= 4 * len(CORNERS)


def test_estimate_and_fields(fitted):
    assert tz.potts.estimate(slide(), spacing=10).sites == fitted["tissue"].sum()
    fields = tz.potts.sample_fields(slide(), count=5, side=150).groupby("image")
    assert len(fields) == 5
    assert ((fields[["x", "y"]].max() - fields[["x", "y"]].min()).stack().between(95, 150)).all()


@pytest.mark.parametrize("search", ["multiscale", "circular"])
def test_a_scan_finds_the_spot_at_its_place(search):
    spots = tz.scan.cells(
        slide(), cell_class="c", spacing=20, search=search, replicates=9, progress=False
    )
    assert spots["zone"].size < 5000
    top = tz.scan.summary(spots).iloc[0]
    assert (top["x"], top["y"]) == pytest.approx((20_150, 50_100), abs=20)
    assert tz.scan.outlines(spots)[0].centroid.coords[0] == pytest.approx((top["x"], top["y"]))
    labels = np.array(Image.open(io.BytesIO(label_bytes(spots, Placement(pixel_size=20)))))
    assert 20 * (np.argwhere(labels == 1).mean(axis=0) + 0.5) == pytest.approx(
        (top["y"], top["x"]), abs=1
    )
    tree = tz.scan.spanning_tree(spots)
    assert np.hypot(tree["x1"] - tree["x0"], tree["y1"] - tree["y0"]).max() == pytest.approx(20)
    drawn = clusters(spots).select_one({"name": "scan image"}).data
    assert (drawn_at(drawn, 20_030, 50_100), drawn_at(drawn, 20_170, 50_100)) == (0, 1)


def test_a_cohort_takes_such_a_slide():
    study = tz.cohort.fit(slide().assign(image="TMA"), iterations=20, chains=1, progress=False)
    assert study["state"].item() == "fitted"
    place = np.argwhere(study["class_map"].values[0] == 2)[0] * study["map_step"].item()
    assert place == pytest.approx((50_100, 20_150), abs=study["map_step"].item())


def test_one_long_piece_may_lie_across_its_box():
    along, across = np.random.default_rng(0).uniform(0, (1050, 4), (20_000, 2)).T
    cells = pd.DataFrame({"x": along + across, "y": along - across, "cell_class": along // 9 % 2})
    tissue = prepare(cells, Settings.among({"spacing": 1}))
    assert tissue.present.size > 1_000_000
    assert tissue.used.mean() > 0.99


def test_too_much_tissue_is_still_refused(monkeypatch):
    monkeypatch.setattr("terrazzo.tissue.lattice.MAX_SITES", 1000)
    with pytest.raises(tz.InputError, match="Choose a spacing larger than 10"):
        quick_fit(slide(), spacing=10)

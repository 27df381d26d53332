"""The public ways to scan an image, a map of regions and a table of cells."""

import pandas as pd

from terrazzo.examples.counties import north_carolina as north_carolina
from terrazzo.io.images.read import ImageSource, as_image
from terrazzo.io.images.read import read_image as read_image
from terrazzo.io.maps.neighbours import EdgeSource
from terrazzo.io.maps.regions import read_regions
from terrazzo.io.maps.satscan import read_satscan as read_satscan
from terrazzo.io.tables.table import TableSource
from terrazzo.run import Progress, Run, blocking, choose_threads
from terrazzo.scan.areas import region_scene
from terrazzo.scan.grids import image_scene, tissue_scene
from terrazzo.scan.job import Scan
from terrazzo.scan.settings import Direction, Null, Score, Search, Settings, Validity


def start_image(
    array: ImageSource,
    *,
    population: ImageSource | float | None = None,
    mask: ImageSource | None = None,
    channel: int | str | None = None,
    series: int | str | None = None,
    search: Search = "multiscale",
    score: Score = "auto",
    null: Null = "auto",
    direction: Direction = "high",
    max_share: float | None = None,
    replicates: int = 999,
    max_clusters: int = 10,
    penalty: float = 0.1,
    validity: Validity = "zhou",
    max_parts: int | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    progress: Progress = True,
) -> Run:
    """Start scanning an image for clusters in the background, and return its `Run`.

    See docs/scan.md for the searches and their sources.

    Args:
        array: Counts or grey values: an array, or a PNG, TIFF, DICOM or NIfTI file. NaN is masked.
            A stack's slices share one test, and no cluster spans two.
        population: Each pixel's population or expected count.
        mask: True, or not 0, where to scan.
        channel: Which of a file's channels, by its number from 0 or its name.
        series: Which of the files' series, acquisitions, echoes or volumes, from 0.
        search: "multiscale", "circular", "uls" (upper level sets), "tree" or "connected-tree".
        score: "poisson", "binomial", "bell" or "gaussian". "auto" tells counts from grey values.
        null: "auto" fits the map's dispersion and correlation. The textbook nulls are "poisson",
            "binomial", "bell", "gaussian", "permutation" and "spectrum".
        direction: "high" for hot spots, or "low" for cold ones.
        max_share: The most of the population that a cluster may hold. By default 0.25 for the
            multiscale search, and 0.5 for the others.
        replicates: Maps to draw from the null. Each is searched in full. 0 skips the test.
        max_clusters: The most clusters to report. They do not overlap.
        penalty: Multiscale search: what each edge on a cluster's boundary takes off its score.
        validity: Tree searches: the index that chooses the cut, "zhou", "mse" or "minimax".
        max_parts: Tree searches: the most parts. By default a quarter of the cells, up to 4,096.
        seed: The same seed gives the same numbers. None picks one, which the result records.
        threads: By default, as many as there are cores.
        progress: True for a bar, False for silence, or a function that takes each `Status`.

    Raises:
        InputError: The data or an option cannot be used.
    """
    settings = Settings.among(locals())
    read = as_image(array, "image", channel=channel, series=series)
    scene = image_scene(read, population, mask, settings)
    return Run(Scan(scene, choose_threads(threads)), progress=progress)


def start_regions(
    table: TableSource,
    edges: EdgeSource | None = None,
    *,
    cases: str | None = None,
    population: str | None = None,
    region: str | None = None,
    x: str | None = None,
    y: str | None = None,
    degrees: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    allow_unmatched: bool = False,
    search: Search = "multiscale",
    score: Score = "auto",
    null: Null = "auto",
    direction: Direction = "high",
    max_share: float | None = None,
    replicates: int = 999,
    max_clusters: int = 10,
    penalty: float = 0.1,
    validity: Validity = "zhou",
    max_parts: int | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    progress: Progress = True,
) -> Run:
    """Start scanning a map of regions for clusters in the background, and return its `Run`.

    The options from `search` on are those of `terrazzo.scan.image`.

    Args:
        table: One row for each region: a DataFrame, a table's file, or GeoJSON polygons.
        edges: Which regions touch: pairs of ids, a GAL file, GeoJSON polygons, or a square
            matrix in the table's order. Without it, neighbours follow from the positions.
        cases: The column of counts. This and the next four are guessed from their usual names.
        population: The column of populations or expected counts; "" for none.
        region: The column of ids; "" if the neighbours go by the table's order.
        x: The column of x or of longitude, for circles; "" for none.
        y: The column of y or of latitude.
        degrees: Whether positions are longitude and latitude, with great-circle distances. By
            default they are, if they were found under those names or in GeoJSON.
        decimal: "." or ",", where the numbers leave it open.
        sheet: The sheet of a workbook.
        allow_unmatched: Go on although the neighbours name other regions, or lack many of these.
    """
    settings = Settings.among(locals())
    columns = {"cases": cases, "population": population, "region": region, "x": x, "y": y}
    read = read_regions(
        table,
        edges,
        columns,
        degrees=degrees,
        decimal=decimal,
        sheet=sheet,
        allow_unmatched=allow_unmatched,
    )
    return Run(Scan(region_scene(read, settings), choose_threads(threads)), progress=progress)


def start_cells(
    cells: pd.DataFrame,
    *,
    cell_class: str | list[str],
    spacing: float | None = None,
    search: Search = "multiscale",
    score: Score = "auto",
    null: Null = "auto",
    direction: Direction = "high",
    max_share: float | None = None,
    replicates: int = 999,
    max_clusters: int = 10,
    penalty: float = 0.1,
    validity: Validity = "zhou",
    max_parts: int | None = None,
    seed: int | None = 0,
    threads: int | None = None,
    progress: Progress = True,
) -> Run:
    """Start scanning tissue for one class's hot spots in the background, and return its `Run`.

    The options from `search` on are those of `terrazzo.scan.image`. The default score is binomial.

    Args:
        cells: One image, with columns x, y and cell_class.
        cell_class: The class, or the classes, whose share of each square's cells is scanned.
        spacing: The side of a square, in the cells' unit. By default, about 20 cells fit in one.
    """
    scene = tissue_scene(cells, cell_class, spacing, Settings.among(locals()))
    return Run(Scan(scene, choose_threads(threads)), progress=progress)


image = blocking(start_image, name="image", summary="Find and test the clusters in an image.")
regions = blocking(start_regions, name="regions", summary="Find and test clusters of regions.")
cells = blocking(start_cells, name="cells", summary="Find and test one cell class's hot spots.")

"""The public ways to scan an image, a map of districts, a table of cells and a CT slice."""

import pandas as pd

from terrazzo.examples.counties import north_carolina as north_carolina
from terrazzo.io.images.read import ImageSource, as_image
from terrazzo.io.images.read import read_image as read_image
from terrazzo.io.images.settings import ImageSettings
from terrazzo.io.maps.districts import read_districts
from terrazzo.io.maps.neighbours import EdgeSource
from terrazzo.io.maps.satscan import read_satscan as read_satscan
from terrazzo.io.maps.settings import MapSettings
from terrazzo.io.tables.table import TableSource
from terrazzo.run import Progress, Run, blocking, choose_seed, choose_threads
from terrazzo.scan.candidates import Ranking, nodule_frame
from terrazzo.scan.districts import district_scene
from terrazzo.scan.grids import image_scene, tissue_scene
from terrazzo.scan.job import Scan
from terrazzo.scan.settings import (
    USUAL_PIXEL_MM,
    USUAL_SLICE_MM,
    Direction,
    NoduleSettings,
    Null,
    Score,
    Search,
    Settings,
    TissueSettings,
    Validity,
)
from terrazzo.settings import documented


@documented(ImageSettings, Settings)
def start_image(
    array: ImageSource,
    *,
    population: ImageSource | float | None = None,
    mask: ImageSource | None = None,
    channel: int | str | None = None,
    series: int | str | None = None,
    search: Search = Settings.search,
    score: Score = Settings.score,
    null: Null = Settings.null,
    direction: Direction = Settings.direction,
    max_share: float | None = Settings.max_share,
    replicates: int = Settings.replicates,
    max_clusters: int = Settings.max_clusters,
    penalty: float = Settings.penalty,
    validity: Validity = Settings.validity,
    max_parts: int | None = Settings.max_parts,
    seed: int | None = Settings.seed,
    threads: int | None = None,
    progress: Progress = True,
) -> Run:
    """Start scanning an image for clusters in the background, and return its `Run`.

    See docs/scan.md for the searches and their sources. A seed of None picks one, which the
    result records.

    Args:
        array: Counts or grey values: an array, or a PNG, TIFF, DICOM or NIfTI file. NaN is masked.
            A stack's slices share one test, and no cluster spans two.
        population: Each pixel's population or expected count.
        mask: True, or not 0, where to scan.
        {settings}
        threads: By default, as many as there are cores.
        progress: True for a bar, False for silence, or a function that takes each `Status`.

    Raises:
        InputError: The data or an option cannot be used.
    """
    rest = penalty, validity, max_parts, choose_seed(seed)
    settings = Settings(search, score, null, direction, max_share, replicates, max_clusters, *rest)
    read = as_image(array, "image", channel=channel, series=series)
    scene = image_scene(read, population, mask, settings)
    return Run(Scan(scene, choose_threads(threads)), progress=progress)


@documented(MapSettings, Settings)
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
    search: Search = Settings.search,
    score: Score = Settings.score,
    null: Null = Settings.null,
    direction: Direction = Settings.direction,
    max_share: float | None = Settings.max_share,
    replicates: int = Settings.replicates,
    max_clusters: int = Settings.max_clusters,
    penalty: float = Settings.penalty,
    validity: Validity = Settings.validity,
    max_parts: int | None = Settings.max_parts,
    seed: int | None = Settings.seed,
    threads: int | None = None,
    progress: Progress = True,
) -> Run:
    """Start scanning a map of regions for clusters in the background, and return its `Run`.

    Columns that are not named are guessed from their usual names.

    Args:
        table: One row for each region: a DataFrame, a table's file, or GeoJSON polygons.
        edges: Which regions touch: pairs of ids, a GAL file, GeoJSON polygons, or a square matrix
            in the table's order. Without it, neighbours follow from the positions.
        {settings}
        threads, progress: As for `image`.
    """
    rest = penalty, validity, max_parts, choose_seed(seed)
    settings = Settings(search, score, null, direction, max_share, replicates, max_clusters, *rest)
    columns = {"cases": cases, "population": population, "region": region, "x": x, "y": y}
    reading = MapSettings(decimal, sheet, allow_unmatched, degrees=degrees, **columns)
    scene = district_scene(read_districts(table, edges, reading), settings)
    return Run(Scan(scene, choose_threads(threads)), progress=progress)


@documented(TissueSettings, Settings)
def start_cells(
    cells: pd.DataFrame,
    *,
    cell_class: str | list[str],
    spacing: float | None = None,
    search: Search = Settings.search,
    score: Score = Settings.score,
    null: Null = Settings.null,
    direction: Direction = Settings.direction,
    max_share: float | None = Settings.max_share,
    replicates: int = Settings.replicates,
    max_clusters: int = Settings.max_clusters,
    penalty: float = Settings.penalty,
    validity: Validity = Settings.validity,
    max_parts: int | None = Settings.max_parts,
    seed: int | None = Settings.seed,
    threads: int | None = None,
    progress: Progress = True,
) -> Run:
    """Start scanning tissue for one class's hot spots in the background, and return its `Run`.

    The default score is binomial.

    Args:
        cells: One image, with columns x, y and cell_class.
        {settings}
        threads, progress: As for `image`.
    """
    rest = penalty, validity, max_parts, choose_seed(seed)
    settings = Settings(search, score, null, direction, max_share, replicates, max_clusters, *rest)
    scene = tissue_scene(cells, cell_class, spacing, settings)
    return Run(Scan(scene, choose_threads(threads)), progress=progress)


@documented(ImageSettings, NoduleSettings)
def start_nodules(
    array: ImageSource,
    *,
    mask: ImageSource | None = None,
    within: ImageSource | None = None,
    channel: int | str | None = None,
    series: int | str | None = None,
    pixel_size: float | None = NoduleSettings.pixel_size,
    slice_spacing: float | None = NoduleSettings.slice_spacing,
    max_diameter: float = NoduleSettings.max_diameter,
    max_clusters: int = NoduleSettings.max_clusters,
    progress: Progress = True,
) -> Run:
    """Start ranking nodule candidates in lung CT in the background, and return its `Run`.

    They are for research, and never a diagnosis. They have no p-value: vessels are clusters too.

    Args:
        array: A slice, or a stack that is searched in three dimensions: an array or a file, in
            Hounsfield units or grey values.
        mask: Where to search. By default, the lungs are found.
        within: Search only the part of the lungs, or of the mask, that lies in this one.
        {settings}
        progress: True for a bar, False for silence, or a function that takes each `Status`.
    """
    read = as_image(array, "image", channel=channel, series=series)
    notes = list(read.attrs.get("notes", ()))
    assumed = pixel_size is None and (pixel_size := read.attrs.get("pixel_size")) is None
    if assumed:
        pixel_size = USUAL_PIXEL_MM
        notes.append(f"No pixel size was given, so sizes assume {pixel_size} mm a pixel.")
    needs_spacing = slice_spacing is None and "slice" in read.dims
    if needs_spacing and (slice_spacing := read.attrs.get("slice_spacing")) is None:
        slice_spacing = USUAL_SLICE_MM
        notes.append(
            f"No slice spacing was given, so shapes and volumes assume {slice_spacing} mm."
        )
    settings = NoduleSettings(pixel_size, slice_spacing, max_diameter, max_clusters)
    frame = nodule_frame(read, mask, within, notes).assign_attrs(pixel_size_assumed=int(assumed))
    return Run(Ranking(frame, settings, find_lungs=mask is None), progress=progress)


image = blocking(start_image, name="image", summary="Return an image's clusters, tested.")
regions = blocking(start_regions, name="regions", summary="Return a map's clusters, tested.")
cells = blocking(start_cells, name="cells", summary="Return one cell class's hot spots, tested.")
nodules = blocking(start_nodules, name="nodules", summary="Return lung nodule candidates, ranked.")

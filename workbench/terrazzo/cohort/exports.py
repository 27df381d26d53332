"""Get each image's own result, and its area of interest, back out of a cohort."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from terrazzo.cohort.store import file_name, fit_path
from terrazzo.errors import InputError, listing
from terrazzo.io.files import Location, WriteError
from terrazzo.io.folders import recover, refuse_obstacles, write_together
from terrazzo.io.results import load, require_method, settings_of
from terrazzo.io.tables.write import write_csv
from terrazzo.potts.convergence import NO_OUTLINE, chains_agree
from terrazzo.potts.exports import labelled_cells, save_geojson
from terrazzo.tissue.frame import for_image, frame_of_cells
from terrazzo.tissue.settings import Origin
from terrazzo.tissue.sources import CohortSource, Source, field_options

AOI = "aoi"
_AOI_SUFFIXES = ".csv", ".geojson"


def load_image(study: xr.Dataset, image: str, *, out: Location, whole: bool = False) -> xr.Dataset:
    """Return one image's full Potts result from the cohort's folder.

    Args:
        study: A cohort's result.
        image: Its name.
        out: The folder that `fit` was given.
        whole: Take the fit of the image as a whole, in place of that with an AOI.
    """
    require_method(study, "cohort")
    if image not in study["image"].values:
        raise InputError(
            f"There is no image {image!r}. There are {listing(study['image'].values)}."
        )
    return load(fit_path(out, str(study["fit_file"].sel(image=image).values[-1 if whole else 0])))


def export_aoi(
    study: xr.Dataset,
    cells: CohortSource,
    *,
    out: Location,
    reading: Mapping[str, Any] | None = None,
    pixel_size: float | Mapping[str, float] | None = None,
    origin: Origin | Mapping[str, Origin] | None = None,
    image_height: float | Mapping[str, float] | None = None,
    y_down: bool | Mapping[str, bool] | None = None,
    magnification: float | Mapping[str, float] | None = None,
    overwrite: bool = False,
) -> list[str]:
    """Write each fitted image's AOI as GeoJSON, and its cells' probabilities, to `out`/aoi.

    All the files are written, or none.

    Args:
        study: A cohort's result, with θ in two regions.
        cells, reading: As they were for the fit.
        out: The study's folder, which holds each image's Potts fit.
        pixel_size, origin, image_height, y_down, magnification: As for
            `terrazzo.potts.aoi_geojson`. Each is one value, or a mapping by image or by slide.
        overwrite: Replace an earlier export.

    Returns:
        Why any GeoJSON was left out.
    """
    require_method(study, "cohort")
    folder, faults = Path(out).expanduser(), list[InputError]()
    placing = {
        "pixel_size": pixel_size,
        "origin": origin,
        "image_height": image_height,
        "y_down": y_down,
        "magnification": magnification,
    }

    def make(path: Path) -> None:
        faults.extend(
            write_aoi(study, cells, path, out=out, reading=reading or {}, placing=placing)
        )

    recover(folder)
    refuse_obstacles(folder, names := aoi_names(study), overwrite=overwrite)
    write_together(folder, {AOI: make}, overwrite=overwrite, outdated=names)
    return list(map(str, faults))


def write_aoi(
    study: xr.Dataset,
    cells: CohortSource,
    folder: Path,
    *,
    out: Location,
    reading: Mapping[str, Any],
    placing: Mapping[str, Any],
) -> list[InputError]:
    """Make the files of `export_aoi` in a new folder."""
    stems = _stems(study)
    slides = dict(zip(study["image"].values, study["image_slide"].values, strict=True))
    if "labels" in reading:  # the fit has judged that join
        reading = {**reading, "allow_unmatched": True}
    faults: dict[str, None] = {}
    unsettled = []
    for image in Source(cells, reading, fields=field_options(settings_of(study))):
        if image.cells is None or image.name not in stems:
            continue
        result, stem = load_image(study, image.name, out=out), stems.pop(image.name)
        table = labelled_cells(result, image.cells).assign(image=image.name)
        write_csv(table, folder / f"{stem}.csv")
        # The fit may be reused from a run that knew less of the cells' frame.
        result.attrs |= frame_of_cells(image.cells.attrs)
        own = for_image(placing, image.name, slides[image.name])
        if not chains_agree(result):
            unsettled.append(image.name)
            continue
        try:
            save_geojson(result, folder / f"{stem}.geojson", **own)
        except WriteError:
            raise
        except InputError as error:
            faults[error.template] = None
    if stems:
        raise InputError(f"These are not the cohort's cells: they lack {listing(stems)}.")
    if unsettled:
        faults[f"For {listing(unsettled)}: {NO_OUTLINE}"] = None
    return list(map(InputError, faults))


def aoi_names(study: xr.Dataset) -> list[str]:
    """The files that `export_aoi` writes, once no image is waiting."""
    stems = _stems(study, ("fitted", "waiting")).values()
    return [f"{AOI}/{stem}{suffix}" for stem in stems for suffix in _AOI_SUFFIXES]


def exported_aoi(study: xr.Dataset, out: Path) -> list[str]:
    """The files that `export_aoi` has written. A user's own outline has no such table beside it."""
    stems = [stem for stem in _stems(study).values() if _is_export(out / AOI / f"{stem}.csv")]
    return [f"{AOI}/{stem}{suffix}" for stem in stems for suffix in _AOI_SUFFIXES]


def _is_export(path: Path) -> bool:
    try:
        with path.open("rb") as table:
            return b"aoi_probability" in table.readline(1000)
    except OSError:
        return False


def _stems(study: xr.Dataset, states: tuple[str, ...] = ("fitted",)) -> dict[str, str]:
    names = list(map(str, study["image"].values[study["state"].isin(states).values]))
    uses = Counter(file_name(name).casefold() for name in names)
    return {
        name: file_name(name) + f"-{number}" * (uses[file_name(name).casefold()] > 1)
        for number, name in enumerate(names, 1)
    }

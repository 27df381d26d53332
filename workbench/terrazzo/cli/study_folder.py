"""What the cohort command may replace in its folder."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import terrazzo as tz
from terrazzo.cli.folder import RESULT, Folder
from terrazzo.errors import InputError, Option
from terrazzo.io.folders import refuse_obstacles

if TYPE_CHECKING:
    import xarray as xr


def check_folder(folder: Folder, study: xr.Dataset, *, export_aoi: bool) -> list[str]:
    """Check that a study, fitted or planned, can be written. Return the files that it outdates.

    A run of the same study resumes the earlier one, and so may replace its files.
    """
    from terrazzo.cohort.exports import AOI, aoi_names, exported_aoi
    from terrazzo.cohort.outputs import outputs
    from terrazzo.plots.reports import result_files

    out, overwrite = folder.path, folder.overwrite
    earlier, damaged = _earlier_study(out)
    names = list(result_files(study))
    exports = aoi_names(study) if export_aoi else []
    theirs, exported, harmless = set[str](), [], [AOI] * export_aoi
    if earlier is not None:
        exported = exported_aoi(earlier, out)
        theirs = {*result_files(earlier), *exported}
        # What the earlier run did not make is the user's own.
        harmless += [name for name in outputs.names if name not in (*theirs, AOI)]
        harmless += [AOI] * (not exported or _fitted_from(earlier) == _fitted_from(study))
    elif (out / RESULT).exists():
        # No one can say whose exports these are, unless this run replaces them all.
        others = {f"{AOI}/{path.name}" for path in out.glob(f"{AOI}/[!.]*")} - set(exports)
        harmless = [AOI] * (not others)
    fresh = [name for name in (*names, *exports) if name not in theirs]
    try:
        if damaged and not overwrite:
            raise InputError(
                f"{out / RESULT} is damaged, or is not a result. Replace it with "
                f"{Option('overwrite')}; the images' fits are kept."
            )
        if earlier is not None and not overwrite:
            _require_same_study(out, earlier, study)
        refuse_obstacles(out, theirs.intersection([*names, *exports]), overwrite=True)
        refuse_obstacles(out, fresh, overwrite=overwrite)
    except InputError as error:
        # Or following its advice would only meet the next refusal.
        advised = any(option.name == "overwrite" for option in error.options)
        if advised and (stale := folder.stale([*names, *harmless])):
            raise InputError(
                f"{error.template} Before you overwrite, move or delete {', '.join(stale)}, which "
                "this run would not update."
            ) from None
        raise
    folder.refuse_stale([*names, *harmless])
    return exported if export_aoi else []


def _earlier_study(out: Path) -> tuple[xr.Dataset | None, bool]:
    """Any study in the folder, and whether its result is damaged."""
    if not (path := out / RESULT).exists():
        return None, False
    try:
        earlier = tz.load(path)
    except InputError:
        return None, True
    return (earlier if earlier.attrs["method"] == "cohort" else None), False


def _require_same_study(out: Path, earlier: xr.Dataset, study: xr.Dataset) -> None:
    from terrazzo.cohort.identity import difference

    if how := difference(earlier, study):
        raise InputError(
            f"{out / RESULT} already exists, and holds another study: {how}. Choose another "
            f"folder with {Option('out')}, or replace it with {Option('overwrite')}. Fits that "
            "still apply are reused."
        )
    if dropped := {"time", "group"} & set(earlier) - set(study):
        raise InputError(
            f"The study in {out} has outcomes that this run would drop. Give them again with "
            f"{Option('patients')} and {Option(min(dropped))}, or drop them with "
            f"{Option('overwrite')}."
        )


def _fitted_from(study: xr.Dataset) -> tuple[Any, ...]:
    from terrazzo.cohort.outcomes import without_outcomes
    from terrazzo.io.results import settings_of

    settings = settings_of(without_outcomes(study))
    return study.attrs["input_hash"], study.attrs.get("sampler_version"), settings

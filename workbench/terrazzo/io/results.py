"""Result files: one netCDF file each, for every method."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xarray as xr

from terrazzo.errors import InputError
from terrazzo.io.files import Location, writing
from terrazzo.io.folders import SWAP

FORMAT_VERSION = 6  # docs/results.md says what each one added
MAX_LOADED_BYTES = 4 * 2**30  # a small compressed file can claim to hold any amount
FITS, FITS_MARKER = "images", "cohort.json"  # where a cohort keeps its fits


def provenance(method: str, settings: Mapping[str, Any], input_hash: str) -> dict[str, str | int]:
    """The attributes that every result has."""
    return {
        "method": method,
        "format_version": FORMAT_VERSION,
        "software_version": version("terrazzo"),
        # netCDF attributes hold no None, bool or dict. Options may be numpy values.
        "settings": json.dumps(dict(settings), default=lambda value: value.tolist()),
        "seed": int(settings["seed"]),
        "input_hash": input_hash,
    }


def input_names(attrs: Mapping[Any, Any]) -> dict[str, str]:
    """The attributes that name a result's input, from the `attrs` that its reader gave it."""
    return {
        f"input_{key}": json.dumps(attrs[key]) for key in ("files", "columns") if attrs.get(key)
    }


def image_fact(result: xr.Dataset) -> dict[str, str]:
    """The name of a result's one image, under its heading, if its cells had one."""
    return {"Image": result.attrs["input_image"]} if "input_image" in result.attrs else {}


def is_reassuring(result: xr.Dataset) -> bool:
    """Whether a run ended well. Chains that agree on nothing estimable are no good news."""
    empty = result.attrs["method"] == "potts" and not result["estimable"].any()
    return bool(result.attrs["converged"]) and not empty


def settings_of(result: xr.Dataset) -> dict[str, Any]:
    """The options that a result was made with."""
    return dict(json.loads(result.attrs["settings"]))


def notes(result: xr.Dataset) -> list[str]:
    """What was assumed about a result's input. A scan saves them as lines, and the rest as JSON."""
    text = str(result.attrs.get("notes", ""))
    return text.splitlines() if result.attrs["method"] == "scan" else json.loads(text or "[]")


def require_method(result: object, *methods: str) -> None:
    """Check that something is a result: of any method, or of one of those named."""
    if not (isinstance(result, xr.Dataset) and {"method", "format_version"} <= set(result.attrs)):
        raise InputError(f"Expected a Terrazzo result, not this {type(result).__name__}.")
    if methods and result.attrs["method"] not in methods:
        raise InputError(f"Expected a {methods[0]} result, not a {result.attrs['method']} result.")


def save(result: xr.Dataset, path: Location, *, overwrite: bool = False) -> None:
    """Write a result as one netCDF file, whole or not at all.

    Args:
        result: Of any method.
        path: The file to write.
        overwrite: Replace the file if it is there.
    """
    with writing(path, overwrite=overwrite) as draft:
        draft.write_bytes(packed(result))


def packed(result: xr.Dataset) -> bytes:
    """A result file's bytes. HDF5 is kept from the disk, since it crashes if a write fails."""
    require_method(result)
    numeric = (name for name, values in result.items() if values.dtype.kind in "biuf")
    # The checksum lets `load` refuse a damaged file, instead of returning wrong numbers.
    packing = {"zlib": True, "complevel": 1, "fletcher32": True}
    encoding = {name: packing for name in numeric if result[name].ndim and result[name].size}
    content = io.BytesIO()
    # `to_netcdf` would ask a Dask cluster, if there is one, to lock a file that has no name.
    with xr.backends.H5NetCDFStore.open(content, mode="w", lock=False) as store:
        result.drop_encoding().dump_to_store(store, encoding=encoding)
    return content.getvalue()


def load(path: Location) -> xr.Dataset:
    """Return the result in a file, read into memory. Files from every earlier release open too.

    Args:
        path: A file that `save`, a command or a page wrote.
    """
    with _opened(path) as opened:
        result = opened.load().drop_encoding()
    indexed = {name: result[name].values for name in result.dims if name in result.coords}
    result = result.assign_coords(indexed)
    result.attrs = {key: _plain(value) for key, value in result.attrs.items()}
    return result


def attributes(path: Location) -> dict[str, Any]:
    """Read a result file's attributes alone, which is quick at any size."""
    with _opened(path) as opened:
        return {key: _plain(value) for key, value in opened.attrs.items()}


@contextmanager
def _opened(path: Location) -> Iterator[xr.Dataset]:
    file = Path(path).expanduser()
    if not file.is_file():
        cut_off = " A command was cut off as it wrote there: run it again."
        raise InputError(f"There is no file at {file}." + cut_off * (file.parent / SWAP).exists())
    try:
        with xr.open_dataset(file, engine="h5netcdf", create_default_indexes=False) as opened:
            _check_header(opened, file.name)
            yield opened
    except InputError:
        raise
    except (OSError, ValueError, KeyError, RuntimeError, TypeError) as error:
        raise InputError(
            f"{file.name} is not a Terrazzo result file, or it is cut off or damaged."
        ) from error


def _check_header(opened: xr.Dataset, name: str) -> None:
    if not {"method", "format_version", "settings"} <= set(opened.attrs):
        raise InputError(f"{name} is a netCDF file, but not a Terrazzo result.")
    if opened.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{name} has result format {opened.attrs['format_version']}, and this Terrazzo reads "
            f"formats up to {FORMAT_VERSION}. Upgrade Terrazzo to open it."
        )
    if opened.nbytes > MAX_LOADED_BYTES:
        raise InputError(
            f"{name} unpacks to {opened.nbytes / 2**30:,.1f} GB, past the limit of "
            f"{MAX_LOADED_BYTES / 2**30:g} GB."
        )


def is_store(folder: Path) -> bool:
    return (folder / FITS / FITS_MARKER).is_file()


def _plain(value: Any) -> Any:
    return value.item() if getattr(value, "shape", None) == () else value

"""The bytes and the text of a file, unpacked and within a size limit."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from terrazzo.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 20_000_000
# Real tables shrink up to about 30 times. Far more than that is a decompression bomb.
_MAX_EXPANSION = 200
_ALWAYS_ALLOWED = 10_000_000
_GZIP = b"\x1f\x8b"


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report a failure to parse a file as an InputError.

    The parsers raise dozens of unrelated exception types for a damaged file, and list none.
    """
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from error
    except Exception as error:
        raise InputError(
            f"{name} is damaged, cut short or laid out in an unknown way "
            f"({type(error).__name__}: {str(error)[:200]}). Export or copy it again."
        ) from error


def first_bytes(path: Path) -> bytes:
    """Return the start of a file, which tells its kind better than its name does."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name one file in it.")
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with path.open("rb") as file:
        return file.read(8)


def size_limit(path: Path) -> int:
    """Return the most bytes that this file may hold once unpacked."""
    return min(MAX_BYTES, max(_ALWAYS_ALLOWED, _MAX_EXPANSION * path.stat().st_size))


def require_size(path: Path, unpacked: int) -> None:
    """Refuse a file that would fill the memory."""
    if unpacked > size_limit(path):
        raise InputError(
            f"{path.name} is too large. The limit is {MAX_BYTES / 1e9:g} GB, and a compressed file "
            f"may unpack to {_MAX_EXPANSION} times its size. Export fewer columns, or use Parquet."
        )


def require_rows(name: str, rows: int) -> None:
    """Refuse a table that would fill the memory."""
    if rows > MAX_ROWS:
        raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows. Split it.")


def read_text(path: Path) -> str:
    """Return a file's text, from UTF-8, UTF-16 or Windows-1252, gzipped or not."""
    import charset_normalizer

    require_size(path, path.stat().st_size)
    if first_bytes(path).startswith(_GZIP):
        with gzip.open(path) as file:
            raw = file.read(size_limit(path) + 1)
        require_size(path, len(raw))
    else:
        raw = path.read_bytes()
    match = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252, nor an xlsx, Parquet or "
            "h5ad file. Save the table as CSV in UTF-8."
        )
    return str(match)

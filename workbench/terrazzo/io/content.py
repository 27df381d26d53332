"""The bytes and the text of a file, unpacked and within a size limit."""

import codecs
import gzip
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import IO, BinaryIO, TextIO, cast

from terrazzo.errors import InputError

MAX_BYTES = 1_000_000_000  # of a file that is held whole
MAX_JSON_BYTES = 5_000_000_000
MAX_TEXT_BYTES = 50_000_000_000  # of a table that is read a row at a time
MAX_ROWS = 20_000_000
MAX_COLUMNS = 50_000
# Real tables shrink up to about 30 times. Far more than that is a decompression bomb.
_MAX_EXPANSION = 200
_ALWAYS_ALLOWED = 10_000_000
_GZIP = b"\x1f\x8b"
_BLOCK = 2**20


@dataclass(frozen=True)
class Upload:
    """A file held in memory. Its name serves for messages only, and is never opened."""

    name: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class File:
    """A file on disk or an upload, which can be opened more than once."""

    name: str
    size: int
    open: Callable[[], BinaryIO]

    def first_bytes(self) -> bytes:
        """Return the start of the file, which tells its kind better than its name does."""
        with self.open() as stream:
            return stream.read(8)


def as_file(source: str | PathLike[str] | Upload) -> File:
    """Check that a file is there."""
    if isinstance(source, Upload):
        return File(source.name, len(source.content), lambda: io.BytesIO(source.content))
    with reading(str(source)[:200]):
        path = Path(source).expanduser()
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name one file in it.")
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        return File(path.name, path.stat().st_size, lambda: path.open("rb"))


def file_names(*sources: object) -> list[str]:
    """Name those sources that are files. Their folders are left out, since results get shared."""
    paths = (source.name if isinstance(source, Upload) else source for source in sources)
    # A Windows path splits at either slash. A name on disk may hold bytes that are not text.
    return [
        PureWindowsPath(path).name.encode(errors="replace").decode()
        for path in paths
        if isinstance(path, str | PathLike)
    ]


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report a failure to parse a file as an InputError.

    The parsers raise dozens of unrelated exception types for a damaged file, and list none.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from error
    except Exception as error:
        raise InputError(
            f"{name} is damaged, cut short or laid out in an unknown way "
            f"({type(error).__name__}: {str(error)[:200]}). Export or copy it again."
        ) from error


def require_size(file: File, unpacked: int, limit: int | None = None) -> None:
    """Refuse a file that would fill the memory, or never end."""
    limit = limit or MAX_BYTES
    if unpacked > min(limit, max(_ALWAYS_ALLOWED, _MAX_EXPANSION * file.size)):
        raise InputError(
            f"{file.name} is too large. The limit is {limit / 1e9:g} GB, and a compressed file "
            f"may unpack to {_MAX_EXPANSION} times its size. Export fewer columns, or use Parquet."
        )


def require_rows(name: str, rows: int) -> None:
    """Refuse a table that would fill the memory."""
    if rows > MAX_ROWS:
        raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows. Split it.")


class Text:
    """A file in UTF-8, UTF-16 or Windows-1252, gzipped or not, which need not fit in memory."""

    def __init__(self, file: File) -> None:
        import charset_normalizer

        self.file, self.size, self.lines = file, 0, 0
        require_size(file, file.size, MAX_TEXT_BYTES)
        sample = b""
        with self._unpacked() as stream:
            while block := stream.read(_BLOCK):
                block += _rest_of_letter(stream, block)
                self.size += len(block)
                self.lines += next((block.count(end) for end in (b"\n", b"\r") if end in block), 0)
                require_size(file, self.size, MAX_TEXT_BYTES)
                if not sample or (sample.isascii() and not block.isascii()):
                    sample = block
        # Judging one character leaves the choice to which encoding is valid. Judged as prose, a
        # table with Greek letters in its marker names passes for Windows-1252.
        match = charset_normalizer.from_bytes(
            sample.removeprefix(codecs.BOM_UTF8),
            steps=1,
            chunk_size=1,
            cp_isolation=["utf_8", "utf_16", "cp1252"],
        ).best()
        if match is None or "\0" in str(match):
            raise InputError(
                f"{file.name} is not text in UTF-8, UTF-16 or Windows-1252, nor an xlsx, Parquet "
                "or h5ad file. Save the table as CSV in UTF-8."
            )
        self._encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        with (
            self._unpacked() as stream,
            io.TextIOWrapper(stream, self._encoding, newline="") as text,
        ):
            yield text

    def read(self, limit: int | None = None) -> str:
        require_size(self.file, self.size, limit)
        with self.open() as text:
            return text.read()

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        packed = self.file.first_bytes().startswith(_GZIP)
        with self.file.open() as stream:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if packed else stream


def _rest_of_letter(stream: IO[bytes], block: bytes) -> bytes:
    rest = b""
    while (rest or block)[-1] > 127 and len(rest) < 1000 and (more := stream.read(2)):
        rest += more
    return rest


def read_text(file: File) -> str:
    """Return the whole of a file's text."""
    require_size(file, file.size)
    return Text(file).read()

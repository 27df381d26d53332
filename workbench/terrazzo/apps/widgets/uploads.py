"""The files that a visitor may open: uploads, and those in the operator's folder.

A chosen file is a `Source`: an `Upload`, or a `Path` under the operator's folder. Both have a
`.name`, the table readers take either, and `on_disk` serves a reader that needs a path. A page
never takes a path that a visitor has typed.
"""

import io
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as mui

from terrazzo.apps.frame import hosting
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.controls import ENTRY, UNCHOSEN, column
from terrazzo.apps.widgets.scripts import Sender
from terrazzo.errors import InputError, listing
from terrazzo.io.content import Upload, as_file, reading

Source = Upload | Path

OPEN_RESULT = "Open a result"
_MAX_LISTED = 500
_MAX_UNPACKED = 20  # times the upload limit


@contextmanager
def on_disk(source: Source) -> Iterator[Path]:
    """Give a path to a file's content. An upload's is deleted afterwards."""
    if isinstance(source, Path):
        yield source
        return
    with tempfile.TemporaryDirectory(prefix="terrazzo-") as folder:
        path = Path(folder, re.sub(r"[^\w.-]", "_", source.name)[-60:].lstrip(".") or "upload")
        path.write_bytes(source.content)
        yield path


def shared_files() -> list[str]:
    """The files under the operator's folder, by their paths within it."""
    if (folder := hosting.folder()) is None:
        return []
    found = (path for path in folder.rglob("*") if _is_shared(path, folder))
    return sorted(path.relative_to(folder).as_posix() for path in islice(found, _MAX_LISTED))


def shared_file(name: str) -> Path:
    """Find one of the `shared_files`."""
    folder = hosting.folder()
    if folder is None or not _is_shared(folder / name, folder):
        raise InputError(f"There is no file {name!r} in the shared folder.")
    return folder / name


def _is_shared(path: Path, folder: Path) -> bool:
    real = path.resolve()
    if not (real.is_relative_to(folder) and real.is_file()):
        return False
    return not any(part.startswith(".") for part in real.relative_to(folder).parts)


def require_self_contained(upload: Upload) -> None:
    """Refuse an HDF5 upload that points at other files, which would be the server's."""
    import h5py

    def fault(name: str, link: object) -> str | None:
        if isinstance(link, h5py.ExternalLink):
            return name
        if isinstance(link, h5py.HardLink) and isinstance(item := file[name], h5py.Dataset):
            sizes.append(item.nbytes)
            return name if item.external or item.is_virtual else None
        return None

    # The signature is at the start, or after a block of 512, 1024, 2048... bytes.
    starts = [0, *(2**power for power in range(9, 40))]
    if not any(upload.content.startswith(b"\x89HDF", start) for start in starts):
        return
    sizes: list[int] = []
    with reading(upload.name), h5py.File(io.BytesIO(upload.content)) as file:
        if file.visititems_links(fault) is not None:
            raise InputError(f"{upload.name} refers to other files. Save it as one whole file.")
    if sum(sizes) > _MAX_UNPACKED * hosting.max_upload_bytes():
        raise InputError(f"{upload.name} unpacks to {sum(sizes) / 1e6:,.0f} MB, which is too much.")


def _refuse_result(source: Source, label: str) -> None:
    """Send a result file to the one button that takes it."""
    import h5py

    with as_file(source).open() as stream:
        if label == OPEN_RESULT or stream.read(4) != b"\x89HDF":
            return
        with reading(source.name), h5py.File(stream) as file:
            if {"method", "format_version"} <= set(file.attrs):
                raise InputError(f"{source.name} is a saved result. Give it to “{OPEN_RESULT}”.")


class UploadButton(pn.viewable.Viewer):
    """Calls `receive(*uploads)` once they are checked, or shows why not."""

    def __init__(
        self, tasks: Tasks, label: str, receive: Callable[..., object], *, multiple: bool = False
    ) -> None:
        super().__init__()
        self.label, self._tasks, self._receive = label, tasks, receive
        self._limit = hosting.max_upload_bytes()
        self._coming: list[dict[str, Any]] = []  # the name and size of each file
        self._content = io.BytesIO()
        self._sender = Sender(label=label, multiple=multiple, limit=self._limit)
        self._sender.on_msg(lambda event: self.hear(event.data))

    def take(self, *uploads: Upload) -> None:
        """Act as if a visitor had uploaded these."""

        def check() -> None:
            for upload in uploads:
                require_self_contained(upload)
                _refuse_result(upload, self.label)

        doing = f"Checking {uploads[0].name}"
        self._tasks.submit(doing, check, lambda _: self._receive(*uploads), replacing=False)

    def hear(self, message: dict[str, Any]) -> None:
        """Take a message from the `Sender`. The rest of a refused upload is ignored."""
        files, self._coming = message.get("files", self._coming), []
        with self._tasks.guard():
            if files and self._gather(files, message):
                self._coming = files
        if not self._coming:
            self._content = io.BytesIO()
        self._sender.busy = bool(self._coming)

    def _gather(self, files: list[dict[str, Any]], message: dict[str, Any]) -> bool:
        """Return whether more is to come."""
        names, size = listing(file["name"] for file in files), sum(file["size"] for file in files)
        if "files" in message:
            self._content = io.BytesIO()
        self._content.write(message.get("chunk", b""))
        if max(size, self._content.tell()) > self._limit:
            raise InputError(
                f"The upload of {names} is too large. The limit is {self._limit / 1e6:g} MB: "
                "export fewer columns, or compress the file with gzip."
            )
        if "unreadable" in message:
            raise InputError(f"The browser could not read {names}. Choose a file again.")
        if not size:
            raise InputError("That file is empty.")
        if self._content.tell() < size:
            return True
        self._content.seek(0)
        self.take(*(Upload(file["name"], self._content.read(file["size"])) for file in files))
        return False

    def __panel__(self) -> Sender:
        return self._sender


class FileChooser(pn.viewable.Viewer):
    """An upload button, and the operator's folder if there is one.

    `on_file(source)` is called on the page's thread, so it should read through `tasks.submit`.
    `suffixes`, such as (".nc",), narrow the folder's list.
    """

    def __init__(
        self,
        tasks: Tasks,
        label: str,
        on_file: Callable[[Source], object],
        *,
        suffixes: tuple[str, ...] = ("",),
    ) -> None:
        super().__init__()
        self._tasks, self._on_file = tasks, on_file
        self.upload = UploadButton(tasks, label, on_file)
        self.take = self.upload.take
        self._layout = column(self.upload)
        if names := [name for name in shared_files() if name.lower().endswith(suffixes)]:
            listed = mui.Select(label="Or a shared file", options=[UNCHOSEN, *names], **ENTRY)
            listed.param.watch(self._pick, "value")
            self._layout.append(listed)

    def _pick(self, event: Any) -> None:
        if event.new != UNCHOSEN:
            with self._tasks.guard():
                _refuse_result(path := shared_file(event.new), self.upload.label)
                self._on_file(path)
            event.obj.value = UNCHOSEN

    def __panel__(self) -> pn.Column:
        return self._layout

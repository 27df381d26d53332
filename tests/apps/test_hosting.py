"""What visitors may do to a server, and to each other."""

import io
import socket

import h5py
import pytest
from bokeh.document import Document
from bokeh.models import ImportedStyleSheet
from panel.io.state import set_curdoc

from apps.conftest import until
from terrazzo.apps import PottsPage, workbench
from terrazzo.apps.frame import hosting
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.uploads import UploadButton, shared_file, shared_files
from terrazzo.cli.command import as_flag
from terrazzo.cli.serve import serve
from terrazzo.errors import InputError
from terrazzo.io.content import Upload


def status(page):
    return page.runner.status.pane.object


def test_runs_past_the_limit_wait_in_line(simulation, fitted, monkeypatch):
    monkeypatch.setenv(hosting.MAX_RUNS, "1")
    first, second, third = pages = [PottsPage(*simulation, iterations=10**8) for _ in range(3)]
    try:
        for page in pages:
            page.run()
        until(lambda: first.result is not None, *pages)
        until(lambda: "number 1 in" in status(second) and "number 2 in" in status(third), *pages)
        second.runner.stop()
        assert second.wait() is None
        until(lambda: "number 1 in line" in status(third), third)
        assert third.result is None
        first.close()
        until(lambda: third.result is not None, third)
    finally:
        for page in pages:
            page.close()


def test_only_the_named_folder_is_shared(tmp_path, monkeypatch):
    folder, private = tmp_path / "shared", tmp_path / "private.csv"
    (folder / "study").mkdir(parents=True)
    for path in private, folder / "study/cells.csv", folder / ".hidden":
        path.write_text("x,y,class\n")
    (folder / "link.csv").symlink_to(private)
    monkeypatch.chdir(folder)
    assert shared_files() == []
    with pytest.raises(InputError):
        shared_file("study/cells.csv")

    monkeypatch.setenv(hosting.FOLDER, str(folder))
    assert shared_files() == ["study/cells.csv"]
    assert shared_file("study/cells.csv") == folder / "study/cells.csv"
    for name in "../private.csv", str(private), "link.csv", ".hidden":
        with pytest.raises(InputError, match="no file"):
            shared_file(name)


@pytest.mark.parametrize("kind", ["storage", "link"])
def test_an_upload_that_points_at_another_file_is_refused(simulation, tmp_path, kind):
    private, content = tmp_path / "private", io.BytesIO()
    private.write_bytes(b"12345678")
    with h5py.File(content, "w", userblock_size=512) as file:
        if kind == "storage":
            file.create_dataset("theta", (8,), "u1", external=[(str(private), 0, 8)])
        else:
            file["theta"] = h5py.ExternalLink(str(private), "/")
    page = PottsPage(*simulation)
    page.reopener.take(Upload("result.nc", content.getvalue()))
    assert page.wait() is None
    assert "refers to other files" in page.error


def test_the_server_counts_an_upload_itself(simulation, monkeypatch):
    monkeypatch.setenv(hosting.MAX_UPLOAD, "0.001")
    page = PottsPage(*simulation)
    button = page.picker.chooser.upload
    button.hear({"files": [{"name": "a.csv", "size": 900}]})
    for _ in range(3):
        button.hear({"chunk": b"0" * 600})
    assert "The limit is 0.001 MB" in page.error
    assert not button._content.getvalue()


def test_uploads_arrive_whole_and_in_order_and_a_broken_one_says_so():
    errors, received = [], []
    tasks = Tasks(on_error=errors.append, on_busy=str, after=str)
    button = UploadButton(tasks, "Upload", lambda *files: received.append(files), multiple=True)
    a, b = {"name": "a.csv", "size": 3}, {"name": "b.csv", "size": 2}
    messages = [
        *({"files": [a, b]}, {"chunk": b"12"}, {"chunk": b"3"}, {"chunk": b"45"}),
        *({"files": [b]}, {"chunk": b"6"}, {"unreadable": True}),
        *({"files": [a | {"size": 0}]}, {"files": [a]}, {"chunk": b"789"}),
    ]
    for message in messages:
        button.hear(message)
    tasks.wait()
    assert [[(file.name, file.content) for file in files] for files in received] == [
        [("a.csv", b"123"), ("b.csv", b"45")],
        [("a.csv", b"789")],
    ]
    assert [str(error) for error in errors if error] == [
        "The browser could not read 'b.csv'. Choose a file again.",
        "That file is empty.",
    ]


def test_a_session_that_is_built_without_its_page_names_no_outside_style_sheet():
    """As happens when the first session expires before a slow browser connects to it."""
    document = Document()
    with set_curdoc(document):
        workbench().server_doc(document)
    urls = {sheet.url for sheet in document.select({"type": ImportedStyleSheet})}
    assert urls
    assert not [url for url in urls if "//" in url]


def test_serve_names_a_port_that_is_taken_and_a_missing_folder(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError) as refusal:
        serve(port=taken.getsockname()[1])
    assert "Choose another with --port." in refusal.value.worded(as_flag)
    with pytest.raises(InputError, match="no folder"):
        serve(folder=tmp_path / "absent")

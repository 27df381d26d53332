"""A folder's files are replaced as one, wherever the writer fails."""

import errno
import itertools
import os
import shutil
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from terrazzo.errors import InputError
from terrazzo.io import folders
from terrazzo.io.folders import SWAP, recover, write_together

MINE = {"notes.txt": "mine", "aoi/drawn.geojson": "mine"}
OLD = dict.fromkeys(["result.nc", "summary.csv", "aoi.geojson", "aoi/a.csv", "aoi/b.csv"], "old")
NEW = dict.fromkeys(["result.nc", "summary.csv", "groups.csv", "aoi/a.csv", "aoi/c.csv"], "new")
CHANGES = "replace", "link", "symlink", "unlink", "rmdir", "mkdir"


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def seen(folder):
    """What a reader of the folder finds."""
    paths = (path for path in folder.rglob("*") if SWAP not in path.parts and path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def is_tidy(folder):
    return not any(path.is_symlink() or path.name == SWAP for path in folder.rglob("*"))


def write_new(folder, **options):
    makers = {
        **{name: partial(Path.write_text, data="new") for name in NEW if "/" not in name},
        "aoi": partial(put, files={"a.csv": "new", "c.csv": "new"}),
        "aoi.geojson": lambda path: None,
    }
    write_together(folder, makers, overwrite=True, outdated=["aoi/b.csv"], **options)


def before_each_change(patch, action):
    def watched(change, *arguments, **options):
        action()
        return change(*arguments, **options)

    for name in CHANGES:
        patch.setattr(os, name, partial(watched, getattr(os, name)))


def states_during(work, folder):
    """Copy the folder before each change to the disk: these are what a kill can leave."""
    copies, busy = [], threading.Lock()

    def copy():
        if busy.acquire(blocking=False):
            target = folder.with_name(f"{folder.name}-{len(copies)}")
            copies.append(shutil.copytree(folder, target, symlinks=True))
            busy.release()

    with pytest.MonkeyPatch.context() as patch:
        before_each_change(patch, copy)
        work(folder)
    return copies


@pytest.fixture(params=["links", "no links"])
def links(request, monkeypatch):
    if request.param == "no links":
        monkeypatch.setattr(folders, "_link", lambda path, target: False)
    return request.param == "links" and os.name == "posix"


def test_a_kill_at_any_point_leaves_one_result(links, tmp_path):
    sides = []
    for state in states_during(write_new, put(tmp_path / "out", OLD | MINE)):
        found = seen(state)
        if links or "result.nc" in found:
            assert found in (OLD | MINE, NEW | MINE)
        assert MINE.items() <= found.items()
        assert not {"old", "new"} <= set(found.values())
        recover(state)
        assert is_tidy(state)
        sides.append([OLD | MINE, NEW | MINE].index(seen(state)))
    assert sides == sorted(sides)
    assert set(sides) == {0, 1}


def test_recovery_can_be_killed_too(links, tmp_path):
    states = states_during(write_new, put(tmp_path / "out", OLD | MINE))
    last_old = [state for state in states if os.path.lexists(state / SWAP / "next")][-1]
    for state, files in (last_old, OLD), (states[states.index(last_old) + 1], NEW):
        for again in states_during(recover, state):
            recover(again)
            assert seen(again) == files | MINE
            assert is_tidy(again)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_failure_at_any_point_leaves_the_result_that_it_reports(links, error, tmp_path):
    def fail(calls, at):
        if next(calls) == at:
            raise error

    for at in itertools.count():
        folder, calls, switched = put(tmp_path / str(at), OLD | MINE), itertools.count(), []
        with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt, InputError):
            before_each_change(patch, partial(fail, calls, at))
            write_new(folder, on_switch=partial(switched.append, True))
        if switched:
            recover(folder)
        assert seen(folder) == (NEW if switched else OLD) | MINE
        if next(calls) <= at:
            break
    assert at > 20


def test_a_file_saved_after_the_kill_is_not_replaced(tmp_path):
    states = states_during(write_new, put(tmp_path / "out", OLD))
    state = [state for state in states if (state / SWAP / "new/summary.csv").exists()][-1]
    (state / "summary.csv").unlink(missing_ok=True)
    (state / "summary.csv").write_text("mine")
    recover(state)
    assert seen(state) == NEW | {"summary.csv": "mine"}


@pytest.mark.skipif(os.name != "posix", reason="makes links")
def test_the_working_directory_and_links_serve_as_folders(tmp_path, monkeypatch):
    folder = put(tmp_path / "deep/out", OLD | MINE)
    (tmp_path / "link").symlink_to(folder)
    (folder / "summary.csv").rename(tmp_path / "elsewhere.csv")
    (folder / "summary.csv").symlink_to(tmp_path / "elsewhere.csv")
    monkeypatch.chdir(folder)
    for way in tmp_path / "link", Path():
        write_new(way)
        assert seen(Path()) == NEW | MINE
        assert is_tidy(folder)
    assert (tmp_path / "elsewhere.csv").read_text() == "old"


def test_a_folder_in_a_files_place_is_never_replaced(tmp_path):
    put(tmp_path, files := OLD | {"groups.csv/data.txt": "mine"})
    with pytest.raises(InputError, match="is a folder"):
        write_new(tmp_path)
    assert seen(tmp_path) == files


def test_a_second_command_waits_for_a_live_writer(tmp_path):
    second = threading.Thread(target=recover, args=[tmp_path])

    def make(path):
        path.write_text("new")
        second.start()
        second.join(0.3)

    write_together(tmp_path, {"result.nc": make}, overwrite=False)
    second.join()
    assert seen(tmp_path) == {"result.nc": "new"}
    assert is_tidy(tmp_path)

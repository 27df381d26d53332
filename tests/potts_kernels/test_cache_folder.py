"""Kernels run where no cache can be written, and load none that others could write."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")

MODULE = """
from terrazzo_kernels.compiler import kernel

@kernel
def double(value):
    return 2 * value

@kernel
def triple(value):
    return 3 * value
"""
SCRIPT = "from sums import double; print(double(21), len(double.stats.cache_hits))"
COMPILED, LOADED = "42 0\n", "42 1\n"


@pytest.fixture
def run(tmp_path):
    """Run a kernel in a new process, from a read-only installation."""
    (tmp_path / "sums.py").write_text(MODULE)
    # A file in a folder's place stops root too, as modes would not.
    (tmp_path / "__pycache__").touch()
    kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}

    def run(home, before=""):
        command = sys.executable, "-c", before + SCRIPT
        environment = kept | {"HOME": str(home)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout, done.stderr

    return run


def test_a_read_only_home_costs_only_time_and_that_is_said_once(run, tmp_path):
    printed, said = run(home=tmp_path / "__pycache__")
    assert printed == COMPILED
    assert said.count("NUMBA_CACHE_DIR") == 1


def test_a_full_disk_costs_only_time(run, tmp_path):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)); "
    assert run(tmp_path, before=no_room)[0] == COMPILED


def test_a_cache_is_loaded_only_while_others_cannot_write_it(run, tmp_path):
    assert [run(tmp_path), run(tmp_path)] == [(COMPILED, ""), (LOADED, "")]
    next(tmp_path.rglob("*.nbi")).parent.chmod(0o777)
    printed, said = run(tmp_path)
    assert printed == COMPILED
    assert "other users" in said


def is_private(folder):
    from terrazzo_kernels.caching import _is_private

    return _is_private(folder)


@pytest.mark.parametrize(
    ("above", "own", "private"),
    [(0o755, 0o755, True), (0o1777, 0o755, True), (0o777, 0o700, False), (0o755, 0o1777, False)],
    ids=["plain", "in tmp", "replaceable", "tmp itself"],
)
def test_the_folders_above_count_too_and_through_links(tmp_path, above, own, private):
    folder, link = tmp_path / "above/cache", tmp_path / "link"
    folder.mkdir(parents=True)
    folder.parent.chmod(above)
    folder.chmod(own)
    link.symlink_to(folder)
    assert is_private(folder) == is_private(link) == private


@pytest.mark.parametrize(
    ("home", "user", "group", "mode", "private"),
    [
        (0o755, 4321, 0, 0o755, False),
        (0o755, 0, 4321, 0o775, False),
        (0o755, 0, 4321, 0o755, True),
        (0o755, 0, 0, 0o775, True),
        (0o700, 0, 4321, 0o775, True),
    ],
    ids=["another's", "group writes", "group reads", "own group", "closed home"],
)
def test_owners_and_groups(home, user, group, mode, private):
    if os.geteuid():
        pytest.skip("only root can give a folder away")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # pytest's own folder is closed
        folder = Path(name, "cache")
        folder.mkdir()
        folder.chmod(mode)
        folder.parent.chmod(home)
        os.chown(folder, user, group)
        assert is_private(folder) == private

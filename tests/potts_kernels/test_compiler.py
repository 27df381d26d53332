import importlib
import sys

from terrazzo_kernels.caching import _digest

CALLER = """
from callee import answer
from terrazzo_kernels.compiler import kernel

@kernel
def ask():
    return answer()
"""
CALLEE = """
from terrazzo_kernels.compiler import routine

@routine
def answer():
    return {}
"""


def test_a_cached_kernel_lapses_when_a_callee_in_another_file_changes(tmp_path, monkeypatch):
    (tmp_path / "caller.py").write_text(CALLER)
    monkeypatch.syspath_prepend(tmp_path)

    def answer_and_cache_hits(value):
        (tmp_path / "callee.py").write_text(CALLEE.format(value))
        importlib.invalidate_caches()
        _digest.cache_clear()  # as a new process would
        ask = importlib.import_module("caller").ask
        result = ask(), sum(ask.stats.cache_hits.values())
        del sys.modules["caller"], sys.modules["callee"]
        return result

    # The last value is longer, or Python could reuse bytecode written in the same second.
    assert [answer_and_cache_hits(value) for value in (1, 1, 20)] == [(1, 0), (1, 1), (20, 0)]

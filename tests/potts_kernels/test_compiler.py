import os
import subprocess
import sys

import pytest

CALLER = """
from callee import answer
from terrazzo_kernels.compiler import kernel

@kernel
def ask():
    return answer()

print(ask(), sum(ask.stats.cache_hits.values()))
"""
CALLEE = """
from terrazzo_kernels.compiler import routine

@routine
def answer():
    return {}
"""


@pytest.mark.slow
def test_a_cached_kernel_lapses_when_a_callee_in_another_file_changes(tmp_path):
    caller = tmp_path / "caller.py"
    caller.write_text(CALLER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def answer_and_cache_hits(value):
        (tmp_path / "callee.py").write_text(CALLEE.format(value))
        printed = subprocess.check_output([sys.executable, "-B", caller], env=environment)
        return tuple(map(int, printed.split()))

    assert [answer_and_cache_hits(value) for value in (1, 1, 2)] == [(1, 0), (1, 1), (2, 0)]

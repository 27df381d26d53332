"""Where the tests find their files."""

from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[1]
# Real data that cannot be bundled. See docs/development.md.
SHARED = REPOSITORY.parent / "shared" / "data"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data sets are absent")

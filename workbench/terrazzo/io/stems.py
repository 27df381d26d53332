"""Names for the files of a cohort's images."""

import re
from collections import Counter
from collections.abc import Sequence


def file_stems(images: Sequence[str]) -> list[str]:
    """Names that are safe on any file system, and differ there. Most are the images' own."""
    stems = [re.sub(r"[^\w+. -]+", "_", image)[-60:].strip("_-. ") or "image" for image in images]
    uses = Counter(stem.casefold() for stem in stems)
    # No stem has a #, so these clash with none.
    return [stem + f" #{n}" * (uses[stem.casefold()] > 1) for n, stem in enumerate(stems, 1)]

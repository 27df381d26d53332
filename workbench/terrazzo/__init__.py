"""Find hidden structure in biomedical data, and say how sure it is."""

from importlib.metadata import version

import lazy_loader

# pandas, numba and Bokeh take seconds to import, so each name in __init__.pyi waits to be used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version("terrazzo")

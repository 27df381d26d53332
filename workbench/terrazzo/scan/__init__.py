"""The scan statistic: is there a hot spot of any shape in this image, map or tissue?"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

import pytest

from potts_kernels.scenes import CLASS_COUNTS, random_scene

LATTICES = {"smallest": ((2, 2), 0.0), "wide": ((4, 9), 0.0), "holed": ((11, 6), 0.6)}


@pytest.fixture(params=CLASS_COUNTS, ids="Q{}".format)
def n_classes(request):
    return request.param


@pytest.fixture(params=LATTICES)
def scene(request, n_classes):
    shape, holes = LATTICES[request.param]
    return random_scene(n_classes, shape, holes=holes)


@pytest.fixture(params=[True, False], ids=["default", "published"])
def copies(request):
    return request.param

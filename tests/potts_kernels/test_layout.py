import numpy as np
import pytest

from terrazzo_kernels.potts import layout as names
from terrazzo_kernels.potts.layout import BLOCK, MAX_SPAN, make_layout

STEPS = {
    names.NORTH: (-1, 0),
    names.SOUTH: (1, 0),
    names.WEST: (0, -1),
    names.EAST: (0, 1),
    names.NORTH_WEST: (-1, -1),
    names.NORTH_EAST: (-1, 1),
    names.SOUTH_WEST: (1, -1),
    names.SOUTH_EAST: (1, 1),
}
# Widths near 60 put a plane's row, or its margin, at the edge of a block.
SHAPES = [(2, 2), (2, 3), (3, 2), (7, 7), (2, 1500), (1500, 2), (5, 59), (4, 60), (6, 62), (70, 65)]


@pytest.fixture(params=[(shape, share) for shape in SHAPES for share in (1, 0.5, 0.01)], ids=str)
def present(request):
    shape, share = request.param
    mask = np.random.default_rng(shape).random(shape) < share
    mask[-1, -1] = True
    return mask


def owners(layout):
    """By flat index, the number of the span that covers it, or −1."""
    owner = np.full(layout.size, -1)
    for number, (start, stop) in enumerate(layout.spans[:, :2]):
        assert (owner[start:stop] == -1).all()
        owner[start:stop] = number
    return owner


def test_each_site_has_its_own_place_in_one_span(present):
    layout = make_layout(present)
    assert np.unique(layout.position).size == present.size
    assert (owners(layout)[layout.position[present]] >= 0).all()


def test_spans_are_whole_blocks_that_fit_the_working_arrays(present):
    bounds = make_layout(present).spans[:, :2]
    assert (bounds % BLOCK == 0).all()
    assert 0 < np.diff(bounds).min() <= np.diff(bounds).max() <= MAX_SPAN


def test_spans_and_their_neighbours_stay_inside_the_arrays(present):
    layout = make_layout(present)
    starts, stops, offsets = layout.spans[:, :1], layout.spans[:, 1:2], layout.spans[:, 2:10]
    assert (starts + offsets).min() >= 0
    assert (stops + offsets).max() <= layout.size


def test_a_span_holds_none_of_its_own_neighbours(present):
    spans = make_layout(present).spans
    assert (np.abs(spans[:, 2:10]) >= np.diff(spans[:, :2])).all()


def test_offsets_lead_to_neighbours_or_to_padding(present):
    layout = make_layout(present)
    numbers = np.arange(present.size).reshape(present.shape)
    stored, padded = np.full(layout.size, -1), np.pad(numbers, 2, constant_values=-1)
    stored[layout.position] = numbers
    sites, places = np.argwhere(present) + 2, layout.position[present]
    spans = layout.spans[owners(layout)[places]]
    for direction, step in STEPS.items():
        near = places + spans[:, 2 + direction]
        np.testing.assert_array_equal(stored[near], padded[*(sites + step).T])
        if direction <= names.EAST:
            real = stored[near] >= 0
            for onward in range(4):
                far = (near + spans[:, 10 + 4 * direction + onward])[real]
                expected = padded[*(sites + step + STEPS[onward])[real].T]
                np.testing.assert_array_equal(stored[far], expected)


def test_sweeps_skip_empty_stretches():
    present = np.zeros((200, 200), bool)
    present[:2, :2] = present[-2:, -2:] = True
    assert np.diff(make_layout(present).spans[:, :2]).sum() == 8 * BLOCK

"""Lay a medical volume out as radiologists see it, whichever way its file stores it."""

import numpy as np

# The directions of slices, rows and columns, in DICOM's frame: to the left, the back and the head.
# They are listed by the axis that the slices cross: sagittal, coronal and axial.
_USUAL = np.array(
    [
        [[-1, 0, 0], [0, 0, -1], [0, 1, 0]],
        [[0, 1, 0], [0, 0, -1], [1, 0, 0]],
        [[0, 0, 1], [0, 1, 0], [1, 0, 0]],
    ]
)


def upright(values: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Flip and turn a stack's slices. `directions` has a row for each of its three axes."""
    usual = _USUAL[np.abs(directions[0]).argmax()]
    along = (directions / np.linalg.norm(directions, axis=1, keepdims=True)) @ usual.T
    if abs(along[1, 2]) > abs(along[1, 1]):
        values, along = values.swapaxes(1, 2), along[[0, 2, 1]]
    return np.ascontiguousarray(np.flip(values, tuple(np.flatnonzero(along.diagonal() < 0))))

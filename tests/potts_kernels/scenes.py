"""Small states of the model, held as (row, column) arrays."""

from dataclasses import dataclass, replace

import numpy as np

from terrazzo_kernels.potts.layout import ABSENT

CLASS_COUNTS = 2, 3, 8, 9, 33  # a register holds 8
# θ of the paper's simulations: the background's pairs, then the AOI's.
PAPER_THETA = {2: [-1.0, 0.5], 3: [-1.0, -0.5, -1.5, 0.5, 0.7, 1.0]}


@dataclass(frozen=True)
class Scene:
    """Cells, and a value for everything that a chain samples."""

    n_classes: int
    spins: np.ndarray  # Q where absent
    regions: np.ndarray
    parameters: np.ndarray
    points: np.ndarray  # (cell, row and column)
    classes: np.ndarray
    mix: np.ndarray
    copies: bool = True
    strength: float = 0.7
    flag_prior: tuple[float, float] = (-1.0, 0.6)
    tau: float = 0.0
    radius: float = np.inf

    @property
    def present(self):
        return self.regions != ABSENT

    @property
    def counts(self):
        """Cells by (class, row, column) of their square's first corner."""
        counts = np.zeros((self.n_classes, *self.spins.shape))
        np.add.at(counts, (self.classes, *self.points.astype(int).T), 1)
        return counts

    def but(self, **changes):
        return replace(self, **changes)

    def without_cells(self):
        return self.but(points=self.points[:0], classes=self.classes[:0])

    def with_cells(self, by_square):
        """Replace the cells, given {(row, column): the count of each class}."""
        squares = np.repeat(list(by_square), [sum(counts) for counts in by_square.values()], axis=0)
        classes = [np.repeat(range(self.n_classes), counts) for counts in by_square.values()]
        points = squares + np.random.default_rng(0).random(squares.shape)
        return self.but(points=points, classes=np.concatenate(classes))


def random_scene(n_classes, shape, *, holes=0.0, seed=0):
    """Draw everything at random. `holes` is the share of squares without cells."""
    rng = np.random.default_rng([seed, n_classes, *shape])
    occupied = rng.random(np.subtract(shape, 1)) >= holes
    occupied.flat[rng.integers(occupied.size)] = True
    squares = np.argwhere(occupied)
    present = np.zeros(shape, bool)
    for corner in np.ndindex(2, 2):
        present[tuple((squares + corner).T)] = True
    squares = np.repeat(squares, rng.integers(1, 5, len(squares)), axis=0)
    # With many classes, uniform spins would hardly ever equal their neighbours.
    favourites = rng.choice([0, n_classes - 1], shape)
    spins = np.where(rng.random(shape) < 0.5, favourites, rng.integers(n_classes, size=shape))
    # Kernels hold parameters in single precision, so choose values that survive it.
    parameters = rng.normal(0, 0.7, n_classes * (n_classes + 1)).astype(np.float32)
    return Scene(
        n_classes=n_classes,
        spins=np.where(present, spins, n_classes),
        regions=np.where(present, rng.integers(2, size=shape), ABSENT),
        parameters=parameters.astype(float),
        points=squares + rng.random(squares.shape),
        classes=rng.integers(n_classes, size=len(squares)),
        mix=rng.dirichlet(np.full(n_classes, 3)),
    )


def drawn_scene(n_classes, spins, regions, *, copies):
    """Build a scene without cells from rows of digits, such as "01 1.". A dot is absent.

    It has the paper's θ. The default model also has abundances, which differ a little by region.
    """

    def read(text, absent):
        return np.array([[absent if c == "." else int(c) for c in row] for row in text.split()])

    abundance = np.linspace(0.3, -0.3, n_classes) * [[1.0], [0.4]] * copies
    return Scene(
        n_classes=n_classes,
        spins=read(spins, n_classes),
        regions=read(regions, ABSENT),
        parameters=np.r_[PAPER_THETA[n_classes], abundance.ravel()],
        points=np.zeros((0, 2)),
        classes=np.zeros(0, int),
        mix=np.arange(n_classes, 0, -1) / (n_classes * (n_classes + 1) / 2),
        copies=copies,
    )


def kernel_order(n_classes, terms=1):
    """Where a scene's parameters (both θ, then both abundances) lie in the kernels' vector."""
    pairs = n_classes * (n_classes - 1) // 2
    regions = np.arange(2 * (pairs + terms * n_classes)).reshape(2, -1)
    return np.r_[regions[:, :pairs].ravel(), regions[:, pairs : pairs + n_classes].ravel()]


def energy_prior(scene):
    """The normal prior of the field's parameters: its mean, and a factor of its covariance."""
    n_classes = scene.n_classes
    pairs = n_classes * (n_classes - 1) // 2
    mean = np.r_[np.repeat([-0.5, 0.5], pairs), np.zeros(2 * n_classes)]
    factor = np.eye(mean.size)
    factor[2 * pairs :, 2 * pairs :] = np.kron([[1, -0.125], [1, 0.125]], np.eye(n_classes))
    return mean, factor if scene.copies else factor[:, : 2 * pairs]

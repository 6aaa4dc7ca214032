"""A few directions that hold most of a wide feature matrix."""

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from ..arrays import Array, Matrix

_SPARE_DIRECTIONS, _POWER_STEPS = 16, 3
_MOST_ROWS = 30_000


def leading_directions(matrix: Matrix, count: int) -> Array:
    """Its leading right singular vectors as columns, by Halko et al.'s randomised method.

    They are rounded to half precision, since each saved model holds them.
    """
    sample = matrix[:: -(-matrix.shape[0] // _MOST_ROWS)]
    shape = matrix.shape[1], count + _SPARE_DIRECTIONS
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    # While workers start on every core, LAPACK's threads would wait seconds for each other.
    with threadpool_limits(1, "blas"):
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
        projected = (sample @ basis).astype(np.float64)
        rotation = np.linalg.eigh(projected.T @ projected)[1][:, ::-1]
    return np.asarray(basis @ rotation[:, :count], np.float16)


def filled_share(matrix: Matrix) -> Array:
    """For each column, the share of its entries that are not 0."""
    counts = (matrix != 0).sum(axis=0) if sp.issparse(matrix) else np.count_nonzero(matrix, axis=0)
    return np.asarray(counts / matrix.shape[0])

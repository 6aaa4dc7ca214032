"""Node features as they were read: numbers, dense or sparse, and categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .arrays import Array, Matrix
from .errors import InputError
from .limits import require_memory

_SPARSE_BELOW_DENSITY = 0.15


@dataclass(frozen=True, eq=False)
class Categories:
    """One categorical column: for each node an index into `values`, or -1 where it is missing."""

    name: str
    codes: Array
    values: tuple[str, ...]

    @classmethod
    def from_integers(cls, name: str, column: Array) -> "Categories":
        import pandas as pd

        codes, values = pd.factorize(column, sort=True)
        return cls(name, codes.astype(np.int32), tuple(f"{value:.15g}" for value in values))


@dataclass(frozen=True, eq=False)
class Features:
    """`numeric` is float32 with a row for each node and NaN in gaps; it may have no columns.

    `names` are those of the first numeric columns. Any others, such as words, have none.
    """

    numeric: Matrix
    names: tuple[str, ...] = ()
    categorical: tuple[Categories, ...] = ()

    @classmethod
    def of(
        cls,
        nodes: int,
        numeric: Matrix | None = None,
        names: Sequence[str] = (),
        categorical: Sequence[Categories] = (),
    ) -> "Features":
        """Checked features, stored the same way whichever format they came from."""
        numeric = np.empty((nodes, 0)) if numeric is None else numeric
        if numeric.ndim != 2 or numeric.dtype.kind not in "biuf":
            raise InputError("the features must be a two-dimensional array of numbers.")
        for rows in [numeric.shape[0], *(len(column.codes) for column in categorical)]:
            if rows != nodes:
                raise InputError(f"there are {nodes:,} nodes but {rows:,} rows of features.")
        require_memory(64 * numeric.shape[1], f"a set of {numeric.shape[1]:,} feature columns")
        with np.errstate(over="ignore"):
            numeric = compact(numeric)
        if np.isinf(stored_values(numeric)).any():
            entries = sp.coo_array(numeric)
            row, column = (axis[np.isinf(entries.data).argmax()] for axis in entries.coords)
            raise InputError(f"feature {column} of node {row} is infinite.")
        return cls(numeric, tuple(names), tuple(categorical))

    def take(self, rows: Array | slice) -> "Features":
        categorical = tuple(replace(each, codes=each.codes[rows]) for each in self.categorical)
        numeric = self.numeric
        # NumPy's `take` is twice as fast as indexing, but would first copy any other layout.
        by_rows = isinstance(numeric, np.ndarray) and numeric.flags.c_contiguous
        positions = isinstance(rows, np.ndarray) and rows.dtype != bool
        taken = numeric.take(rows, 0) if by_rows and positions else numeric[rows]
        return replace(self, numeric=taken, categorical=categorical)

    @property
    def count(self) -> int:
        return int(self.numeric.shape[1]) + len(self.categorical)

    @property
    def width(self) -> int:
        """The number of columns once categories are spelled out one-hot."""
        return int(self.numeric.shape[1]) + sum(len(each.values) for each in self.categorical)

    @cached_property
    def bag_of_words(self) -> bool:
        """Whether the numbers look like counts over a vocabulary: many, mostly 0, none negative."""
        nodes, columns = self.numeric.shape
        named = len(self.names) if len(self.names) < columns else 0
        values = stored_values(self.numeric[:, named:] if named else self.numeric)
        mostly_zero = np.count_nonzero(values) < 0.5 * nodes * columns
        return bool(columns >= 50 and mostly_zero and (values >= 0).all())


def stored_values(matrix: Matrix) -> Array:
    values: Array = matrix.data if sp.issparse(matrix) else matrix
    return values


def mostly_filled(blocks: Sequence[Matrix]) -> bool:
    """Whether these, side by side, multiply faster as a dense matrix."""
    filled = sum(np.count_nonzero(stored_values(block) != 0) for block in blocks)
    return bool(filled >= _SPARSE_BELOW_DENSITY * sum(b.shape[0] * b.shape[1] for b in blocks))


def compact(matrix: Matrix) -> Matrix:
    """The matrix in float32: CSR where that multiplies faster than dense, else dense."""
    if mostly_filled([matrix]):
        return np.ascontiguousarray(dense(matrix), dtype=np.float32)
    sparse = sp.csr_array(matrix, dtype=np.float32, copy=True)
    sparse.sum_duplicates()
    sparse.eliminate_zeros()
    sparse.indptr, sparse.indices = sparse.indptr.astype(np.int32), sparse.indices.astype(np.int32)
    return sparse


def dense(matrix: Matrix) -> Array:
    array: Array = matrix.toarray() if sp.issparse(matrix) else matrix
    return array

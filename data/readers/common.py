"""Steps that several readers share."""

import io
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Matrix, offsets_of
from ..chemistry import BOND_COLUMNS, coded_features
from ..edges import Carried, Edges, clean_edges
from ..errors import InputError
from ..features import Features
from ..options import DataOptions
from ..splits import Split


def carried(
    options: DataOptions,
    features: Features | None = None,
    weight: str | None = None,
    *,
    directed: bool | None = None,
) -> Carried | None:
    """What a reader's edges keep. `directed` is what its format says, which the user overrules."""
    if options.rules == 1:
        return None
    return Carried(features, weight, directed if options.directed is None else options.directed)


def bonds(
    options: DataOptions, codes: Array, names: Sequence[str] = BOND_COLUMNS
) -> Carried | None:
    return Carried(coded_features(names, codes), directed=False) if options.rules > 1 else None


def number_rows(content: bytes, place: str, *, gaps: bool = False) -> Array:
    """Comma-separated numbers without a header. With `gaps`, empty cells and lines are NaN."""
    import pandas as pd

    if not content.strip():
        return np.empty((0, 2), np.int64)
    try:
        frame = pd.read_csv(
            io.BytesIO(content), header=None, skipinitialspace=True, skip_blank_lines=not gaps
        )
    except ValueError as error:
        raise InputError(f"{place}: {str(error).strip()}.") from None
    numbers = frame.apply(pd.to_numeric, errors="coerce")
    wrong = (numbers.isna() & frame.notna() if gaps else numbers.isna()).to_numpy().any(axis=1)
    if wrong.any():
        raise InputError(
            f"{place}, line {wrong.argmax() + 1}: a number is missing or malformed. "
            "This format has only numbers, with commas between them."
        )
    return np.asarray(numbers.to_numpy())


def checked_csr(data: Array, indices: Array, indptr: Array, shape: Sequence[int]) -> Matrix:
    """A CSR matrix from a file's arrays. Unchecked indices would be read out of bounds."""
    try:
        matrix = sp.csr_array((data, indices, indptr), shape=tuple(shape))
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"a sparse matrix is malformed: {error}.") from None
    return matrix


def packed_edges(
    ends: Array, edge_counts: Array, sizes: Array, values: Carried | None = None
) -> tuple[Edges, list[str]]:
    """Edges from rows of two node numbers that start again from 0 in each graph."""
    if len(edge_counts) != len(sizes) or edge_counts.sum() != len(ends):
        raise InputError(f"the graphs' edge counts do not add up to the {len(ends):,} edges.")
    shifts = np.repeat(offsets_of(sizes)[:-1], edge_counts)
    return clean_edges(ends[:, 0] + shifts, ends[:, 1] + shifts, sizes, values)


def joined_graphs(
    ends: Sequence[Array], sizes: Sequence[int], values: Carried | None = None
) -> tuple[Edges, list[str]]:
    """Edges from one array of shape (2, edges) for each graph."""
    counts = np.array([each.shape[1] for each in ends])
    return packed_edges(np.concatenate(ends, axis=1).T, counts, np.array(sizes), values)


def consecutive_split(counts: Sequence[int]) -> Split:
    return Split.of(*np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1]))

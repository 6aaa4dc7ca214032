"""Sparse matrices whose products are fast in both directions, on CPU and CUDA."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...data.arrays import Array, Matrix


def to_tensor(array: Array, device: torch.device) -> Tensor:
    """The array as a tensor, sharing its memory on CPU, even if Ray has made it read-only."""
    array = np.ascontiguousarray(array)
    if array.flags.writeable:
        return torch.from_numpy(array).to(device)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array).to(device)


class Pattern:
    """Where a CSR matrix has entries. Everything derived from it is computed once."""

    def __init__(self, offsets: Array, columns: Array, width: int, device: torch.device) -> None:
        self.host = offsets.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
        self.offsets, self.columns = (to_tensor(array, device) for array in self.host)
        self.height, self.width, self.entries = len(offsets) - 1, width, len(columns)
        self.device = device
        self._tops: dict[tuple[int, int], Pattern] = {}
        self._copies: dict[int, Pattern] = {}

    @cached_property
    def rows(self) -> Tensor:
        rows = np.repeat(np.arange(self.height, dtype=np.int32), np.diff(self.host[0]))
        return to_tensor(rows, self.device)

    @cached_property
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The transpose, and the position here of each of its entries."""
        flipped = self._flipped()
        pattern = Pattern(flipped.indptr, flipped.indices, self.height, self.device)
        return pattern, to_tensor(flipped.data, self.device)

    @cached_property
    def of_entries(self) -> "Pattern":
        """The same rows, with a column for each entry: it gathers what was computed by entry."""
        return Pattern(self.host[0], np.arange(self.entries), self.entries, self.device)

    @cached_property
    def of_entries_by_column(self) -> "Pattern":
        """As `of_entries`, with a row for each of the columns here."""
        flipped = self._flipped()
        return Pattern(flipped.indptr, flipped.data, self.entries, self.device)

    def _flipped(self) -> Matrix:
        offsets, columns = self.host
        positions = np.arange(self.entries, dtype=np.int32)
        return sp.csr_array((positions, columns, offsets), (self.height, self.width)).tocsc()

    def top(self, height: int, width: int) -> "Pattern":
        """The first `height` rows, which must have no entry beyond column `width`."""
        if (height, width) == (self.height, self.width):
            return self
        if (height, width) not in self._tops:
            offsets, columns = self.host
            top = Pattern(offsets[: height + 1], columns[: offsets[height]], width, self.device)
            self._tops[height, width] = top
        return self._tops[height, width]

    def interleaved(self, times: int) -> "Pattern":
        """`times` separate copies, where copy `c` of row or column `i` is `i * times + c`."""
        if times > 1 and times not in self._copies:
            offsets, columns = self.host
            scaled = sp.csr_array(
                (np.ones(self.entries, bool), columns * times, offsets),
                (self.height, self.width * times),
            )[np.repeat(np.arange(self.height), times)]
            copy_of_row = np.tile(np.arange(times, dtype=np.int32), self.height)
            scaled.indices += np.repeat(copy_of_row, np.diff(scaled.indptr))
            self._copies[times] = Pattern(
                scaled.indptr, scaled.indices, scaled.shape[1], self.device
            )
        return self._copies.get(times, self)

    def interleave(self, values: Tensor, times: int) -> Tensor:
        """These values, one for each entry here, for the entries of `interleaved(times)`."""
        copies = self.interleaved(times)
        shifts = self.offsets[:-1].repeat_interleave(times) - copies.offsets[:-1]
        positions = torch.arange(copies.entries, device=self.device)
        return values.index_select(0, positions.add_(shifts.index_select(0, copies.rows)))

    def multiply(self, values: Tensor | None, dense: Tensor) -> Tensor:
        """The matrix with these values, or ones, times `dense`. Not differentiable."""
        # An embedding bag is a CSR product, and its kernel is twice as fast as torch.sparse's.
        table = dense.detach().contiguous()
        bags = torch.embedding_bag(table, self.columns, self.offsets, False, 0, False, values, True)
        return bags[0]

    def row_sums(self, values: Tensor) -> Tensor:
        return self.multiply(values, values.new_ones(self.width, 1)).squeeze(1)

    def csr(self, values: Tensor) -> Tensor:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            parts = self.offsets, self.columns, values, (self.height, self.width)
            return torch.sparse_csr_tensor(*parts, check_invariants=False)


class SparseMatrix:
    """Values on a pattern. `matrix @ dense` is differentiable in `dense`."""

    def __init__(self, pattern: Pattern, values: Tensor, *, symmetric: bool = False) -> None:
        self.pattern, self.values, self.symmetric = pattern, values, symmetric
        self.shape = (pattern.height, pattern.width)
        self._tops: dict[Pattern, SparseMatrix] = {}

    @classmethod
    def from_scipy(cls, matrix: Matrix, device: torch.device) -> "SparseMatrix":
        pattern = Pattern(matrix.indptr, matrix.indices, matrix.shape[1], device)
        return cls(pattern, to_tensor(matrix.data, device))

    @cached_property
    def _transposed(self) -> "SparseMatrix":
        pattern, positions = self.pattern.transposed
        return SparseMatrix(pattern, self.values.index_select(0, positions))

    def transposed(self) -> "SparseMatrix":
        return self if self.symmetric else self._transposed

    def top(self, height: int, width: int) -> "SparseMatrix":
        pattern = self.pattern.top(height, width)
        if pattern is self.pattern:
            return self
        if pattern not in self._tops:
            self._tops[pattern] = SparseMatrix(pattern, self.values[: pattern.entries])
        return self._tops[pattern]

    def with_gradient_only_in(self, rows: Tensor) -> "SparseMatrix":
        """The same matrix, for products whose gradient is known to be zero in all other rows."""
        offsets, columns = self.pattern.host
        reached = self.values.new_zeros(self.shape[0]).index_fill_(0, rows, 1)
        values = self.values * reached.index_select(0, self.pattern.rows)
        live = sp.csr_array((values.numpy(force=True), columns, offsets), self.shape).T.tocsr()
        live.eliminate_zeros()
        matrix = SparseMatrix(self.pattern, self.values)
        matrix._transposed = SparseMatrix.from_scipy(live, self.pattern.device)
        return matrix

    @cached_property
    def dense(self) -> Tensor:
        dense = self.values.new_zeros(self.shape)
        return dense.index_put_((self.pattern.rows, self.pattern.columns), self.values)

    def __matmul__(self, dense: Tensor) -> Tensor:
        if not (torch.is_grad_enabled() and dense.requires_grad):
            return self.pattern.multiply(self.values, dense)
        product: Tensor = _Product.apply(dense, self)  # type: ignore[no-untyped-call]
        return product


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dense: Tensor, matrix: SparseMatrix) -> Tensor:
        context.matrix = matrix
        return matrix @ dense

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.matrix.transposed() @ gradient, None

"""Sparse matrices whose products are fast in both directions, on CPU and CUDA."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...data.arrays import Array, Matrix
from .indexing import numbers, repeat, take_runs

_LONG_ROW = 8  # entries, from which NumPy's sum of each row beats a product with ones


def to_tensor(array: Array, device: torch.device) -> Tensor:
    """The array as a tensor, sharing its memory on CPU, even if Ray has made it read-only."""
    array = np.ascontiguousarray(array)
    if array.flags.writeable:
        return torch.from_numpy(array).to(device)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array).to(device)


def to_indices(array: Array, device: torch.device) -> Tensor:
    return to_tensor(array.astype(np.int32, copy=False), device)


class Pattern:
    """Where a CSR matrix has entries, in int32. All that follows from it is computed once."""

    def __init__(self, offsets: Tensor, columns: Tensor, width: int) -> None:
        self.offsets, self.columns, self.device = offsets, columns, columns.device
        self.height, self.width, self.entries = offsets.shape[0] - 1, width, columns.shape[0]
        self._tops: dict[tuple[int, int], Pattern] = {}
        self._copies: dict[int, tuple[Pattern, Tensor]] = {}

    @classmethod
    def of(cls, offsets: Array, columns: Array, width: int, device: torch.device) -> "Pattern":
        return cls(to_indices(offsets, device), to_indices(columns, device), width)

    @cached_property
    def counts(self) -> Tensor:
        return self.offsets.diff()

    @cached_property
    def rows(self) -> Tensor:
        return self.by_row(numbers(self.height, self.device))

    def by_row(self, values: Tensor) -> Tensor:
        """For each entry, its row's value."""
        return repeat(values, self.counts, self.entries)

    @cached_property
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The transpose, and the position here of each of its entries."""
        if self.columns.is_cpu:  # SciPy sorts by counting, in linear time
            flipped = self.on_host(numbers(self.entries, self.device)).tocsc()
            pattern = Pattern.of(flipped.indptr, flipped.indices, self.height, self.device)
            return pattern, torch.from_numpy(flipped.data)
        ordered, positions = self.columns.sort(stable=True)
        offsets = torch.searchsorted(ordered, numbers(self.width + 1, self.device), out_int32=True)
        return Pattern(offsets, self.rows.index_select(0, positions), self.height), positions.int()

    @cached_property
    def of_entries(self) -> "Pattern":
        """The same rows, with a column for each entry: it gathers what was computed by entry."""
        return Pattern(self.offsets, numbers(self.entries, self.device), self.entries)

    def top(self, height: int, width: int) -> "Pattern":
        """The first `height` rows, which must have no entry beyond column `width`."""
        if height == self.height and width == self.width:
            return self
        if (height, width) not in self._tops:
            columns = self.columns[: int(self.offsets[height])]
            self._tops[height, width] = Pattern(self.offsets[: height + 1], columns, width)
        return self._tops[height, width]

    def only(self, kept: Tensor) -> tuple["Pattern", Tensor]:
        """The entries that a mask keeps, and their positions here. This waits for a GPU."""
        positions = kept.nonzero().squeeze(1).int()
        offsets = torch.searchsorted(positions, self.offsets, out_int32=True)
        return Pattern(offsets, self.columns.index_select(0, positions), self.width), positions

    def take(self, rows: Tensor, entries: int) -> tuple["Pattern", Tensor]:
        """These rows, which have that many entries, and the position here of each entry."""
        offsets, positions = take_runs(self.offsets, rows, entries)
        return Pattern(offsets, self.columns.index_select(0, positions), self.width), positions

    def interleaved(self, times: int) -> tuple["Pattern", Tensor]:
        """`times` separate copies, and the position here of each of their entries.

        Copy `c` of row or column `i` is `i * times + c`.
        """
        if times not in self._copies:
            rows = numbers(self.height * times, self.device)
            taken, positions = self.take(rows // times, self.entries * times)
            columns = taken.by_row(rows % times).add_(taken.columns, alpha=times)
            self._copies[times] = Pattern(taken.offsets, columns, self.width * times), positions
        return self._copies[times]

    def multiply(self, values: Tensor | None, dense: Tensor) -> Tensor:
        """The matrix with these values, or ones, times `dense`. Not differentiable."""
        # An embedding bag is a CSR product, and its kernel is twice as fast as torch.sparse's.
        table = dense.detach().contiguous()
        bags = torch.embedding_bag(table, self.columns, self.offsets, False, 0, False, values, True)
        return bags[0]

    def row_sums(self, values: Tensor) -> Tensor:
        if not values.is_cpu or self.entries <= _LONG_ROW * self.height:
            return self.multiply(values, values.new_ones(self.width, 1)).squeeze(1)
        sums, filled = values.new_zeros(self.height), self.counts.numpy() > 0
        starts = self.offsets.numpy()[:-1][filled]
        sums.numpy()[filled] = np.add.reduceat(values.numpy(), starts)
        return sums

    def csr(self, values: Tensor) -> Tensor:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            parts = self.offsets, self.columns, values, (self.height, self.width)
            return torch.sparse_csr_tensor(*parts, check_invariants=False)

    def on_host(self, values: Tensor) -> Matrix:
        parts = tuple(each.cpu().numpy() for each in (values, self.columns, self.offsets))
        return sp.csr_array(parts, (self.height, self.width))


class SparseMatrix:
    """Values on a pattern. `matrix @ dense` is differentiable in `dense`."""

    def __init__(
        self, pattern: Pattern, values: Tensor, mirrored: Callable[[], Tensor] | None = None
    ) -> None:
        """On a symmetric pattern, `mirrored` may give the transpose's values, to spare a sort."""
        self.pattern, self.values, self._mirrored = pattern, values, mirrored
        self.shape = (pattern.height, pattern.width)
        self._tops: dict[Pattern, SparseMatrix] = {}

    @classmethod
    def from_scipy(cls, matrix: Matrix, device: torch.device) -> "SparseMatrix":
        pattern = Pattern.of(matrix.indptr, matrix.indices, matrix.shape[1], device)
        return cls(pattern, to_tensor(matrix.data, device))

    @cached_property
    def transposed(self) -> "SparseMatrix":
        if self._mirrored:
            return SparseMatrix(self.pattern, self._mirrored())
        pattern, positions = self.pattern.transposed
        return SparseMatrix(pattern, self.values.index_select(0, positions))

    def top(self, height: int, width: int) -> "SparseMatrix":
        pattern = self.pattern.top(height, width)
        if pattern is self.pattern:
            return self
        if pattern not in self._tops:
            self._tops[pattern] = SparseMatrix(pattern, self.values[: pattern.entries])
        return self._tops[pattern]

    def take(self, rows: Tensor, entries: int) -> "SparseMatrix":
        pattern, positions = self.pattern.take(rows, entries)
        return SparseMatrix(pattern, self.values.index_select(0, positions))

    def with_gradient_only_in(self, rows: Tensor) -> "SparseMatrix":
        """The same matrix, for products whose gradient is known to be zero in all other rows."""
        reached = self.values.new_zeros(self.shape[0]).index_fill_(0, rows, 1)
        live, positions = self.pattern.only(self.pattern.by_row(reached))
        matrix = SparseMatrix(self.pattern, self.values)
        matrix.transposed = SparseMatrix(live, self.values.index_select(0, positions)).transposed
        return matrix

    @cached_property
    def dense(self) -> Tensor:
        dense = self.values.new_zeros(self.shape)
        return dense.index_put_((self.pattern.rows, self.pattern.columns), self.values)

    @cached_property
    def _rounded(self) -> Tensor:
        return self.values.bfloat16()

    def __matmul__(self, dense: Tensor) -> Tensor:
        if not (torch.is_grad_enabled() and dense.requires_grad):
            rounded = dense.dtype == torch.bfloat16
            return self.pattern.multiply(self._rounded if rounded else self.values, dense)
        product: Tensor = _Product.apply(dense, self)  # type: ignore[no-untyped-call]
        return product


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dense: Tensor, matrix: SparseMatrix) -> Tensor:
        context.matrix = matrix
        return matrix @ dense

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.matrix.transposed @ gradient, None


def run_sums(runs: Pattern, h: Tensor) -> Tensor:
    """The sum of each run of consecutive rows. `runs` has a row for each, which lists them."""
    sums: Tensor = _RunSums.apply(h, runs)  # type: ignore[no-untyped-call]
    return sums


class _RunSums(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, h: Tensor, runs: Pattern) -> Tensor:
        context.runs = runs
        return runs.multiply(None, h)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.index_select(0, context.runs.rows), None


def to_device(matrix: Matrix, device: torch.device) -> Tensor | SparseMatrix:
    convert = SparseMatrix.from_scipy if sp.issparse(matrix) else to_tensor
    return convert(matrix, device)

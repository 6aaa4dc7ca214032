"""What edges carry beside their ends: direction, repeats, a weight and other columns."""

import json
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .arrays import Array, Matrix, digest
from .features import Features, dense

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class EdgeValues:
    """The edges as they were listed, repeats included and loops aside.

    The two directions of a linked pair of nodes have the ids `2p` and `2p + 1`, so `id ^ 1` is the
    way back. Ids 0 and 1 stand for loops. Where edges are not `directed`, all listed ids are even.
    """

    ids: Array  # for each listed edge
    features: Features  # a row for each listed edge
    weight: str | None  # the numeric column that is the weight
    directed: bool

    @cached_property
    def counts(self) -> Array:
        """How often each id is listed."""
        return self.totals()

    @property
    def repeated(self) -> bool:
        return bool(self.counts.max() > 1)

    @property
    def fingerprint(self) -> str:
        features, categorical = self.features, self.features.categorical
        names = [self.directed, self.weight, [column.values for column in categorical]]
        codes = (column.codes for column in categorical)
        return digest(json.dumps(names), self.ids, dense(features.numeric), *codes)

    def totals(self, values: Array | None = None) -> Array:
        """For each id, the sum of `values`, one for each listed edge. By default, the count."""
        return np.bincount(self.ids, values, (int(self.ids.max(initial=0)) | 1) + 1)

    def summed(self, rows: Matrix) -> Matrix:
        """For each id, the sum of its `rows`, of which there is one for each listed edge."""
        listed = len(self.ids)
        parts = np.ones(listed, np.float32), self.ids, np.arange(listed + 1)
        return sp.csr_array(parts, (listed, len(self.counts))).T.tocsr() @ rows

    def only(self, kept: Array) -> "EdgeValues":
        """The listed edges that a mask keeps."""
        if kept.all():
            return self
        return replace(self, ids=self.ids[kept], features=self.features.take(kept))

    @cached_property
    def mirrored(self) -> Array:
        """For each pair, whether its two directions are listed with the very same values."""
        there, back = self.counts.reshape(-1, 2).T > 0
        same: Array = there & back
        if same.any() and self.features.count:
            numbers = (dense(self.features.numeric) + np.float32(0)).T  # adding 0 turns -0 into 0
            hashes = np.ones(len(self.ids), np.uint64)
            for column in (*numbers, *(each.codes for each in self.features.categorical)):
                hashes = (hashes ^ column.astype(np.float64).view(np.uint64)) * _MIXER
                hashes ^= hashes >> np.uint64(32)
            there, back = self.totals(hashes * _MIXER >> np.uint64(34)).reshape(-1, 2).T
            same &= there == back
        return same

    def undirected(self) -> "EdgeValues":
        """An edge and its mirror image become one edge. All others count as repeats."""
        if not self.directed:
            return self
        mirrored = self.mirrored[self.ids >> 1]
        kept = ~mirrored | (self.ids & 1 == 0)
        if mirrored.any() and not self.features.count:
            # Lists that name edges both ways repeat some by accident, as Planetoid's and TU's do.
            kept[:] = False
            kept[np.unique(self.ids >> 1, return_index=True)[1]] = True
        merged = self.only(kept)
        return replace(merged, ids=merged.ids & ~1, directed=False)

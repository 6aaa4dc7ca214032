"""How alike two rows of summaries are, with a weight for each column that is learned."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from pydantic import BaseModel, Field
from torch import Tensor

from ...data.arrays import Array
from ..training.optimiser import Adam
from .base import Tick

_BATCH = 384
_RATE = 0.15
_LEAST_NOISE = 0.003
_MOST_ROWS = 20_000


class SimilaritySettings(BaseModel):
    kernel_steps: int = Field(default=30, ge=0)
    kernel_focus: float = Field(default=0.5, ge=0, le=4)


@dataclass(frozen=True, eq=False)
class Similarity:
    """Matérn's 3/2 kernel on the numbers, times a mix of 1 and Tanimoto's on pattern counts."""

    centres: Tensor  # of the numbers, which come before any counts
    spreads: Tensor
    column_weights: Tensor
    pattern_share: Tensor

    def scaled(self, rows: Array) -> Tensor:
        """Standardised numbers with their tails drawn in and gaps at 0, and then log counts."""
        table, numbers = torch.tensor(rows), len(self.centres)
        table[:, :numbers] = ((table[:, :numbers] - self.centres) / self.spreads).asinh()
        table[:, numbers:].log1p_()
        return table.nan_to_num_(0.0, 0.0, 0.0)

    def __call__(self, rows: Tensor, others: Tensor) -> Tensor:
        numbers = len(self.centres)
        a, b = (each[:, :numbers] * self.column_weights for each in (rows, others))
        squares = torch.addmm(a.square().sum(1, True) + b.square().sum(1), a, b.T, alpha=-2)
        distances = squares.clamp(min=1e-6).sqrt()
        alike = (1 + distances) * (-distances).exp()
        if rows.shape[1] == numbers:
            return alike
        a, b = rows[:, numbers:], others[:, numbers:]
        shared = a @ b.T
        tanimoto = (shared + 0.01) / (a.square().sum(1, True) + b.square().sum(1) - shared + 0.01)
        return alike * (1 - self.pattern_share + self.pattern_share * tanimoto)


def learn_similarity(
    rows: Array,
    blocks: dict[str, slice],
    wanted: Array,
    settings: SimilaritySettings,
    random: Generator,
    tick: Tick,
) -> tuple[Similarity, float]:
    """The similarity and noise under which `wanted` is likeliest, by steps on random batches."""
    widths = torch.tensor([s.stop - s.start for name, s in blocks.items() if name != "patterns"])
    numbers = np.ma.masked_invalid(rows[:: -(-len(rows) // _MOST_ROWS), : int(widths.sum())])
    centres, spreads = numbers.mean(axis=0).filled(0), numbers.astype(float).std(axis=0).filled(0)
    spreads[spreads <= 1e-5 * np.abs(centres) + 1e-8] = np.inf
    # A block starts with a say that grows as the root of its width.
    start = (widths.sqrt() * widths.sqrt().sum()).rsqrt()
    by_block, by_column = start.log(), torch.zeros(len(centres))
    share, noise = torch.tensor(0.0), torch.tensor(-2.0)
    learned = [each.requires_grad_() for each in (by_block, by_column, share, noise)]
    scaling = Similarity(torch.tensor(centres).float(), torch.tensor(spreads).float(), start, share)

    def current() -> Similarity:
        weights = (by_block.repeat_interleave(widths) + settings.kernel_focus * by_column).exp()
        return replace(scaling, column_weights=weights, pattern_share=share.sigmoid())

    optimiser, steps = Adam(learned, 0.0), settings.kernel_steps
    with torch.enable_grad():
        for step in range(steps):
            if tick() >= 1:
                break
            items, columns = _batch(wanted, random)
            batch = scaling.scaled(rows[items])
            gram = current()(batch, batch) + (noise.exp() + _LEAST_NOISE) * torch.eye(len(items))
            surprise = _surprise(gram, torch.tensor(wanted[items][:, columns]).float())
            optimiser.step(surprise, _RATE * math.cos(math.pi / 2 * step / steps))
    with torch.no_grad():
        return current(), float(noise.exp() + _LEAST_NOISE)


def _batch(wanted: Array, random: Generator) -> tuple[Array, Array]:
    """Some items for which a random target is known, and the targets known for all of those."""
    known = ~np.isnan(wanted)
    column = random.choice(np.flatnonzero(known.any(axis=0)))
    items = random.permutation(np.flatnonzero(known[:, column]))[:_BATCH]
    return items, known[items].all(axis=0)


def _surprise(gram: Tensor, wanted: Tensor) -> Tensor:
    """A stand-in with the gradient of the negative log likelihood, at the likeliest amplitude."""
    with torch.no_grad():
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram.double())).float()
        solved = inverse @ wanted
        slope = inverse / len(gram) - solved @ solved.T / ((solved * wanted).sum() + 1e-12)
    return (slope * gram).sum()

"""Numbers as normal scores: one well-spread column for each, however skewed it was."""

import numpy as np
from scipy.special import ndtri

from .arrays import Array

_KNOTS = 64
_MOST_ROWS = 200_000


def rank_knots(column: Array) -> list[float]:
    """Evenly spaced quantiles of a column, ties included."""
    values = column[~np.isnan(column)]
    if not len(values):
        return [0.0]
    ordered = np.sort(values[:: -(-len(values) // _MOST_ROWS)])
    knots: list[float] = ordered[np.linspace(0, len(ordered) - 1, _KNOTS).astype(int)].tolist()
    return knots


def normal_scores(values: Array, knots: list[list[float]]) -> Array:
    """Tied knots share their mean score. Values beyond the knots count as the ends, gaps as 0."""
    scores = np.empty(values.shape, np.float32)
    for number, quantiles in enumerate(knots):
        places, tie, ties = np.unique(quantiles, return_inverse=True, return_counts=True)
        levels = ndtri((np.arange(len(quantiles)) + 0.5) / len(quantiles))
        scores[:, number] = np.interp(values[:, number], places, np.bincount(tie, levels) / ties)
    np.nan_to_num(scores, copy=False)
    return scores

"""Numbers as ramps between their quantiles (the piecewise-linear encoding of Gorishniy et al.).

A learner can then respond differently to each part of a column's range, however skewed it is.
"""

import numpy as np

from .arrays import Array
from .limits import require_memory

RAMPS = 6


def quantile_knots(column: Array) -> list[float]:
    """Where a column's ramps start and end. Tied quantiles leave it fewer, but at least one."""
    values = column[~np.isnan(column)]
    quantiles = np.quantile(values, np.linspace(0, 1, RAMPS + 1)) if len(values) else [0.0]
    knots: list[float] = np.unique(np.asarray(quantiles, np.float32)).tolist()
    return knots if len(knots) > 1 else [knots[0], knots[0] + max(abs(knots[0]), 1)]


def require_room_for_ramps(rows: int, columns: int) -> None:
    require_memory(8 * RAMPS * rows * columns, f"quantile scaling of {columns:,} columns")


def ramps(values: Array, knots: list[list[float]]) -> Array:
    """Each ramp rises from 0 at one knot to 1 at the next. A missing value leaves all at 0."""
    columns = np.repeat(np.arange(len(knots)), [len(each) - 1 for each in knots])
    starts = np.concatenate([each[:-1] for each in knots], dtype=np.float32)
    lengths = np.concatenate([np.diff(each) for each in knots], dtype=np.float32)
    risen = values.take(columns, axis=1)
    risen -= starts
    risen /= lengths
    return np.nan_to_num(risen.clip(0, 1, out=risen), copy=False)

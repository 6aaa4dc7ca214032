"""What the trials so far say of other points: how much they would add, and what they would cost."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution
from scipy.special import ndtri

from ...data.arrays import Array
from . import moves
from .space import Space

type Point = Mapping[str, Any]

# Time grows roughly as these powers of the settings. Measured times correct the estimate.
_COST_POWERS = {
    "rounds": 1.0,
    "epochs": 0.7,
    "width": 0.7,
    "layers": 0.7,
    "cheb_order": 0.5,
    "tree_rate": -0.7,
    "tree_leaves": 0.3,
    "tree_columns": 0.4,
    "kernel_steps": 0.5,
}
_CHOICE, _FAMILY = 0.35, 0.7  # against 1 for the two ends of a range
_REACHES, _NOISES = (0.15, 0.6, 2.0, 5.0), (0.1, 0.4)
_BAR = 0.9
_BLEND_SHARE = 0.5


@dataclass(frozen=True)
class Tried:
    point: Point
    score: float  # higher being better. A failure has minus infinity, here and as its gain
    gain: float  # what it adds to the blend of the others
    weight: float = 0.0  # in the blend
    seconds: float | None = None


def worths(tried: Sequence[Tried]) -> Array:
    """A trial is worth more for its own score, and for what it adds to the blend."""
    scores, gains = np.array([(each.score, each.gain) for each in tried]).T
    worth: Array = (1 - _BLEND_SHARE) * _ranks(scores) + _BLEND_SHARE * _ranks(gains)
    return worth


def _ranks(values: Array) -> Array:
    """Between 0 and 1."""
    ordered = np.sort(values)
    ends = (np.searchsorted(ordered, values, side) for side in ("left", "right"))
    return np.asarray(sum(ends) / (2 * len(values)))


class Surrogate:
    """Two Gaussian processes on the same points, which must not be none."""

    def __init__(self, space: Space, tried: Sequence[Tried]) -> None:
        self.space = space
        self._known = self._places([each.point for each in tried])
        self._scores = ndtri(_ranks(worths(tried)))
        self.bar = float(np.quantile(self._scores, _BAR))  # that a new trial should pass
        costs = [each.seconds for each in tried if each.seconds]
        self.mean_cost = fmean(costs or [math.exp(_usual_log_cost(each.point)) for each in tried])
        self._timed = np.array([bool(each.seconds) for each in tried])
        self._excess = np.array(
            [math.log(t.seconds) - _usual_log_cost(t.point) for t in tried if t.seconds]
        )

    def worth(self, points: Sequence[Point]) -> tuple[Array, Array]:
        """The mean and s.d., on a scale where the trials so far have 0 and 1."""
        return _posterior(self._known, self._scores, self._places(points))

    def cost(self, points: Sequence[Point]) -> Array:
        """Seconds or, if no trial was timed, a number in proportion to them."""
        logs = np.array([_usual_log_cost(point) for point in points])
        if self._timed.any():
            known, centre = self._known[self._timed], self._excess.mean()
            logs += centre + _posterior(known, self._excess - centre, self._places(points))[0]
        return np.asarray(np.exp(logs))

    def _places(self, points: Sequence[Point]) -> Array:
        """A setting that a point does not use stands at 0, the middle of its range."""
        columns: list[list[float]] = []
        for name, distribution in self.space.distributions.items():
            if isinstance(distribution, CategoricalDistribution):
                size = _FAMILY if name == "architecture" else _CHOICE
                for choice in distribution.choices:
                    columns.append([size * (name in p and p[name] == choice) for p in points])
            else:
                places = (moves.place(distribution, p[name]) if name in p else 0.5 for p in points)
                columns.append([each - 0.5 for each in places])
        kinds = [self.space.kinds(point) for point in points]
        for kind in ("network", "trees", "kernel"):
            columns.append([_FAMILY * (kind in each) for each in kinds])
        return np.array(columns).T


def _usual_log_cost(point: Point) -> float:
    middles = {"width": 48, "layers": 3, "tree_rate": 0.06, "tree_leaves": 31, "tree_columns": 0.3}
    middles |= {"epochs": 100, "cheb_order": 2, "kernel_steps": 30, "rounds": 1}
    sizes = ((name, point[name]) for name in _COST_POWERS if name in point)
    return sum(
        _COST_POWERS[name] * math.log(size / middles[name])
        for name, size in sizes
        if isinstance(size, int | float) and size > 0
    )


def _posterior(known: Array, values: Array, asked: Array) -> tuple[Array, Array]:
    """Under the reach and the noise that make the known values likeliest."""
    among, unit = _squared_distances(known, known), np.eye(len(known))

    def covariance(reach: float, noise: float) -> Array:
        return np.asarray(np.exp(-among / reach) + noise * unit)

    def surprise(shape: tuple[float, float]) -> float:
        matrix = covariance(*shape)
        return float(values @ np.linalg.solve(matrix, values) + np.linalg.slogdet(matrix)[1])

    reach, noise = min(product(_REACHES, _NOISES), key=surprise)
    across = np.exp(-_squared_distances(asked, known) / reach)
    solved = np.linalg.solve(covariance(reach, noise), across.T).T
    return solved @ values, np.sqrt(np.maximum(1 - (solved * across).sum(1), 1e-12))


def _squared_distances(some: Array, others: Array) -> Array:
    return np.asarray((some**2).sum(1)[:, None] + (others**2).sum(1) - 2 * some @ others.T)

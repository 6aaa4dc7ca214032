"""Random values for one setting: anywhere in its range, or near a given value."""

import math
from typing import Any

from numpy.random import Generator
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

_STEP = 0.25  # the s.d. of a move, as a share of the range


def anywhere(distribution: BaseDistribution, random: Generator) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[random.integers(len(distribution.choices))]
    return _at(distribution, random.random())


def near(distribution: BaseDistribution, value: Any, random: Generator) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return anywhere(distribution, random)
    return _at(distribution, place(distribution, value) + random.normal(0, _STEP))


def place(distribution: BaseDistribution, value: float) -> float:
    """Where a number lies in its range, from 0 to 1."""
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    low, high = _span(distribution)
    return ((math.log(value) if distribution.log else value) - low) / (high - low or 1)


def _at(distribution: BaseDistribution, share: float) -> float:
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    low, high = _span(distribution)
    value = low + share * (high - low)
    value = math.exp(value) if distribution.log else value
    if step := distribution.step:
        value = distribution.low + round((value - distribution.low) / step) * step
    return min(max(value, distribution.low), distribution.high)


def _span(distribution: IntDistribution | FloatDistribution) -> tuple[float, float]:
    """Half a step past each end, so that the ends are as likely as the other values."""
    half = (distribution.step or 0) / 2
    low, high = distribution.low - half, distribution.high + half
    return (math.log(low), math.log(high)) if distribution.log else (low, high)

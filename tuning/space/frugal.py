"""The default sampler. It asks what each trial added to the blend, and at what cost."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial
from scipy.special import ndtr

from . import moves
from .space import Space
from .surrogate import Point, Surrogate, Tried, worths

type History = Callable[[], Sequence[Tried]]  # gives the trials that have ended

_FEWEST_TRIED, _MOST_TRIED = 4, 120
_NEAR, _ANYWHERE = 48, 16  # candidates for each trial
_MOVED = 0.3  # the chance that a setting differs from the parent's
_PARENTS = 4  # of most worth, beside the members of the blend
_THRIFT = 1.0  # the power of the cost, by which a candidate's promise is divided
_SLIGHT = 0.02  # of the time so far. Beside it, a cost hardly counts, so long searches grow


class FrugalSampler(BaseSampler):
    def __init__(self, space: Space, history: History, seed: int) -> None:
        self._space, self._history, self._random = space, history, np.random.default_rng(seed)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return dict(self._space.distributions)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if "fixed_params" in trial.system_attrs or len(tried := self._history()) < _FEWEST_TRIED:
            return {}
        begun = [each.params for each in study.get_trials(deepcopy=False)]
        drawn = self._space.drawn_parts(candidates(self._space, tried, self._random))
        new = [point for point in drawn if point not in begun]
        return dict(new[most_promising(self._space, tried, new)]) if new else {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return moves.anywhere(param_distribution, self._random)


def candidates(space: Space, tried: Sequence[Tried], random: Generator) -> list[Point]:
    """Variations on useful trials, and some points from anywhere."""
    ranked = _by_worth(tried)
    # What a parent did not use, such as a tree's settings, comes from the best trial that did.
    proven = {name: value for each in ranked for name, value in each.point.items()}
    chances = np.array([each.weight for each in ranked])
    chances[-_PARENTS:] += 1 / _PARENTS
    parents = random.choice(len(ranked), _NEAR, p=chances / chances.sum())
    bases = [{**proven, **ranked[each].point} for each in parents]
    return [_varied(space, base, random) for base in [*bases, *[{}] * _ANYWHERE]]


def _varied(space: Space, base: Point, random: Generator) -> Point:
    point = dict(base)
    for name, distribution in space.distributions.items():
        if name not in base:
            point[name] = moves.anywhere(distribution, random)
        elif random.random() < _MOVED or not space.holds(name, base[name]):
            point[name] = moves.near(distribution, base[name], random)
    return point


def most_promising(space: Space, tried: Sequence[Tried], points: Sequence[Point]) -> int:
    """The index of the point with the most expected improvement for its cost."""
    surrogate = Surrogate(space, _telling(tried))
    (mean, spread), cost = surrogate.worth(points), surrogate.cost(points)
    lead = (mean - surrogate.bar) / spread
    improvement = spread * (lead * ndtr(lead) + np.exp(-(lead**2) / 2) / np.sqrt(2 * np.pi))
    slight = _SLIGHT * surrogate.mean_cost * len(tried)
    return int(np.argmax(improvement / (cost + slight) ** _THRIFT))


def _telling(tried: Sequence[Tried]) -> list[Tried]:
    """The best and the latest, so that a proposal takes no longer as the search goes on."""
    older, latest = tried[: -_MOST_TRIED // 2], tried[-_MOST_TRIED // 2 :]
    return [*_by_worth(older)[-_MOST_TRIED // 2 :], *latest] if older else list(latest)


def _by_worth(tried: Sequence[Tried]) -> list[Tried]:
    return [tried[each] for each in np.argsort(worths(tried), kind="stable")]

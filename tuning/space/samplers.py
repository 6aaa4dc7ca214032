"""Optuna's samplers and pruners, by the names that users type."""

from optuna import pruners, samplers

from ..internals import SeededHyperband
from ..options import SearchOptions
from .frugal import FrugalSampler, History
from .space import Space

_WARM_UP_ROUNDS = 2
_STARTUP_TRIALS = 5  # more random trials first would be most of a search on slow data


def make_sampler(
    options: SearchOptions, earlier_trials: int, space: Space, history: History
) -> samplers.BaseSampler:
    # A seed that did not move with the study would propose its first trials again.
    seed = (options.seed * 1_000_003 + earlier_trials) % 2**32
    match options.sampler:
        case "frugal" if options.objective == "score":
            return FrugalSampler(space, history, seed)
        case "frugal" | "tpe":
            return samplers.TPESampler(
                seed=seed,
                n_startup_trials=_STARTUP_TRIALS,
                multivariate=True,
                group=True,
                constant_liar=True,
            )
        case "qmc":
            return samplers.QMCSampler(seed=seed, scramble=True)
        case "gp":
            return samplers.GPSampler(seed=seed)
        case "nsga2":
            return samplers.NSGAIISampler(seed=seed, population_size=12)
    return samplers.RandomSampler(seed)


def make_pruner(options: SearchOptions, most_rounds: int) -> pruners.BasePruner:
    match options.pruner:
        case "median":
            return pruners.MedianPruner(_STARTUP_TRIALS, _WARM_UP_ROUNDS, n_min_trials=3)
        case "halving":
            return pruners.SuccessiveHalvingPruner(_WARM_UP_ROUNDS, reduction_factor=3)
        case "hyperband":
            most = max(most_rounds, _WARM_UP_ROUNDS)
            factor = 3 if most >= 3 * _WARM_UP_ROUNDS else 2  # so that two brackets fit
            return SeededHyperband(options.seed, _WARM_UP_ROUNDS, most, factor)
    return pruners.NopPruner()

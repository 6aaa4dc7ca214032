"""What is still to be trained after the trials, and what the trials say that it will cost."""

from ...boosting import ResolvedSettings
from ..options import USUAL_SEEDS
from . import controls
from .flow import FINAL
from .timetable import Costs, refit_seconds, seeds_seconds
from .trial import Search


def wants_refit(search: Search) -> bool:
    asked = search.options.refit
    return search.datasets[FINAL].split.drawn if asked is None else asked


def refit_growth(search: Search) -> float:
    """How much longer a refit takes than its trial. On one graph, much of the work is the same."""
    dataset = search.datasets[FINAL]
    more = max(0.9 * float(dataset.labels.known.sum()) / len(dataset.split.train), 1)
    return more if dataset.mini_batched else float(more**0.5)


def costs_of(search: Search) -> Costs:
    pool = search.pool
    if search.standing.best is None or (winner := search.winner()).number not in pool.trials:
        return Costs()
    members = pool.weights(winner.number) if wants_refit(search) else {}
    refits = [
        pool.trials[n].seconds * refit_growth(search) for n in members if n not in pool.refits
    ]
    for number in pool.weights(winner.number) if search.other_splits else ():
        refits += [pool.trials[number].seconds] * len(search.other_splits)
    kept, dataset = pool.trials[winner.number], search.datasets[FINAL]
    own, part = kept.seconds / kept.fits, pool.round_seconds / kept.fits
    unboosted = controls.is_unboosted(ResolvedSettings.of(winner.settings), dataset)
    others = len(controls.parts(search)) * part + (0 if unboosted else own)
    return Costs(refits, own + others, search.options.control_trials * others * kept.fits, part)


def plan_ahead(search: Search) -> None:
    """Move the end of the trials, to leave time for what follows them."""
    timetable, seeds = search.timetable, search.options.seeds
    if timetable.binds:
        timetable.growth = refit_growth(search) if wants_refit(search) else 1.0
        costs, place = costs_of(search), (timetable.workers(), timetable.limit)
        wanted, asked = USUAL_SEEDS if seeds is None else seeds, seeds is not None
        timetable.kept_for_later = refit_seconds(costs.refits, *place)
        timetable.kept_for_later += seeds_seconds(costs, wanted, *place, asked=asked)

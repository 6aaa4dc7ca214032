"""The stages of a search, and what each waits for."""

import math

from ...boosting import ResolvedSettings, Settings
from ..execution.base import Stage, Task
from ..execution.jobs import Limits
from ..progress import Progress
from . import controls
from .blending import Blend, restoring
from .controls import ControlTrials
from .costs import costs_of
from .finals import Entry, Finals, Seeds
from .flow import FINAL, InTurn, Together, When
from .splits import OtherSplits
from .timetable import all_seeds_seconds
from .trial import Search
from .trials import Trials

_SAVE_TIME_SECONDS = 2


class SearchStages(Together):
    """`opening` is when this launch began, less the time that it spent on the data."""

    def __init__(self, search: Search, finals: Finals, opening: float) -> None:
        def begin() -> Stage:
            search.timetable.opened(search.clock() - opening)
            return Trials(search)

        trials = When(lambda: True, begin)
        restored = When(lambda: trials.finished, lambda: restoring(search))
        refit = When(lambda: restored.finished, lambda: Blend(search).refitting())
        seeds = When(lambda: restored.finished, lambda: _final_stages(search, finals))
        others = When(lambda: restored.finished, lambda: OtherSplits(search))
        super().__init__(trials, restored, refit, others, *[seeds] * bool(finals.seeds))
        self.search, self._saved = search, -math.inf

    def next_task(self) -> Task | None:
        if (spent := self.search.timetable.spent()) > self._saved + _SAVE_TIME_SECONDS:
            self.search.store.seconds = self._saved = spent
        return super().next_task()


def _final_stages(search: Search, finals: Finals) -> Stage:
    """Tunes the controls, and then trains them and the winner seed by seed, as far as time goes."""
    timetable, costs, trial = search.timetable, costs_of(search), search.winner()
    finals.end = timetable.end if search.options.seeds is None else math.inf
    finals.limits = Limits(search.learner_seconds(), cutoff=timetable.cutoff(finals.end))
    needed = all_seeds_seconds(costs, len(finals.seeds), timetable.workers())
    affordable = search.clock() + needed + sum(costs.refits) / timetable.workers() < finals.end

    winner: Settings = ResolvedSettings.of(trial.settings)
    candidates = {name: controls.part_candidates(name, search) for name in controls.parts(search)}
    if not controls.is_unboosted(winner, search.datasets[FINAL]):
        candidates["independent"] = controls.independent_candidates(winner, search)
    limits = finals.limits if affordable else None
    tuning = [ControlTrials(search, role, each, limits) for role, each in candidates.items()]
    if affordable:
        note = (
            f"Trial {trial.number} won. Now it and its controls train on {len(finals.seeds)} fresh "
            f"seeds, in about {needed:,.0f} s. --seeds shrinks this stage, and --seeds 0 skips it."
        )
        search.listener(Progress("final", note=note))

    def seeds() -> Stage:
        finals.untuned = not all(control.tuned for control in tuning)
        entries = _entries(search, winner, {control.role: control.best for control in tuning})
        finals.entries = len(entries)
        return InTurn(*(Seeds(finals, entry) for entry in entries))

    tuned = Together(*reversed(tuning))  # the slowest first
    return Together(tuned, When(lambda: tuned.finished, seeds))


def _entries(search: Search, winner: Settings, tuned: dict[str, Settings]) -> list[Entry]:
    """In the order in which they are wanted, if there is no time for all."""
    independent = tuned.pop("independent", None)
    alike = independent or winner
    learners = {"independent": alike, "single": alike.but(rounds=1)}
    groups = [{"winner": winner}, learners] if independent else [{"winner": winner} | learners]
    if network := controls.missing_network(alike, search):
        tuned["network"] = network
    kept = search.pool.trials[search.winner().number]
    ensembles = [Entry(FINAL, roles, seconds=kept.seconds / kept.fits) for roles in groups]
    part = search.pool.round_seconds / kept.fits
    parts = [Entry(FINAL, {role: each}, seconds=part / 2) for role, each in tuned.items()]
    return sorted(ensembles + parts, key=lambda entry: "trees" not in entry.roles)

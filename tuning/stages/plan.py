"""The stages of a search, and what each waits for."""

from ...boosting import ResolvedSettings, Settings
from ..execution.base import Stage
from ..progress import Progress
from . import controls
from .blending import Blend, restoring
from .controls import ControlTrials
from .finals import Entry, Finals, Seeds
from .flow import FINAL, Together, When
from .trial import Search
from .trials import Trials


def search_stages(search: Search, finals: Finals) -> Stage:
    names = controls.PARTS if search.options.seeds else ()
    parts = [ControlTrials(search, name, controls.part_candidates(name, search)) for name in names]
    trials = When(lambda: True, lambda: Trials(search))  # so that starting Ray is not on its time
    restored = When(lambda: trials.finished, lambda: restoring(search))
    return Together(
        trials,
        restored,
        When(lambda: restored.finished, lambda: Blend(search).refitting()),
        When(lambda: restored.finished, lambda: _final_stages(search, finals, parts)),
        # Workers that the last trials leave idle start on the controls that need no winner.
        When(lambda: search.standing.best is not None or trials.finished, lambda: Together(*parts)),
    )


def _final_stages(search: Search, finals: Finals, parts: list[ControlTrials]) -> Stage:
    def once_tuned(control: ControlTrials) -> Stage:
        return When(lambda: control.finished, lambda: seeds({control.role: control.best}))

    def seeds(roles: dict[str, Settings]) -> Stage:
        if (independent := roles.get("independent")) is None:
            return Seeds(finals, Entry(FINAL, roles))
        entries = [roles | {"single": independent.but(rounds=1)}]
        if network := controls.missing_network(independent, search):
            entries, finals.entries = [*entries, {"network": network}], finals.entries + 1
        return Together(*(Seeds(finals, Entry(FINAL, each)) for each in entries))

    if not search.options.seeds:
        return Together()
    winner: Settings = ResolvedSettings.of(search.winner().settings)
    roles, own = {"winner": winner}, []
    if controls.is_unboosted(winner, search.datasets[FINAL]):
        roles["independent"] = winner
    else:
        candidates = controls.independent_candidates(winner, search)
        own.append(ControlTrials(search, "independent", candidates))
    finals.entries = 1 + len(own + parts)
    search.listener(Progress("final", note=_cost_notice(search, boosted=bool(own))))
    # The independent control goes first, because its seeds must wait for its tuning.
    return Together(*own, seeds(roles), *map(once_tuned, own + parts))


def _cost_notice(search: Search, *, boosted: bool) -> str:
    options, kept = search.options, search.pool.trials[search.winner().number]
    ensembles = options.seeds * (1 + 1 / kept.rounds)
    if boosted:
        ensembles += options.seeds + options.control_trials
    return (
        f"Trial {kept.trial} won. Now it and its controls train on {options.seeds} fresh seeds: "
        f"about {kept.seconds / kept.fits * ensembles:,.0f} s of work to share between the "
        "workers. --seeds shrinks this stage, and --seeds 0 skips it."
    )

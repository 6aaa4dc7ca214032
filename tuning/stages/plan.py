"""The stages of a search, and what each waits for."""

from ...boosting import ResolvedSettings, Settings
from ..execution.base import Stage
from ..progress import Progress
from . import controls
from .controls import ControlTrials
from .finals import Entry, Finals, Seeds
from .flow import FINAL, TUNING, Together, When
from .trial import Search
from .trials import Trials


def search_stages(search: Search, finals: Finals) -> Stage:
    names = ("features", "edges") if search.options.seeds else ()
    parts = [ControlTrials(search, name, controls.part_candidates(name, search)) for name in names]
    trials = When(lambda: True, lambda: Trials(search))  # so that starting Ray is not on its time
    return Together(
        trials,
        When(lambda: trials.finished, lambda: _final_stages(search, finals, parts)),
        # Workers that the last trials leave idle start on the controls that need no winner.
        When(lambda: search.standing.best is not None, lambda: Together(*parts)),
    )


def _final_stages(search: Search, finals: Finals, parts: list[ControlTrials]) -> Stage:
    def once_tuned(control: ControlTrials) -> Stage:
        return When(lambda: control.finished, lambda: seeds(_roles(control.role, control.best)))

    def seeds(roles: dict[str, Settings]) -> Stage:
        return Seeds(finals, Entry(FINAL, roles, keep_model="winner" in roles))

    winner = ResolvedSettings.of(search.winner().settings)
    roles, own = _roles("winner", winner), []
    if search.options.seeds and controls.is_unboosted(winner, search.datasets[FINAL]):
        roles |= _roles("independent", winner)
    elif search.options.seeds:
        candidates = controls.independent_candidates(winner, search)
        own.append(ControlTrials(search, "independent", candidates))
    finals.entries = 1 + len(own + parts)
    search.listener(Progress("final", note=_cost_notice(search, boosted=bool(own))))
    # The independent control goes first, because its seeds must wait for its tuning.
    return Together(*own, seeds(roles), *map(once_tuned, own + parts))


def _roles(role: str, settings: Settings) -> dict[str, Settings]:
    return {role: settings} | ({"single": settings.but(rounds=1)} if role == "independent" else {})


def _cost_notice(search: Search, *, boosted: bool) -> str:
    options, trial = search.options, search.winner()
    if not options.seeds:
        return f"Trial {trial.number} won. Training it once more, to save the model."
    if (run := search.run_of(trial)) is None:
        return f"Trial {trial.number} won. Now it and its controls train on fresh seeds."
    each = run.metrics["seconds"] / (options.trial_seeds * len(search.datasets[TUNING].splits))
    ensembles = options.seeds * (1 + 1 / trial.settings["rounds"])
    if boosted:
        ensembles += options.seeds + options.control_trials
    return (
        f"Trial {trial.number} won. Now it and its controls train on {options.seeds} fresh seeds: "
        f"about {each * ensembles:,.0f} s of work to share between the workers. "
        "--seeds shrinks this stage, and --seeds 0 skips it."
    )

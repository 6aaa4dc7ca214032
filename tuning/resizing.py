"""Trials that no sampler proposes: a good ensemble again, with fewer rounds or with more."""

from typing import TYPE_CHECKING

import optuna
from optuna.trial import FrozenTrial

from ..boosting import Settings
from ..store.records import PREDICTIONS, Tag
from .jobs import Report
from .study import trial_key
from .tracker import Record
from .trial import PREFIX_PREDICTIONS

if TYPE_CHECKING:
    from .trials import Trials

_SLACK = 1.2  # on an estimated time


def lengthen_leader(trials: "Trials") -> None:
    """Late in a timed search, more rounds of the leader are a better bet than a new learner."""
    limit, left = trials.options.time, trials.seconds_left
    if trials.wanted or trials.best is None or not limit or left > limit / 2:
        return
    leader = trials.winner()
    if "rounds" not in leader.params or not trials.single_objective or trials.queued():
        return
    trained = trials.tracker.finished.get(trial_key(leader.number))
    tried = (each.user_attrs.get("lengthens") for each in trials.study.get_trials(deepcopy=False))
    if trained is None or leader.number in tried or "lengthens" in leader.user_attrs:
        return
    rounds, repeats = leader.params["rounds"], 1 + len(trials.confirming_seeds) / len(trials.seeds)
    affordable = int(rounds * left / (_SLACK * repeats * trained.metrics["seconds"]))
    longer = trials.space.most("rounds", affordable)
    if longer is not None and longer > rounds:
        trials.study.enqueue_trial(leader.params | {"rounds": longer}, {"lengthens": leader.number})


def promote_prefix(trials: "Trials") -> bool:
    """If a shorter ensemble beat every whole one, give it the last place as a trial."""
    prefixes = [
        (trial.user_attrs.get("prefix_score", trial.intermediate_values[rounds]), trial, rounds)
        for trial in trials.finished()
        if (rounds := trial.user_attrs.get("best_prefix"))
        and trial_key(trial.number) in trials.tracker.finished
    ]
    if not prefixes:
        return False
    score, source, rounds = max(prefixes, key=lambda each: trials.gain(each[0]))
    if not trials.beats_best(score):
        return False
    settings = Settings.of(source.user_attrs["settings"]).but(rounds=rounds)
    key = f"prefix-{source.number}"
    record = trials.tracker.finished.get(key) or _log_prefix(trials, key, source, settings, score)
    trial = optuna.create_trial(
        value=score,
        params={**source.params, "rounds": rounds},
        distributions=source.distributions,
        intermediate_values={k: v for k, v in source.intermediate_values.items() if k <= rounds},
        user_attrs={
            "settings": settings.model_dump(),
            "prefix_of": source.number,
            **trials.links(record.run_id),
        },
    )
    trials.study.add_trial(trial)
    number = trials.study.get_trials(deepcopy=False)[-1].number
    trials.tracker.client.set_tag(record.run_id, Tag.TRIAL, str(number))
    trials.count(trial)
    return True


def _log_prefix(
    trials: "Trials", key: str, source: FrozenTrial, settings: Settings, score: float
) -> Record:
    tracker, source_run = trials.tracker, source.user_attrs["mlflow_run_id"]
    run = trials.start_run(len(trials.study.get_trials(deepcopy=False)), settings, key)
    curves = {
        name: {m.step: m.value for m in tracker.client.get_metric_history(source_run, name)}
        for name in tracker.finished[trial_key(source.number)].metrics
    }
    curves["validation"][settings.rounds] = score
    for rounds in range(1, settings.rounds + 1):
        metrics = {name: curve[rounds] for name, curve in curves.items()}
        tracker.log_round(run, Report(rounds, metrics, []), more=False)
    content = tracker.artifact(source_run, PREFIX_PREDICTIONS)
    reason = f"The first {settings.rounds} rounds of trial {source.number} beat every whole trial."
    return tracker.finish(
        run, {PREDICTIONS: content}, {Tag.OUTCOME: "complete", Tag.REASON: reason}
    )

"""What a search decides, inline and on a clock of the test's own."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import optuna
import pandas as pd
import pytest
from samples import QUICK, assert_whole, inline_search, runs_of, study_of, toy

from gnnboost.boosting import Ensemble
from gnnboost.tuning import TrainingError
from gnnboost.tuning.internals import suggest
from gnnboost.tuning.space.defaults import default_space
from gnnboost.tuning.space.space import Space
from gnnboost.tuning.space.traits import Traits


def ticking():
    """A clock that moves a second whenever it is read, as it is before each epoch."""
    return itertools.count(1).__next__


def predictions_of(out, run):
    return pd.read_parquet(out / "artifacts" / run.info.run_id / "artifacts/predictions.parquet")


def test_the_default_space_and_its_conditions():
    space, study = Space(default_space(Traits(toy("nodes")))), optuna.create_study()
    for _ in range(30):
        settings = space.draw(partial(suggest, trial := study.ask()))
        assert {"rounds", "dropout", "edge_dropout", "width"} <= trial.params.keys()
        assert ("cheb_order" in trial.params) == (settings.architecture == "cheb")
        assert ("shrinkage" in trial.params) == (settings.booster != "independent")


def test_test_labels_change_no_prediction_and_no_choice(tmp_path):
    dataset = toy("nodes")
    flipped = dataset.labels.values.copy()
    flipped[dataset.split.test] ^= 1
    versions = {"a": dataset, "b": replace(dataset, labels=replace(dataset.labels, values=flipped))}
    options = {"trials": 11, "seeds": 1, "control_trials": 2}
    first, second = (
        inline_search(d, tmp_path / n, **QUICK, **options) for n, d in versions.items()
    )
    assert first.best == second.best
    assert first.test == pytest.approx(1 - second.test)
    for one, other in zip(*(runs_of(tmp_path / name)[1][1:] for name in versions), strict=True):
        assert one.data.params == other.data.params
        assert predictions_of(tmp_path / "a", one).equals(predictions_of(tmp_path / "b", other))


def test_pruning_and_a_winning_prefix(tmp_path):
    # Unshrunk gradient steps from overfitted learners make the ensemble worse round by round.
    settings = {"booster": "gradient", "shrinkage": 1, "patience": 0, "epochs": 60, "dropout": 0}
    settings |= {"architecture": "features", "learning_rate": 0.03, "weight_decay": 0}
    start = [{"rounds": 8, "width": width} for width in (128, 112, 96, 80, 64, 48, 32, 16)]
    options = {"trials": 9, "pruner": "halving"}
    result = inline_search(toy("regression"), tmp_path, **settings, **options, start=start)
    assert_whole(tmp_path, 9)
    study = study_of(tmp_path)
    assert result.trials["pruned"] > 0
    assert study.best_value == min(v for t in study.trials for v in t.intermediate_values.values())
    assert result.best["rounds"] == study.best_params["rounds"] < 8
    assert len(Ensemble.load(tmp_path).learners) == result.best["rounds"]
    run = runs_of(tmp_path, "trial")[1][-1]
    logged = predictions_of(tmp_path, run).query("part == 'validation'")
    errors = logged.output_0 - toy("regression").labels.values[logged.item, 0]
    assert np.sqrt((errors**2).mean()) == pytest.approx(study.best_value, rel=1e-4)


def test_a_leader_is_confirmed_on_more_seeds_and_scores_their_mean(tmp_path):
    dataset = toy("regression")
    options = {"trials": 7, "confirm_seeds": 2}
    inline_search(dataset, tmp_path, **QUICK, **options)
    assert_whole(tmp_path, 7)
    study, leader = study_of(tmp_path), np.inf
    for trial in study.get_trials(states=[optuna.trial.TrialState.COMPLETE]):
        if "prefix_of" not in trial.user_attrs:
            would_lead = min(trial.intermediate_values.values()) < leader
            assert ("confirmed" in trial.user_attrs) == would_lead
        leader = min(leader, trial.value)
    settings = study.best_trial.user_attrs["settings"]
    scores = [
        Ensemble(**settings, seed=s).fit(dataset).score(dataset, "validation") for s in range(3)
    ]
    assert study.best_value == pytest.approx(np.mean(scores), rel=1e-4)
    run = runs_of(tmp_path)[0].get_run(study.best_trial.user_attrs["mlflow_run_id"])
    assert set(predictions_of(tmp_path, run).seed) == {0, 1, 2}


def test_two_objectives_with_folds_and_several_seeds(tmp_path):
    options = {"objective": "score-and-cost", "sampler": "nsga2", "folds": 2, "trial_seeds": 2}
    result = inline_search(toy("graphs"), tmp_path, **QUICK, **options, trials=5)
    front = study_of(tmp_path).best_trials
    assert {point["trial"] for point in result.pareto} == {trial.number for trial in front}
    assert result.best_trial == result.pareto[-1]["trial"]
    logged = predictions_of(tmp_path, runs_of(tmp_path, "trial")[1][0]).query(
        "part == 'validation'"
    )
    assert (logged.groupby("item").size() == 2).all()
    assert not set(logged.item) & set(toy("graphs").split.test)


@pytest.mark.parametrize(
    ("sampler", "pruner", "kinds"),
    [
        ("tpe", "median", ("TPESampler", "MedianPruner")),
        ("random", "halving", ("RandomSampler", "SuccessiveHalvingPruner")),
        ("qmc", "hyperband", ("QMCSampler", "SeededHyperband")),
        ("nsga2", "none", ("NSGAIISampler", "NopPruner")),
        ("gp", "none", ("GPSampler", "NopPruner")),
    ],
)
def test_the_study_is_asked_with_the_named_sampler_and_pruner(
    tmp_path, monkeypatch, sampler, pruner, kinds
):
    used, ask = set(), optuna.Study.ask

    def watched(study):
        used.add((type(study.sampler).__name__, type(study.pruner).__name__))
        return ask(study)

    monkeypatch.setattr(optuna.Study, "ask", watched)
    inline_search(toy("multitask"), tmp_path, **QUICK, sampler=sampler, pruner=pruner, trials=2)
    assert used == {kinds}


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["gp", "qmc"])
def test_other_samplers_go_on_past_their_random_start(tmp_path, sampler):
    inline_search(toy("multitask"), tmp_path, **QUICK, sampler=sampler, trials=18)
    assert_whole(tmp_path, 18)


@pytest.mark.parametrize(("pruner", "pruned"), [("halving", 1), ("none", 0)])
def test_a_trial_that_is_behind_is_stopped_only_by_a_pruner(tmp_path, pruner, pruned):
    settings = {"architecture": "gcn", "booster": "independent", "rounds": 3, "epochs": 10}
    start = [{"learning_rate": rate} for rate in (0.03, 1e-7)]
    options = {"learning_rate": [0.03, 1e-7], "start": start, "pruner": pruner, "trials": 2}
    result = inline_search(toy("regression"), tmp_path, **settings, **options)
    assert result.trials["pruned"] == pruned
    assert len(study_of(tmp_path).trials[1].intermediate_values) == 3 - pruned


def test_importances_are_optunas_own(tmp_path):
    inline_search(toy("regression"), tmp_path, **QUICK, trials=6, pruner="none")
    evaluator = optuna.importance.PedAnovaImportanceEvaluator()
    expected = optuna.importance.get_param_importances(study_of(tmp_path), evaluator=evaluator)
    logged = runs_of(tmp_path, "search")[1][0].data.metrics
    assert {name: logged[f"importance_{name}"] for name in expected} == pytest.approx(expected)


def test_time_bounds_the_trials_over_all_launches(tmp_path):
    settings = {"epochs": [3, 10**8], "patience": 0, "schedule": "constant", "rounds": 1}
    options = {"time": "1m", "clock": ticking(), "stop_on": "loss"}
    start = [{"epochs": 3}, {"epochs": 10**8}]
    first = inline_search(toy("nodes"), tmp_path, **settings, **options, start=start)
    assert (first.trials["complete"], first.trials["failed"]) == (1, 0)
    assert inline_search(toy("nodes"), tmp_path, **settings, **options).trials == first.trials


def test_late_in_a_timed_search_the_leader_is_given_more_rounds(tmp_path):
    settings = {"booster": "independent", "rounds": [1, 3], "width": 8, "epochs": 5}
    options = {"report": False}
    inline_search(
        toy("regression"), tmp_path, **settings, **options, start=[{"rounds": 1}], trials=1
    )
    study_of(tmp_path).set_user_attr("search_seconds", 1000)
    inline_search(toy("regression"), tmp_path, **settings, **options, time=1100, clock=ticking())
    first, second = study_of(tmp_path).trials[:2]
    assert second.params == first.params | {"rounds": 3}


def test_a_diverging_trial_fails_alone_and_all_failing_stops_the_search(tmp_path):
    options = {**QUICK, "trials": 2, "layers": 3}
    with pytest.raises(TrainingError, match=r"4 trials in a row failed.*diverged"):
        inline_search(toy("nodes"), tmp_path, **options, learning_rate=1e12)
    start = [{"learning_rate": 1e12}, {"learning_rate": 0.01}]
    result = inline_search(
        toy("nodes"), tmp_path, **options, learning_rate=[0.01, 1e12], start=start
    )
    assert result.best["learning_rate"] == 0.01
    assert_whole(tmp_path, 2)
    failed = [trial for trial in study_of(tmp_path).trials if trial.state.name == "FAIL"]
    assert len(failed) >= 5
    assert all(t.values is None and "diverged" in t.user_attrs["reason"] for t in failed)

"""What a search decides, inline and on a clock of the test's own."""

from functools import partial

import numpy as np
import optuna
import pandas as pd
import pytest
from samples import (
    QUICK,
    assert_whole,
    inline_search,
    people,
    predictions_of,
    runs_of,
    study_of,
    toy,
)

from gnnboost.boosting import Ensemble
from gnnboost.tuning import TrainingError
from gnnboost.tuning.internals import suggest
from gnnboost.tuning.space.defaults import default_space
from gnnboost.tuning.space.space import Space
from gnnboost.tuning.space.traits import Traits


def test_the_default_space_and_its_conditions():
    space, study = Space(default_space(Traits(toy("nodes")))), optuna.create_study()
    for _ in range(30):
        settings = space.draw(partial(suggest, trial := study.ask()))
        network = settings.architecture not in ("trees", "kernel")
        assert ({"dropout", "edge_dropout", "width"} <= trial.params.keys()) == network
        assert ("rounds" in trial.params) == (network and settings.booster != "alternating")
        assert ("tree_rate" in trial.params) == ("trees" in settings.architectures)
        assert ("cheb_order" in trial.params) == (settings.architecture == "cheb")
        assert ("shrinkage" in trial.params) == (settings.booster != "independent")


def test_a_leader_is_confirmed_on_more_seeds_and_scores_their_mean(tmp_path):
    dataset = toy("regression")
    options = {"trials": 7, "confirm_seeds": 2}
    inline_search(dataset, tmp_path, **QUICK, **options)
    assert_whole(tmp_path, 7)
    study, leader = study_of(tmp_path), np.inf
    for trial in study.get_trials(states=[optuna.trial.TrialState.COMPLETE]):
        would_lead = trial.intermediate_values[trial.last_step] < leader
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
        ("frugal", "median", ("FrugalSampler", "MedianPruner")),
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


def test_a_sampler_and_a_pruner_may_be_instances_and_mlflow_shows_the_result(tmp_path):
    sampler = optuna.samplers.PartialFixedSampler(
        {"dropout": 0.125}, optuna.samplers.RandomSampler(0)
    )

    class SecondOnly(optuna.pruners.BasePruner):
        def prune(self, study, trial):
            return trial.number == 1

    tables, same = people(), {**QUICK, "rounds": 2, "start": [], "refit": False}
    same |= {"architecture": "gcn"}
    same |= {"sampler": sampler, "pruner": SecondOnly(), "blend": 2}
    inline_search(tables, tmp_path, **same, trials=1)
    result = inline_search(tables, tmp_path, **same, trials=4)
    assert {trial.params["dropout"] for trial in study_of(tmp_path).trials} == {0.125}

    (parent,), trials, finals = (
        runs_of(tmp_path, kind)[1] for kind in ("search", "trial", "final")
    )
    weights = {each["trial"]: each["weight"] for each in result.blend}
    for number, run in enumerate(trials):
        name, weight = run.info.run_name, run.data.tags.get("gnnboost.blend_weight")
        assert ("pruned" in name, "best trial" in name) == (
            number == 1,
            number == result.best_trial,
        )
        assert float(weight or 0) == pytest.approx(weights.get(number, 0), abs=1e-3)
        assert (name in parent.data.tags["mlflow.note.content"]) >= (number in weights)
    assert [run.info.run_name for run in finals] == ["blend (superseded)", "constant", "blend"]
    shown = pd.read_csv(
        next(tmp_path.glob(f"*/{finals[-1].info.run_id}/*/*.csv")), dtype=str, keep_default_na=False
    )
    assert list(shown.label) == list(tables[0].set_index("id").label[shown.id])
    assert (shown.label == shown.prediction).mean() == result.test


def test_importances_are_optunas_own(tmp_path):
    inline_search(toy("regression"), tmp_path, **QUICK, trials=6, pruner="none")
    evaluator = optuna.importance.PedAnovaImportanceEvaluator()
    expected = optuna.importance.get_param_importances(study_of(tmp_path), evaluator=evaluator)
    logged = runs_of(tmp_path, "search")[1][0].data.metrics
    assert {name: logged[f"importance_{name}"] for name in expected} == pytest.approx(expected)


def test_a_diverging_trial_fails_alone_and_all_failing_stops_the_search(tmp_path):
    options = {**QUICK, "trials": 2, "layers": 3, "architecture": ["cheb", "gcn"]}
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

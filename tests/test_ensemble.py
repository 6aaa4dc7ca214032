import json
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from samples import TASKS, people, toy

from gnnboost.boosting import DivergedError, Ensemble, Settings
from gnnboost.boosting.boosters import BOOSTERS, serving
from gnnboost.boosting.training.optimiser import Schedule
from gnnboost.data import Dataset, Features, InputError, Labels, clean_edges, load
from gnnboost.models import ARCHITECTURES

SMALL = {"width": 16, "layers": 2, "epochs": 30, "learning_rate": 0.02}


def assert_learns(task, **settings):
    dataset = toy(task)
    score = Ensemble(**SMALL | settings).fit(dataset).score(dataset)
    if task == "regression":
        assert score < 0.7 * dataset.labels.values.std()
    else:
        assert score > 0.75  # a constant scores about 0.5


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("architecture", [a for a in ARCHITECTURES if a != "edges-gcn"])
def test_every_architecture_learns_every_task(architecture, task):
    settings = {"booster": "independent", "rounds": 1, "edge_dropout": 0.1, "epochs": 50}
    assert_learns(task, architecture=architecture, **settings)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("booster", BOOSTERS)
def test_every_booster_learns_the_tasks_it_serves_and_refuses_the_rest(booster, task):
    if booster in serving(toy(task).labels.task):
        assert_learns(task, booster=booster, rounds=4, tree_count=40, kernel_steps=3)
    else:
        with pytest.raises(InputError, match="use bagging, independent, gradient"):
            Ensemble(booster=booster).fit(toy(task))


@pytest.mark.parametrize(
    "settings",
    [
        {"norm": "layer", "schedule": "cosine", "patience": 0},
        {"schedule": "plateau", "stop_on": "metric", "input_dropout": 0.2},
        {"head": "none", "embed": False, "readout": "sum", "batch_size": 16},
        {"width": "thesis", "layers": 3, "head": "linear", "feature_scaling": "row-norm"},
    ],
)
def test_other_settings_learn_too(settings):
    assert_learns("graphs", rounds=1, **settings)


@pytest.mark.parametrize("task", ["nodes", "graphs"])
def test_a_seed_fixes_the_result_and_fewer_rounds_are_a_prefix(task):
    def staged(seed, rounds):
        model = Ensemble(
            **SMALL | {"epochs": 5}, dropout=0.3, edge_dropout=0.3, rounds=rounds, seed=seed
        )
        fitted = [stage.outputs for stage in model.staged_fit(toy(task))]
        np.testing.assert_array_equal(fitted, list(model.staged_predict_proba(toy(task))))
        return fitted

    before = torch.get_rng_state()
    np.testing.assert_array_equal(staged(1, 3)[:2], staged(1, 2))
    assert not np.array_equal(staged(1, 1), staged(2, 1))
    assert (torch.get_rng_state() == before).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"label_inputs": True, "self_training": 1},
        {"booster": "gradient", "feature_scaling": "quantile"},
        {"booster": "independent", "self_training": 1},
    ],
)
def test_test_labels_change_no_prediction(settings):
    dataset = toy("nodes")
    flipped = dataset.labels.values.copy()
    flipped[dataset.split.test] ^= 1
    other = replace(dataset, labels=replace(dataset.labels, values=flipped))
    found = [
        Ensemble(**SMALL, **settings, rounds=2).fit(d).predict_proba(d) for d in (dataset, other)
    ]
    np.testing.assert_array_equal(*found)


def test_the_symmetric_edge_only_learner_sees_degrees_that_differ_from_the_neighbours():
    demo = load("demo")
    by_edges = np.char.startswith(demo.item_ids.astype(str), "edges")
    stars = load(replace(demo, labels=Labels.classes(demo.labels.values, by_edges), splits=()))
    model = Ensemble(architecture="edges-gcn", rounds=1, dropout=0, head="linear").fit(stars)
    assert model.score(stars) > 0.6  # of three classes


def test_no_learner_of_a_mixed_ensemble_swamps_the_rest(shared):
    cora = load(shared / "cora")
    plain = {"architecture": "gcn", "layers": 3, "dropout": 0, "weight_decay": 0, "shrinkage": 1}
    model = Ensemble(**plain, booster="mixed", rounds=6, patience=10, seed=1)
    scores = [stage.validation for stage in model.staged_fit(cora)]
    assert "edges-gcn" in [each.architecture for each in model.description.rounds[1:]]
    assert scores[-1] > max(scores) - 0.05


def test_one_shrunk_step_of_a_regression_is_not_left_short():
    assert_learns("regression", booster="gradient", shrinkage=0.05, rounds=1)


def test_early_stopping_restores_the_best_epoch():
    settings = {"rounds": 1, "learning_rate": 0.1, "dropout": 0, "architecture": "features"}
    (stopped,) = Ensemble(**settings, epochs=200, patience=7).staged_fit(toy("nodes"))
    (exact,) = Ensemble(**settings, epochs=stopped.epochs - 7, patience=0).staged_fit(toy("nodes"))
    assert stopped.epochs < 200
    assert stopped.outputs == pytest.approx(exact.outputs, abs=1e-4)


def test_the_plateau_schedule_halves_as_torchs_does():
    oracle = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1e-3)
    theirs = torch.optim.lr_scheduler.ReduceLROnPlateau(oracle, factor=0.5, patience=5)
    ours = Schedule("plateau", 1e-3, 100)
    for epoch in range(1, 60):
        theirs.step(max(10 - epoch, 0))
        ours.advance(epoch, improved=epoch <= 10)
        assert ours.rate == oracle.param_groups[0]["lr"]
    assert ours.exhausted


@pytest.mark.parametrize("rate", [1e4, 1e30])
def test_a_diverging_learner_has_no_score(rate):
    with pytest.raises(DivergedError, match="Lower learning_rate"):
        Ensemble(learning_rate=rate, layers=3).fit(toy("nodes"))


def test_settings_that_cannot_fit_are_refused_at_once():
    with pytest.raises(InputError, match="width cannot be 1,000,000"):
        Settings.of({"width": 10**6})
    with pytest.raises(InputError, match="GiB of memory"):
        Ensemble(width=16_000, layers=100, cheb_order=60).fit(toy("nodes"))


@pytest.mark.parametrize(
    ("classes", "width", "layers", "fits"),
    [(2, 64, 3, True), (2, 384, 3, False), (2, 576, 2, False), (1000, 16, 2, False)],
)
def test_memory_is_judged_by_the_documented_rule(classes, width, layers, fits, monkeypatch):
    # A hundredth of a million nodes on 24 GB, where the rule gives 5.8, 35, 35 and 31 GB.
    nodes = np.arange(10_000)
    edges = clean_edges(nodes[1:], nodes[:-1], np.array([len(nodes)]))[0]
    dataset = load(Dataset(edges, Features.of(len(nodes)), Labels.classes(nodes % classes)))
    memory = psutil.virtual_memory()._replace(total=24e7)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with nullcontext() if fits else pytest.raises(InputError, match="of memory"):
        Ensemble(width=width, layers=layers, rounds=1, epochs=1).fit(dataset)


def test_a_graph_without_features_is_learned_from_labels_that_never_see_themselves():
    dataset = replace(toy("nodes"), features=Features.of(240))
    assert Ensemble(**SMALL, rounds=2).fit(dataset).score(dataset) > 0.85
    noise = replace(dataset.labels, values=np.random.default_rng(5).integers(2, size=240))
    unlearnable = replace(dataset, labels=noise)
    (stage,) = Ensemble(**SMALL, rounds=1, patience=0).staged_fit(unlearnable)
    assert unlearnable.score(stage.outputs, "train") < 0.8


@pytest.mark.parametrize("task", ["regression", "multitask"])
@pytest.mark.parametrize("columns", [0, 40])  # sparse inputs, and dense ones
def test_known_numbers_are_inputs_for_other_nodes_only(task, columns, tmp_path):
    def with_labels(values):
        values = np.column_stack([values, np.where(np.arange(240) % 5, values, np.nan)])
        labels = Labels.columns(task, values * 9 + 50 if task == "regression" else values)
        features = Features.of(240, np.ones((240, columns)))
        return load(Dataset(toy("nodes").edges, features, labels), metric=metric)

    def error(dataset, outputs, part):
        score = dataset.score(outputs, part)
        return score / 9 if task == "regression" else 1 - score

    metric = "rmse" if task == "regression" else "roc-auc"
    model = Ensemble(**SMALL, rounds=1, label_inputs=True, patience=0, architecture="sage-mean")
    dataset = with_labels(toy("nodes").labels.values)
    model.fit(dataset).save(tmp_path)
    assert error(dataset, Ensemble.load(tmp_path).outputs(dataset), "test") < 0.25
    noise = with_labels(np.random.default_rng(5).integers(2, size=240))
    (stage,) = model.staged_fit(noise)
    assert error(noise, stage.outputs, "train") > 0.25


def test_known_labels_follow_ids_into_a_grown_graph_but_not_into_another():
    nodes, edges = people()
    nodes = nodes[["id", "label"]]
    model = Ensemble(**SMALL, rounds=1).fit((nodes, edges))
    grown = pd.DataFrame({"id": ["new", *nodes.id[::-1]]})
    links = pd.concat(
        [edges, pd.DataFrame({"source": "new", "target": ["p4", "p10", "p20", "p30"]})]
    )
    assert model.predict((grown, links))[0] == "red"
    with pytest.raises(InputError, match="another graph"):
        model.predict((nodes, edges.assign(target=edges.source[::-1].to_numpy())))


@pytest.mark.parametrize("task", TASKS)
def test_a_saved_model_predicts_the_same(task, tmp_path):
    booster = "mixed" if toy(task).labels.task == "classification" else "gradient"
    fitted = {"feature_scaling": "quantile", "readout": "scaled-sum"}
    model = Ensemble(booster=booster, rounds=3, epochs=3, width=8, **fitted).fit(toy(task))
    model.save(tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {"model.json", "weights.safetensors"}
    np.testing.assert_array_equal(
        Ensemble.load(tmp_path).outputs(toy(task)), model.outputs(toy(task))
    )


def test_damaged_and_later_models_are_refused(tmp_path):
    Ensemble(rounds=1, epochs=1).fit(toy("nodes")).save(tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        Ensemble.load(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="later gnnboost"):
        Ensemble.load(tmp_path)


def test_columns_are_matched_by_name_and_missing_ones_named():
    nodes, edges = people()
    nodes["age"] = np.arange(len(nodes)) % 7 + 0.5
    model = Ensemble(rounds=1, epochs=5).fit((nodes, edges))
    shuffled = nodes[["age", "home town", "id", "height"]].assign(extra=1.5)
    np.testing.assert_array_equal(
        model.outputs((shuffled, edges)), model.outputs(load((nodes, edges)))
    )
    with pytest.raises(InputError, match="lacks the model's columns: height, home_town"):
        model.predict((nodes[["id", "age"]], edges))


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_a_learner_whose_time_runs_out_is_the_one_that_fewer_epochs_give(schedule):
    dataset, shares = toy("nodes"), iter(np.arange(1, 100) / 8 - 1e-12)
    settings = {"rounds": 1, "schedule": schedule, "learning_rate": 0.1}
    (stopped,) = Ensemble(**settings, epochs=90).staged_fit(dataset, lambda: next(shares))
    (short,) = Ensemble(**settings, epochs=8).staged_fit(dataset)
    assert stopped.outputs == pytest.approx(short.outputs, abs=1e-5)

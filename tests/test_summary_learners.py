"""Trees and the kernel, which learn from summaries of the graph."""

import subprocess
import sys
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
from samples import SMILES, TASKS, payments, toy
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge

from gnnboost.boosting import Ensemble
from gnnboost.boosting.constant import constant_outputs
from gnnboost.boosting.learners import Prepared
from gnnboost.boosting.objective import Objective
from gnnboost.data import Features, InputError, Labels, Split, load
from gnnboost.data.summaries import summaries_of

KINDS = ("trees", "kernel")
QUICK = {"booster": "independent", "rounds": 1, "tree_rate": 0.3, "kernel_steps": 5}
QUICK |= {"tree_count": 40}


def fitted(kind, dataset, **more):
    return Ensemble(architecture=kind, **QUICK | more).fit(dataset)


def refitted(model, dataset, weights=None, offset=None):
    weights = np.ones(len(dataset.split.train)) if weights is None else weights
    targets = Objective(dataset, model.description.target).targets(weights, offset)
    return model.learners[0].fit(Prepared(dataset), targets, np.random.default_rng(0), lambda: 0.0)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_task_is_learned_and_saved(kind, task, tmp_path):
    dataset, model = (
        toy(task),
        Ensemble(architecture=kind, **QUICK | {"booster": "gradient", "rounds": 2}),
    )
    *_, stage = model.staged_fit(dataset)
    assert model.score(dataset) < 2.5 if task == "regression" else model.score(dataset) > 0.85
    model.save(tmp_path)
    found, test = Ensemble.load(tmp_path).outputs(dataset), dataset.split.test
    np.testing.assert_array_equal(found, model.outputs(dataset))
    np.testing.assert_allclose(found[test], stage.outputs[test], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("booster", ["samme-r", "samme", "mixed", "bagging"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_booster_takes_them(kind, booster):
    model = fitted(kind, toy("nodes"), booster=booster, rounds=3, epochs=20)
    assert model.score(toy("nodes")) > 0.85


@pytest.mark.parametrize("kind", KINDS)
def test_edge_values_are_learned_from_and_another_graph_is_scored_without_labels(kind):
    model = fitted(kind, load(payments(), directed=True, metric="roc-auc"))
    nodes, edges = payments(seed=1)
    outputs = model.predict_proba((nodes.drop(columns="label"), edges))
    assert np.mean(outputs.argmax(axis=1) == nodes["label"]) > 0.85
    with pytest.raises(InputError, match="amount"):
        model.predict((nodes, edges.drop(columns="amount")))


@pytest.mark.parametrize("kind", KINDS)
def test_known_labels_say_what_neither_features_nor_shape_do(kind):
    ring = np.arange(300)
    nodes = pd.DataFrame({"id": ring, "label": np.sin(ring / 9)})
    edges = pd.DataFrame(
        {"source": np.tile(ring, 2), "target": np.append(ring + 1, ring + 2) % 300}
    )
    dataset = load((nodes, edges))
    assert fitted(kind, dataset).score(dataset) < 0.2
    assert fitted(kind, dataset, label_summaries=False).score(dataset) > 0.6


@pytest.mark.parametrize("task", ["nodes", "graphs"])
@pytest.mark.parametrize("kind", KINDS)
def test_shuffled_labels_score_at_chance_out_of_fold_and_on_held_out_items(kind, task):
    scores, clean = [], toy(task)
    for seed in range(4):
        shuffled = np.random.default_rng(seed).permutation(clean.labels.values)
        dataset = load(replace(clean, labels=Labels.classes(shuffled)), metric="roc-auc")
        # The kernel's column weights are learned from all folds, which flatters those.
        (stage,) = Ensemble(architecture=kind, **QUICK | {"kernel_steps": 0}).staged_fit(dataset)
        scores.append([dataset.score(stage.outputs, "train"), fitted(kind, dataset).score(dataset)])
    assert np.mean(scores, axis=0) == pytest.approx([0.5, 0.5], abs=0.12)


@pytest.mark.parametrize("kind", KINDS)
def test_test_labels_and_the_number_of_threads_change_nothing(kind):
    dataset, threads = toy("nodes"), torch.get_num_threads()
    values = dataset.labels.values.copy()
    values[dataset.split.test] ^= 1
    wanted = fitted(kind, dataset).outputs(dataset)
    torch.set_num_threads(3 if kind == "trees" else threads)
    try:
        found = fitted(kind, replace(dataset, labels=Labels.classes(values))).outputs(dataset)
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("kind", KINDS)
def test_a_target_with_no_training_label_or_one_value_does_no_harm(kind):
    dataset = toy("multitask")
    values = np.column_stack([dataset.labels.values, np.zeros(120), np.ones(120)])
    values[dataset.split.train, 3] = np.nan
    dataset = replace(dataset, labels=Labels.columns("multitask", values))
    outputs = fitted(kind, dataset).outputs(dataset)
    assert dataset.score(outputs, "test") > 0.85
    assert outputs[:, 2].max() < 0.2


@pytest.mark.parametrize("kind", KINDS)
def test_a_handful_of_molecules_is_enough_to_fit(kind):
    dataset = load(pd.DataFrame({"smiles": SMILES, "y": [len(each) / 3 for each in SMILES]}))
    dataset = dataset.with_split(Split.of(np.arange(3), np.arange(3, 6), np.arange(6, 9)))
    outputs = fitted(kind, dataset).predict(pd.DataFrame({"smiles": ["CCO", "C1CC1"]}))
    assert np.abs(outputs - constant_outputs(dataset, dataset.split.train)).max() < 2


def test_a_folds_forest_is_lightgbms_on_the_other_folds_with_their_weights_and_offset():
    dataset = load(toy("regression"), metric="rmse")
    plain = {"tree_columns": 1.0, "tree_random_cuts": False, "tree_count": 3, "tree_leaf_items": 5}
    model, random = fitted("trees", dataset, **plain), np.random.default_rng(0)
    train, offset = dataset.split.train, random.normal(size=(dataset.items, 1))
    weights = random.uniform(0.5, 2, len(train))
    scores = refitted(model, dataset, weights, offset)

    rows, objective = summaries_of(dataset).matrix, Objective(dataset, model.description.target)
    fold = model.learners[0].folds(Prepared(dataset))[0]
    rest, shared = (
        np.delete(np.arange(len(train)), fold),
        {"verbose": -1, "max_bin": 127, "feature_pre_filter": False},
    )
    binned = lightgbm.Dataset(rows[np.append(train, dataset.split.validation)], params=shared)
    data = lightgbm.Dataset(
        rows[train[rest]],
        objective.training.labels[rest, 0],
        init_score=offset[train[rest], 0],
        weight=(weights / weights.mean())[rest],
        reference=binned,
        params=shared,
    )
    parameters = {"learning_rate": 0.3, "min_data_in_leaf": 5, "lambda_l2": 1, "num_threads": 1}
    forest = lightgbm.train(shared | parameters, data, 3)
    np.testing.assert_allclose(scores[train[fold], 0], forest.predict(rows[train[fold]]), atol=1e-4)


def test_the_kernel_is_scikit_learns_weighted_ridge_on_its_matern_kernel():
    graph, random = toy("nodes"), np.random.default_rng(0)
    numbers = graph.features.numeric[:, 0] + random.normal(size=240)
    dataset = load(replace(graph, labels=Labels.columns("regression", numbers)), metric="rmse")
    model = fitted("kernel", dataset, kernel_steps=0, label_summaries=False)
    train, test, offset = dataset.split.train, dataset.split.test, random.normal(size=(240, 1)) / 3
    weights = random.uniform(0.5, 2, len(train))
    scores = refitted(model, dataset, weights, offset)

    similarity = model.learners[0].models[0].similarity
    rows = (similarity.scaled(summaries_of(dataset).matrix) * similarity.column_weights).numpy()
    gram = Matern(length_scale=3**0.5, nu=1.5)(rows)
    wanted = Objective(dataset, model.description.target).training.labels - offset[train]

    def ridge(places, items):
        oracle = KernelRidge(alpha=np.exp(-2) + 0.003, kernel="precomputed")
        known = train[places]
        oracle.fit(gram[np.ix_(known, known)], wanted[places], (weights / weights.mean())[places])
        return oracle.predict(gram[np.ix_(items, known)])

    places, held_out = np.arange(len(train)), np.empty_like(wanted)
    for fold in model.learners[0].folds(Prepared(dataset)):
        held_out[fold] = ridge(np.delete(places, fold), train[fold])
    step = (weights @ (held_out * wanted)) / (weights @ held_out**2)
    np.testing.assert_allclose(scores[train], step * held_out, atol=5e-3)
    np.testing.assert_allclose(scores[test], step * ridge(places, test), atol=5e-3)


def test_the_kernel_learns_which_columns_matter():
    graph, random = toy("nodes"), np.random.default_rng(0)
    columns = random.normal(size=(240, 12))
    labels = Labels.columns("regression", np.sin(2 * columns[:, 0]))
    dataset = load(replace(graph, features=Features.of(240, columns), labels=labels), metric="rmse")
    blind, learned = (fitted("kernel", dataset, kernel_steps=n).score(dataset) for n in (0, 40))
    assert learned < blind / 3


@pytest.mark.parametrize("kind", KINDS)
def test_a_learner_whose_time_is_up_stops_at_once_and_is_usable(kind):
    model = Ensemble(architecture=kind, **QUICK | {"tree_rate": 1e-3, "kernel_steps": 500})
    (stage,) = model.staged_fit(toy("multitask"), lambda: 1.0)
    assert stage.epochs <= 10
    assert model.score(toy("multitask")) > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_items_that_are_all_alike_get_the_labels_shares(kind):
    nodes = pd.DataFrame({"id": np.arange(300), "label": np.arange(300) % 10 // 7})
    ring = pd.DataFrame({"source": nodes["id"], "target": (nodes["id"] + 1) % 300})
    dataset = load((nodes, ring))
    outputs = fitted(kind, dataset, label_summaries=False).predict_proba(dataset)
    assert outputs[:, 1] == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_weights_are_refused(kind):
    (learner,) = fitted(kind, toy("graphs")).learners
    for name in (state := learner.state()):
        with pytest.raises(RuntimeError, match="damaged"):
            learner.restore({key: each for key, each in state.items() if key != name})


def test_lightgbm_is_loaded_only_for_trees():
    program = (
        "import sys; from gnnboost.boosting import Ensemble;"
        "Ensemble(architecture='kernel', rounds=1, kernel_steps=1).fit('demo');"
        "assert 'lightgbm' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)

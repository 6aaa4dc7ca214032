"""Boosting across kinds of learner, on out-of-fold scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import TASKS, toy
from scipy.optimize import nnls
from sklearn.linear_model import LogisticRegression

from gnnboost.boosting import Ensemble, Settings
from gnnboost.boosting.calibration import best_factors
from gnnboost.boosting.learners import Prepared
from gnnboost.boosting.learners.cross_fitted import CrossFitted
from gnnboost.boosting.learners.trees import TreeLearner
from gnnboost.data import Features, InputError, Labels, load

QUICK = {"booster": "alternating", "architecture": "gcn", "epochs": 8, "width": 8}
QUICK |= {"tree_rate": 0.3, "tree_count": 40, "kernel_steps": 3}


@pytest.mark.parametrize("task", TASKS)
def test_kinds_take_turns_and_the_saved_model_gives_every_rounds_outputs(task, tmp_path):
    dataset = toy(task)
    last = "propagation" if task == "nodes" else "kernel"
    model = Ensemble(**QUICK, sequence=f"architecture+trees+{last}", rounds=4)
    stages, test = list(model.staged_fit(dataset)), dataset.split.test
    assert [each.architecture for each in model.description.rounds] == ["gcn", "trees", last, "gcn"]
    assert model.score(dataset) < 2.5 if task == "regression" else model.score(dataset) > 0.85
    model.save(tmp_path)
    for stage, found in zip(stages, Ensemble.load(tmp_path).staged_outputs(dataset), strict=True):
        np.testing.assert_allclose(found[test], stage.outputs[test], rtol=1e-3, atol=1e-4)


def test_a_round_is_fitted_on_scores_from_learners_that_never_saw_the_item(monkeypatch):
    dataset, offsets, fit = toy("regression"), [], TreeLearner.fit
    monkeypatch.setattr(
        TreeLearner,
        "fit",
        lambda *given, **more: offsets.append(given[2].offset) or fit(*given, **more),
    )
    settings = QUICK | {"sequence": "architecture+trees", "rounds": 2, "shrinkage": 0.6}
    model, train = Ensemble(**settings).fit(dataset), dataset.split.train
    network, data = model.learners[0], Prepared(dataset)
    assert isinstance(network, CrossFitted)
    factor, folds = 0.6 * model.description.rounds[0].calibration, network.folds(data)
    assert sorted(np.concatenate(folds)) == list(range(len(train)))
    for member, fold in zip(network.members, folds, strict=True):
        wanted = factor * member.scores(data, train[fold])
        np.testing.assert_allclose(offsets[0][train[fold]], wanted, atol=1e-5)


def test_a_network_that_learns_shuffled_labels_by_heart_scores_at_chance_out_of_fold():
    random = np.random.default_rng(0)
    noise = {"features": Features.of(240, random.normal(size=(240, 60)))}
    labels = Labels.classes(random.integers(2, size=240))
    dataset = load(replace(toy("nodes"), **noise, labels=labels), metric="roc-auc")
    settings = {"architecture": "features", "epochs": 60, "patience": 0, "rounds": 1}
    for booster, wanted in (("independent", 1.0), ("alternating", 0.5)):
        model = Ensemble(**settings, booster=booster, sequence="architecture")
        (stage,) = model.staged_fit(dataset)
        assert dataset.score(stage.outputs, "train") == pytest.approx(wanted, abs=0.12)


def test_folds_keep_groups_together():
    dataset = replace(toy("graphs"), groups=np.arange(120) // 4)
    model = Ensemble(**QUICK, sequence="kernel", rounds=1).fit(dataset)
    folds = model.learners[0].folds(Prepared(dataset))
    groups = [set(dataset.groups[dataset.split.train[fold]]) for fold in folds]
    assert len(folds) == 5
    assert sum(map(len, groups)) == len(set.union(*groups))


def test_propagation_finds_what_the_features_miss_and_no_round_raises_the_validation_error():
    ring, height = np.arange(400), np.random.default_rng(0).normal(size=400)
    nodes = pd.DataFrame({"id": ring, "height": height, "label": height + np.sin(ring / 9)})
    targets = np.append(ring + 1, ring + 2) % 400
    dataset = load((nodes, pd.DataFrame({"source": np.tile(ring, 2), "target": targets})))
    settings = QUICK | {"architecture": "features", "epochs": 40, "rounds": 4}
    model = Ensemble(**settings, sequence="architecture+propagation")
    errors = [stage.validation for stage in model.staged_fit(dataset)]
    assert errors[1] < errors[0] / 2
    assert (np.diff(errors) < 1e-6).all()


def test_propagation_alone_classifies_by_the_neighbours_labels():
    model = Ensemble(architecture="propagation", rounds=1).fit(toy("nodes"))
    assert model.score(toy("nodes")) > 0.9


def test_propagating_shuffled_labels_scores_at_chance():
    clean, scores = toy("nodes"), []
    for seed in range(8):
        shuffled = np.random.default_rng(seed).permutation(clean.labels.values)
        dataset = load(replace(clean, labels=Labels.classes(shuffled)), metric="roc-auc")
        (stage,) = Ensemble(architecture="propagation", rounds=1).staged_fit(dataset)
        scores.append([dataset.score(stage.outputs, part) for part in ("train", "test")])
    assert np.mean(scores, axis=0) == pytest.approx([0.5, 0.5], abs=0.08)


def test_best_factors_are_those_of_least_squares_and_logistic_regression():
    random = np.random.default_rng(0)
    parts = random.normal(size=(3, 4000, 1))
    numbers = np.tensordot([0.5, 1.5, -1], parts, 1) + random.logistic(size=(4000, 1))
    found = best_factors(list(parts), numbers, "regression")
    assert found == pytest.approx(nnls(parts[..., 0].T, numbers[:, 0])[0], abs=1e-4)
    labels, kept = (numbers > 0).astype(float), parts[:2]
    oracle = LogisticRegression(alpha=1e-9, fit_intercept=False).fit(kept[..., 0].T, labels[:, 0])
    assert best_factors(list(kept), labels, "multitask") == pytest.approx(oracle.coef_[0], abs=0.01)
    found = best_factors(list(kept * [0, 1]), labels[:, 0].astype(int), "classification")
    assert found == pytest.approx(oracle.coef_[0], abs=0.01)


def test_a_sequence_is_checked_and_says_which_settings_apply():
    with pytest.raises(InputError, match=r"'tress' is none.*trees"):
        Settings.of({"sequence": "tress+architecture"})
    with pytest.raises(InputError, match="single graph"):
        Settings.of(QUICK | {"sequence": "trees+propagation"}).for_dataset(toy("graphs"))
    used = Settings.of(QUICK | {"sequence": "trees+architecture"}).in_effect().keys()
    assert {"tree_rate", "width", "sequence"} <= used
    assert not {"kernel_steps", "self_training"} & used
    assert not {"tree_rate", "sequence"} & Settings().in_effect().keys()

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from gnnboost.boosting.boosters import BOOSTERS
from gnnboost.boosting.calibration import calibration_factor
from gnnboost.boosting.target import probabilities


def start(name, labels, shrinkage=1.0):
    booster = BOOSTERS[name]("classification")
    booster.start(np.array(labels), shrinkage, np.random.default_rng(0))
    return booster


@pytest.mark.parametrize("case", range(5))
def test_rounds_match_scikit_learn(shared, case):
    oracle = json.loads((shared / "samme-oracle.json").read_text())[case]
    names = {"SAMME.R": ["samme-r", "mixed"], "SAMME": ["samme"]}[oracle["algorithm"]]
    if names == ["samme"] and oracle["classes"] == 2:
        names.append("adaboost-m1")
    for name in names:
        booster = start(name, oracle["labels"], oracle["shrinkage"])
        for expected in oracle["rounds"]:
            assert booster.sample_weights() == pytest.approx(expected["sample_weights"], rel=1e-9)
            logits = np.log(expected["probabilities"])
            weight = booster.judge(logits)
            assert weight == pytest.approx(expected.get("alpha", 1))
            assert booster.add(logits, weight).argmax(1).tolist() == expected["ensemble_prediction"]


@given(st.integers(2, 6), st.floats(0.01, 1), st.integers(0, 99))
def test_samme_r_is_the_papers_update(classes, shrinkage, seed):
    random = np.random.default_rng(seed)
    labels, logits = random.integers(classes, size=20), random.normal(size=(20, classes)) * 3
    coded = np.where(np.eye(classes)[labels] == 1, 1, -1 / (classes - 1))
    exponent = (coded * np.log(softmax(logits, axis=1))).sum(axis=1)
    expected = np.exp(-shrinkage * (classes - 1) / classes * exponent)
    booster = start("samme-r", labels, shrinkage)
    booster.judge(logits)
    assert booster.sample_weights() == pytest.approx(expected / expected.sum())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("learner", ["perfect", "always wrong", "random"])
@pytest.mark.parametrize("name", BOOSTERS)
def test_200_rounds_of_huge_logits_stay_finite(name, learner):
    random, labels = np.random.default_rng(0), np.arange(30) % 3
    booster = start(name, labels)
    for _ in range(200):
        guesses = {"perfect": labels, "always wrong": (labels + 1) % 3}.get(learner)
        guesses = random.integers(3, size=30) if guesses is None else guesses
        logits = np.where(np.eye(3)[guesses] == 1, 1e4, -1e4).astype(np.float32)
        scores = booster.add(logits, booster.judge(logits))
        assert booster.sample_weights().sum() == pytest.approx(1)
    chances = softmax(scores * calibration_factor(scores, labels, "classification"), axis=1)
    assert 1e-5 < chances.min() <= chances.max() < 0.999
    assert learner != "perfect" or (chances.argmax(1) == labels).all()


def test_m1_needs_a_majority_where_samme_needs_only_better_than_chance():
    labels = np.arange(10) % 4
    four_right = np.eye(4)[np.where(np.arange(10) < 4, labels, (labels + 1) % 4)]
    assert start("samme", labels).judge(four_right) == pytest.approx(np.log(0.4 / 0.6 * 3))
    booster = start("adaboost-m1", labels)
    assert booster.judge(four_right) < 1e-6
    assert booster.sample_weights() == pytest.approx([0.1] * 10)


def test_bagging_draws_bootstraps_and_mixed_draws_each_learner_equally():
    weights = start("bagging", [0] * 5000).sample_weights()
    assert (weights == 0).mean() == pytest.approx(np.exp(-1), abs=0.02)
    mixed = start("mixed", [0])
    names, counts = np.unique(
        [mixed.architecture(mixed.architectures({"architecture": "gat"}), 1) for _ in range(900)],
        return_counts=True,
    )
    assert names.tolist() == ["edges-gcn", "features", "gat"]
    assert counts == pytest.approx([300] * 3, abs=45)


@pytest.mark.parametrize("task", ["classification", "multitask"])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_calibration_keeps_ranks_and_classes_when_validation_has_other_class_shares(task, scale):
    ranked = scale * np.linspace(-3, 0.5, 200)  # mostly "no", as in training
    labels = (np.arange(200) >= 20).astype(int)  # mostly "yes", in the same order
    if task == "classification":
        logits = np.column_stack([0 * ranked, ranked])
    else:
        logits, labels = ranked[:, None], labels[:, None].astype(float)
    factor = calibration_factor(logits, labels, task)
    stored = probabilities(logits * factor, task).astype(np.float32)[:, -1]
    assert (np.diff(stored) > 0).all()
    assert ((stored > 0.5) == (ranked > 0)).all()


def test_calibration_finds_the_true_temperature():
    random = np.random.default_rng(0)
    logits = random.normal(size=(8000, 4)) * 2
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert calibration_factor(5 * logits, labels, "classification") == pytest.approx(0.2, rel=0.06)

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from gnnboost.data import METRICS


@given(st.integers(0, 999), st.integers(2, 5))
def test_class_metrics_match_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    truth = np.append(np.arange(classes), random.integers(classes, size=40))
    outputs = random.integers(1, 5, size=(len(truth), classes))  # coarse, so that scores tie
    outputs = outputs / outputs.sum(axis=1, keepdims=True)
    ranked = outputs[:, 1] if classes == 2 else outputs
    expected = {
        "accuracy": metrics.accuracy_score(truth, outputs.argmax(1)),
        "balanced-accuracy": metrics.balanced_accuracy_score(truth, outputs.argmax(1)),
        "macro-f1": metrics.f1_score(truth, outputs.argmax(1), average="macro"),
        "roc-auc": metrics.roc_auc_score(truth, ranked, multi_class="ovr"),
        "average-precision": metrics.average_precision_score(truth, ranked),
    }
    assert {name: METRICS[name](truth, outputs, []) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("ogbg-moltox21", "roc-auc", "rocauc"),
        ("ogbg-molpcba", "average-precision", "ap"),
        ("ogbg-molesol", "rmse", "rmse"),
    ],
)
def test_figures_equal_ogbs_evaluator(name, ours, theirs, monkeypatch):
    monkeypatch.setitem(sys.modules, "outdated", None)
    from ogb.graphproppred import Evaluator

    evaluator, random = Evaluator(name), np.random.default_rng(0)
    shape = (200, evaluator.num_tasks)
    truth = np.where(random.random(shape) < 0.2, np.nan, random.integers(2, size=shape))
    truth[:, 1:2] = 0  # a task with one class, which OGB leaves out
    outputs = random.random(shape).round(2)
    expected = evaluator.eval({"y_true": truth, "y_pred": outputs})[theirs]
    assert METRICS[ours](truth, outputs) == pytest.approx(expected)


def test_mae_skips_gaps():
    assert METRICS["mae"](np.array([[1.0], [np.nan], [5.0]]), np.array([[2.0], [9], [2]])) == 2


@given(st.integers(0, 999), st.sampled_from([("f1", "binary"), ("macro-f1", "macro")]))
def test_the_threshold_has_the_best_f1_of_all(seed, names):
    random, (name, average) = np.random.default_rng(seed), names
    truth = np.append([0, 1], random.random(20) < 0.2).astype(int)
    chances = (0.05 + 0.2 * truth + 0.6 * random.random(22)).round(1)
    outputs = np.column_stack([1 - chances, chances])
    every = [metrics.f1_score(truth, chances >= t, average=average) for t in np.unique(chances)]
    (threshold,) = METRICS[name].thresholds(truth, outputs)
    assert metrics.f1_score(truth, chances > threshold, average=average) == pytest.approx(
        max(every)
    )
    assert METRICS[name](truth, outputs) == pytest.approx(max(every))

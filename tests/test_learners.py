"""The contract between the boosting loop and its learners."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from pydantic import create_model
from samples import TASKS, toy
from scipy.special import logit, softmax

from gnnboost.boosting import Ensemble, ResolvedSettings, Settings
from gnnboost.boosting.learners import LEARNERS, Learner, Prepared
from gnnboost.boosting.objective import Objective
from gnnboost.data import Features, InputError, load


class LeastSquares(Learner):
    """A learner that is no torch module, and keeps the targets that it was given."""

    Settings = create_model("NoSettings")

    def fit(self, data, targets, random, tick):
        tick()
        self.targets, part = targets, targets.training
        wanted = np.eye(2)[part.labels] - (
            0 if targets.offset is None else targets.offset[part.items]
        )
        scale = np.sqrt(part.weights)[:, None]
        rows = data.dataset.features.numeric[part.items]
        self.weight = np.linalg.lstsq(rows * scale, wanted * scale)[0]
        return self.scores(data, None)

    def scores(self, data, items):
        return (data.dataset.features.numeric @ self.weight)[... if items is None else items]

    def state(self):
        return {"text": torch.tensor(list(json.dumps(self.weight.tolist()).encode())).byte()}

    def restore(self, state):
        self.weight = np.array(json.loads(bytes(state["text"].tolist())))


@pytest.fixture
def boosted(monkeypatch):
    monkeypatch.setitem(LEARNERS, "least-squares", LeastSquares)
    return lambda **more: Ensemble(architecture="least-squares", **more).fit(toy("nodes"))


@pytest.mark.parametrize("booster", ["samme-r", "gradient", "mixed", "bagging"])
def test_a_learner_of_another_kind_needs_one_table_row(boosted, booster, tmp_path):
    model = boosted(booster=booster, rounds=4, epochs=20, self_training=0.5)
    assert model.score(toy("nodes")) > 0.7
    model.save(tmp_path)
    found = Ensemble.load(tmp_path).outputs(toy("nodes"))
    np.testing.assert_array_equal(found, model.outputs(toy("nodes")))


def test_a_round_is_handed_the_boosters_weights_and_offset(boosted):
    dataset = toy("nodes")
    train, labels = dataset.split.train, dataset.labels.values[dataset.split.train]
    first, second = boosted(booster="samme-r", shrinkage=1, rounds=2).learners
    scores = first.scores(Prepared(dataset), train)
    weights = np.exp(scores.mean(axis=1) - scores[np.arange(len(train)), labels])
    assert second.targets.training.weights == pytest.approx(weights / weights.mean(), rel=1e-5)
    assert second.targets.offset is None

    first, second = boosted(booster="gradient", shrinkage=0.4, rounds=2).learners
    assert second.targets.offset == pytest.approx(0.4 * first.scores(Prepared(dataset), None))


@pytest.mark.parametrize("task", TASKS)
def test_a_blind_network_ends_at_the_weighted_optimum_less_the_offset(task):
    dataset = toy(task)
    dataset = replace(dataset, features=Features.of(dataset.edges.nodes))
    dataset = load(dataset, metric="rmse") if task == "regression" else dataset
    shape = {"architecture": "features", "layers": 1, "head": "none", "embed": False}
    steps = {"epochs": 120, "patience": 0, "learning_rate": 0.1, "schedule": "cosine"}
    model = Ensemble(**shape, **steps, rounds=1, label_inputs=False)
    (learner,) = model.fit(dataset).learners
    objective = Objective(dataset, model.description.target)
    labels = objective.training.labels
    labels = np.eye(2)[labels] if labels.ndim == 1 else labels
    weights = np.where(labels[:, -1] > 0.5, 5.0, 1.0)
    offset = np.zeros((dataset.items, labels.shape[1])) + np.arange(1, labels.shape[1] + 1)
    targets = objective.targets(weights, offset)
    scores = learner.fit(Prepared(dataset), targets, np.random.default_rng(0), lambda: 0.0)

    best, found = np.ma.average(np.ma.masked_invalid(labels), 0, weights).data, (scores + offset)[0]
    if dataset.labels.task == "classification":
        found = softmax(found)
    assert found == pytest.approx(logit(best) if task == "multitask" else best, abs=0.02)


def test_asked_settings_stay_open_and_resolved_ones_do_not():
    asked = Settings.of({"architecture": "gcn", "layers": "auto", "width": "thesis"})
    resolved = asked.for_dataset(toy("nodes"))
    assert (asked.layers, asked.booster, resolved.layers, resolved.width) == (None, None, 2, 8)
    assert type(resolved.but(rounds=2)) is ResolvedSettings
    assert Settings.of(resolved.model_dump()) == resolved
    with pytest.raises(InputError, match="layers cannot be None"):
        resolved.but(layers="auto")
    assert "cheb_order" not in resolved.in_effect()


def test_fitting_leaves_the_process_as_it_was(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Linear):\n"
        "    def __init__(self, inputs, outputs): super().__init__(inputs, outputs)\n"
        "    def forward(self, x, edge_index): return super().forward(x)\n"
    )
    program = """
import ctypes, os, sys, threadpoolctl, torch
tuned, find = [], ctypes.CDLL.__getattr__
ctypes.CDLL.__getattr__ = lambda self, name: tuned.append(name) or find(self, name)
from gnnboost.boosting import Ensemble
from gnnboost.data.process import claim_process
def state():
    threads = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return dict(os.environ), list(sys.path), sys.float_info.min / 2, threads, "mallopt" in tuned
for flush in (True, False):
    torch.set_flush_denormal(flush)
    before = state()
    Ensemble(architecture="mine:Net", rounds=1, epochs=1).fit("demo").predict("demo")
    assert state() == before and not before[-1], (state(), before)
claim_process()
Ensemble(rounds=1, epochs=1).fit("demo")
assert "mallopt" in tuned or sys.platform != "linux"
"""
    subprocess.run([sys.executable, "-P", "-c", program], cwd=tmp_path, check=True)

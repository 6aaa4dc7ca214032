"""What one ensemble prepares serves the next, within a budget, and changes no result."""

from dataclasses import replace

import numpy as np
import pytest
from samples import toy
from stand_in import DEVICE, SparseStandIn, StandIn
from test_device import enriched

from gnnboost.boosting import Ensemble
from gnnboost.boosting.learners import Prepared, network
from gnnboost.boosting.learners.shelf import Shelf
from gnnboost.boosting.saving import Saved

QUICK = {"architecture": "gcn", "rounds": 1, "epochs": 2, "width": 8, "edge_dropout": 0.2}
CHANGES = [
    {},
    {"architecture": "sage-mean"},
    {"architecture": "gine"},
    {"architecture": "features"},
    {"architecture": "edges"},
    {"layers": 1},
    {"norm": "batch"},
    {"batch_size": 16},
    {"edge_direction": False},
    {"edge_weights": False},
    {"edge_statistics": False},
]


@pytest.fixture
def become_a_worker(monkeypatch):
    monkeypatch.setattr(Prepared, "_between_trials", None)
    return Prepared.share_between_trials


def outputs(dataset, **changes):
    return next(Ensemble(**QUICK | changes, device="cpu").staged_fit(dataset)).outputs


@pytest.mark.parametrize("task", ["nodes", "graphs"])
def test_a_trial_does_not_depend_on_those_before_it(task, become_a_worker):
    dataset = enriched(toy(task))
    split = dataset.split
    other = dataset.with_split(replace(split, validation=split.test, test=split.validation))
    trials = [(dataset, changes) for changes in CHANGES] + [(other, {})]
    trials += [(toy(task), {"feature_scaling": scaling}) for scaling in ("standard", "rank")]
    if task == "nodes":
        trials += [(dataset, {"label_inputs": True}), (dataset, {"fan_out": 2})]
    alone = [outputs(data, **changes) for data, changes in trials]
    become_a_worker()
    for (data, changes), expected in zip(trials, alone, strict=True):
        assert np.array_equal(outputs(data, **changes), expected), changes


@pytest.mark.parametrize("task", ["nodes", "graphs"])
def test_a_later_trial_copies_no_features_or_edges_to_the_device(task, become_a_worker):
    dataset, copied = toy(task), []
    become_a_worker()
    with StandIn() as mode, SparseStandIn():
        for changes in ({}, {"architecture": "gin", "width": 16, "seed": 1}):
            model = Ensemble(**QUICK | changes)
            model.device, before = DEVICE, mode.copies["to"]
            model.fit(dataset)
            own = [*model.learners[0].module.parameters(), *model.learners[0].module.buffers()]
            copied.append(mode.copies["to"] - before - len(own))
    # Labels, their flags and weights, for two parts; and a set's order in each pass.
    assert copied[1] <= 6 + 4 * dataset.mini_batched < copied[0]


def test_members_of_a_blend_prepare_equal_inputs_once(monkeypatch):
    dataset, made, inputs_for = toy("nodes"), [], network.inputs_for
    kinds = [{}, {"architecture": "sage-mean"}, {"feature_scaling": "rank"}]
    members = [Ensemble(**QUICK | changes).fit(dataset) for changes in kinds]
    expected = np.mean([member.outputs(dataset) for member in members], axis=0)
    blend = Ensemble.restored(Saved.blend([(1 / 3, each.saved()) for each in members]), "cpu")
    monkeypatch.setattr(
        network, "inputs_for", lambda *a, **k: made.append(a) or inputs_for(*a, **k)
    )
    assert blend.outputs(dataset) == pytest.approx(expected, abs=1e-6)
    assert len(made) == 2


def test_the_budget_drops_the_oldest_and_the_oversized():
    shelf, made = Shelf(2500), []
    for key, size in zip("abacXab", [1000] * 4 + [3000] + [1000] * 2, strict=True):
        with shelf:
            shelf.get(key, lambda k=key, n=size: made.append(k) or {"held": [np.zeros(n, np.int8)]})
    assert "".join(made) == "abcXb"

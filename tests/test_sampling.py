"""Training on sampled neighbourhoods, and predicting exactly in blocks."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import random_edges, toy
from test_device import enriched

from gnnboost.boosting import Ensemble, Settings
from gnnboost.boosting.boosters import serving
from gnnboost.boosting.learners import Prepared, network_settings
from gnnboost.boosting.training.loaders import SampledLoader, evaluate, sampled
from gnnboost.data import Features
from gnnboost.data.sampling import Sampler, fan_outs
from gnnboost.models import ARCHITECTURES
from gnnboost.models.links import normalised, summed

SMALL = {"width": 8, "rounds": 1, "learning_rate": 0.03, "pagerank_steps": 3}


@given(st.integers(0, 999), st.integers(1, 6), st.integers(0, 4))
def test_a_sample_holds_real_edges_in_order_of_distance(seed, fan, hops):
    edges, random = random_edges([60], 0.08, seed), np.random.default_rng(seed)
    sampler, fans = Sampler(edges), fan_outs(fan, hops)
    for start in random.permutation(60)[:8].reshape(2, 4):
        sample = sampler(start, fans, random)
        rows = np.repeat(np.arange(len(sample.offsets) - 1), np.diff(sample.offsets))
        assert (sample.nodes[:4] == start).all()
        assert len(set(sample.nodes)) == len(sample.nodes) == sample.within[-1]
        assert (edges.rows[sample.entries] == sample.nodes[rows]).all()
        assert (edges.neighbours[sample.entries] == sample.nodes[sample.columns]).all()
        hop = np.searchsorted(sample.within, np.arange(len(sample.nodes)), "right")
        assert (hop[sample.columns] <= hop[rows] + 1).all()
        degrees = edges.degrees[sample.nodes[hop < hops]]
        assert (
            np.diff(sample.offsets) == np.minimum(degrees, np.take(fans, hop[hop < hops]))
        ).all()
        assert np.bincount(rows, sample.shares, len(degrees)) == pytest.approx(degrees)


@pytest.mark.parametrize(("weighting", "cut"), [(normalised, 0), (summed, 0), (summed, 0.4)])
def test_a_sampled_operator_is_unbiased(weighting, cut):
    dataset = enriched(toy("nodes"))
    model = Ensemble(**SMALL, architecture="gcn", layers=1, fan_out=3, epochs=1).fit(dataset)
    loader, random = model.learners[0]._loader(Prepared(dataset)), np.random.default_rng(0)

    def totals(graph):
        return torch.cat([w.spread(weighting, torch.ones(graph.nodes, 1), 0) for w in graph.ways])

    found = np.mean([totals(loader._sampled(np.arange(240), random, cut)) for _ in range(400)], 0)
    expected = (totals(loader._whole(None)).numpy() - 1) * (1 - cut) + 1  # the loop is never cut
    assert found == pytest.approx(expected, rel=0.25)
    assert found.mean() == pytest.approx(expected.mean(), rel=0.01)


@pytest.mark.parametrize("rich", [False, True])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_blocks_and_a_full_sample_give_the_whole_graphs_outputs(architecture, rich, monkeypatch):
    monkeypatch.setattr(sampled, "_BLOCK_ENTRIES", 300)
    monkeypatch.setattr(sampled, "_BLOCK_NODES", 70)
    dataset = enriched(toy("nodes")) if rich else toy("nodes")
    deep = {"embed": True, "residual": True, "norm": "batch", "lambda_max": "exact"} if rich else {}
    model = Ensemble(**SMALL, **deep, architecture=architecture, label_inputs=rich, epochs=2)
    (learner,) = model.fit(dataset).learners
    whole = learner._loader(Prepared(dataset))
    model.description.settings["fan_out"] = 1000
    parts, module = learner._loader(Prepared(dataset)), learner.module
    assert isinstance(parts, SampledLoader)
    close = {"abs": 1e-4, "rel": 1e-4}
    assert parts.fitted_outputs(module) == pytest.approx(whole.fitted_outputs(module), **close)
    expected = whole.outputs(module, dataset.split.validation)
    assert parts.outputs(module, dataset.split.validation) == pytest.approx(expected, **close)
    assert evaluate(module, parts.validation).numpy() == pytest.approx(expected, **close)


@pytest.mark.parametrize(
    "settings",
    [
        *({"architecture": name} for name in ARCHITECTURES if "edges" not in name),
        *({"booster": name, "rounds": 2} for name in serving("classification")),
        {"self_training": 1, "label_inputs": True, "rounds": 2, "stop_on": "metric"},
    ],
)
def test_every_architecture_and_booster_learns_from_samples(settings, tmp_path):
    model = Ensemble(**SMALL | settings, fan_out=4, edge_dropout=0.2, epochs=12)
    model.fit(toy("nodes")).save(tmp_path)
    assert Ensemble.load(tmp_path).score(toy("nodes")) > 0.75


def test_no_sampled_node_learns_from_its_own_label(monkeypatch):
    monkeypatch.setattr(sampled, "_VALIDATED_NODES", 20)
    dataset = replace(toy("nodes"), features=Features.of(240))
    model = Ensemble(**SMALL, architecture="sage-mean", fan_out=6, epochs=40, stop_on="metric")
    assert model.fit(dataset).score(dataset) > 0.85
    noise = replace(dataset.labels, values=np.random.default_rng(5).integers(2, size=240))
    unlearnable = replace(dataset, labels=noise)
    model = Ensemble(model.settings, patience=0).fit(unlearnable)
    assert model.score(unlearnable, "train") < 0.85  # though it is now shown those labels


def test_sampling_is_chosen_for_large_graphs_and_networks(monkeypatch):
    def fan_out(task, **given):
        return Settings.of(given).for_dataset(toy(task)).fan_out

    assert (fan_out("nodes"), fan_out("nodes", width=16_000, layers=50)) == (0, 10)
    model = Ensemble(**SMALL, epochs=1).fit(toy("nodes"))
    monkeypatch.setattr(network_settings, "_MOST_WHOLE_NODES", 100)
    assert (fan_out("nodes"), fan_out("nodes", fan_out=0), fan_out("nodes-in-sets")) == (10, 0, 0)
    other = replace(toy("nodes"), edges=random_edges([240], 0.02))
    assert isinstance(model.learners[0]._loader(Prepared(other)), SampledLoader)

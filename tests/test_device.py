"""Training on a stand-in device: the same numbers as on the CPU, and no copies within a step."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import TASKS, toy
from stand_in import DEVICE, SparseStandIn, StandIn

from gnnboost.boosting import Ensemble
from gnnboost.boosting.training import edge_dropout
from gnnboost.data import Carried, Categories, Features, clean_edges
from gnnboost.models import ARCHITECTURES

SHAPE = {"rounds": 1, "width": 8, "layers": 2, "pagerank_steps": 2, "batch_size": 40, "dropout": 0}
SHAPE |= {"edge_dropout": 0.4, "learning_rate": 1e-3, "stop_on": "metric"}


def enriched(dataset):
    """With directed, weighted edges, and sparse inputs."""
    random, edges = np.random.default_rng(0), dataset.edges
    kept = random.random(len(edges.neighbours)) < 0.7
    amounts = Features.of(kept.sum(), random.lognormal(size=(kept.sum(), 1)), ["amount"])
    carried = Carried(amounts, "amount", directed=True)
    edges = clean_edges(edges.rows[kept], edges.neighbours[kept], edges.sizes, carried)[0]
    tokens = Categories.from_integers("token", random.integers(200, size=edges.nodes))
    return replace(dataset, edges=edges, features=Features.of(edges.nodes, categorical=[tokens]))


def fitted(dataset, device, **settings):
    """The outputs, and the copies that the last epoch made."""
    model, marks = Ensemble(**SHAPE | settings, epochs=3), []
    model.device = device
    with StandIn() as mode, SparseStandIn():
        (stage,) = model.staged_fit(dataset, lambda: marks.append(mode.copies.copy()))
    return stage.outputs, marks[-1] - marks[-2]


def assert_stays_on_the_device(dataset, copies):
    assert copies["back"] == 1
    assert copies["to"] == dataset.mini_batched  # the order of the graphs, before the first step


@pytest.mark.parametrize("number", range(len(ARCHITECTURES)))
@pytest.mark.parametrize("task", TASKS)
def test_a_device_matches_the_cpu_without_copies(task, number, monkeypatch):
    def drawn_by_torch(count, bits, device):
        return torch.randint(2**bits, (count,), device=device)

    monkeypatch.setattr(edge_dropout, "random_keys", drawn_by_torch)  # the CPU has its own source
    turn = number + TASKS.index(task)
    dataset = enriched(toy(task)) if turn % 2 else toy(task)
    settings = {
        "architecture": list(ARCHITECTURES)[number],
        "readout": ["mean", "max", "scaled-sum"][turn % 3],
        "lambda_max": [2, "exact"][turn // 2 % 2],
        "edge_statistics": False,
        "label_inputs": task == "nodes",
    }
    if settings["architecture"] == "edges-gcn":  # batch norm would magnify its rounding errors
        settings["norm"] = "layer"
    found, copies = fitted(dataset, DEVICE, **settings)
    assert_stays_on_the_device(dataset, copies)
    (expected,) = Ensemble(**SHAPE | settings, epochs=3, device="cpu").staged_fit(dataset)
    assert found == pytest.approx(expected.outputs, rel=0.01, abs=0.01)


@pytest.mark.parametrize("task", ["nodes", "graphs"])
@pytest.mark.parametrize("noise", [{"input_dropout": 0.3, "dropout": 0.3}, {"edge_dropout": 0}])
def test_other_settings_copy_nothing_either(task, noise):
    dataset = enriched(toy(task))
    assert_stays_on_the_device(dataset, fitted(dataset, DEVICE, edge_statistics=False, **noise)[1])


@pytest.mark.parametrize("architecture", ["gcn", "gat", "gine", "sage-pool"])
def test_a_sampled_graph_stays_on_the_host_and_matches_too(architecture):
    dataset = enriched(toy("nodes"))
    settings = {"architecture": architecture, "fan_out": 3, "label_inputs": True}
    found, _ = fitted(dataset, DEVICE, **settings)
    (expected,) = Ensemble(**SHAPE | settings, epochs=3, device="cpu").staged_fit(dataset)
    assert found == pytest.approx(expected.outputs, abs=0.01)


def test_the_stand_in_sees_copies_and_mixed_devices():
    with StandIn() as mode:
        there = torch.ones(3).to(DEVICE)
        assert (float(there.sum()), there.cpu().tolist()) == (3, [1, 1, 1])
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(3)
    assert mode.copies == {"to": 1, "back": 2}

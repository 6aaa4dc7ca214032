"""Networks that are fitted to, and predict from, what edges carry."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import toy
from torch_geometric.nn import GINEConv

from gnnboost.boosting import Ensemble, Settings
from gnnboost.boosting.learners import Prepared
from gnnboost.data import (
    Carried,
    Categories,
    Dataset,
    Features,
    InputError,
    Labels,
    clean_edges,
    load,
)
from gnnboost.models import ARCHITECTURES

OFF = {"edge_direction": False, "edge_weights": False, "edge_statistics": False}
SMALL = {"rounds": 1, "width": 16, "dropout": 0, "label_inputs": False, "learning_rate": 0.03}
GRAPH_NETWORKS = [name for name, row in ARCHITECTURES.items() if row.sees == "all"]


def listed(sizes=(40,), seed=0, each=2):
    """Sources, targets, amounts and kinds of edges, some repeated and some both ways."""
    random, starts = np.random.default_rng(seed), np.cumsum([0, *sizes])
    ends = np.hstack(
        [random.integers(a, a + n, (2, each * n)) for a, n in zip(starts, sizes, strict=False)]
    )
    ends = np.hstack([ends, ends[:, ::5], ends[::-1, ::7]])
    ends = ends[:, ends[0] != ends[1]]
    return *ends, random.integers(1, 99, ends.shape[1]), random.integers(3, size=ends.shape[1])


def dataset_of(sources, targets, amounts, kinds, sizes=(40,), x=None, y=None, directed=True):
    nodes, kinds = sum(sizes), [Categories.from_integers("kind", kinds)]
    columns = Features.of(len(amounts), amounts[:, None], ["amount"], kinds)
    edges, _ = clean_edges(sources, targets, np.array(sizes), Carried(columns, "amount", directed))
    features = Features.of(nodes, np.arange(nodes)[:, None] if x is None else x[:, None])
    y = np.arange(nodes) % 2 if y is None else y
    return load(Dataset(edges, features, Labels.classes(y, y >= 0)))


@pytest.mark.parametrize("setting", ["edge_direction", "edge_weights"])
@pytest.mark.parametrize("architecture", GRAPH_NETWORKS)
def test_each_architecture_learns_what_only_direction_or_weight_tells(architecture, setting):
    """Each node has a neighbour of each sign. Its class is that of the payer, the heavier."""
    y = np.random.default_rng(0).integers(2, size=150)
    own = np.arange(150)
    chosen, other = np.where(y, own + 150, own + 300), np.where(y, own + 300, own + 150)
    ends = np.append(chosen, own), np.append(own, other)
    x, labels = np.repeat([0, 1, -1], 150), np.append(y, np.full(300, -1))
    dataset = dataset_of(*ends, np.repeat([9, 1], 150), 0 * ends[0], [450], x, labels)
    shape = SMALL | {"architecture": architecture, "epochs": 60, "patience": 0, "cheb_order": 2}
    blind, seeing = (Ensemble(**shape | OFF | {setting: on}).fit(dataset) for on in (False, True))
    if architecture != "gine":  # which reads the amounts as features
        assert (blind.predict(dataset)[:150] == y).mean() < 0.6
    assert (seeing.predict(dataset)[:150] == y).mean() > 0.95


@pytest.mark.parametrize(
    ("architecture", "statistics", "learns"),
    [
        ("gcn", True, True),
        ("edges", True, True),
        ("gine", False, True),
        ("gin", False, False),
        ("features", True, False),
    ],
)
def test_a_kind_of_edge_is_seen_through_statistics_or_messages(architecture, statistics, learns):
    y, own = np.random.default_rng(0).integers(2, size=200), np.arange(200)
    dataset = dataset_of(own, own + 200, 1 + 0 * y, y, [400], np.ones(400), np.tile(y, 2), False)
    model = Ensemble(**SMALL, architecture=architecture, edge_statistics=statistics, epochs=40)
    assert (model.fit(dataset).score(dataset) > 0.95) == learns


@settings(max_examples=25)
@given(st.sampled_from([[40], [9, 14, 1, 16]]), st.integers(0, 999), st.booleans(), st.booleans())
def test_a_loader_keeps_values_with_their_edges(sizes, seed, directed, direction):
    """Through batching, reordering, pruning and edge dropout, which takes both ways together."""
    sources, targets, amounts, kinds = listed(sizes, seed)
    dataset = dataset_of(sources, targets, amounts, kinds, sizes, directed=directed)
    shape = {"edge_direction": direction, "feature_scaling": "none", "edge_statistics": False}
    model = Ensemble(**SMALL, **shape, architecture="gine", epochs=1, batch_size=2, norm="none")
    loader = model.fit(dataset).learners[0]._loader(Prepared(dataset))
    expected = np.zeros((40, 40, 5))
    rows = np.column_stack([amounts, np.ones(len(kinds)), np.eye(3)[kinds]])
    np.add.at(expected, (targets, sources), rows)
    one_way = directed and direction
    if not one_way:
        mirrored = (expected == expected.transpose(1, 0, 2)).all(2, keepdims=True) & (not directed)
        expected = (expected + expected.transpose(1, 0, 2)) / (1 + mirrored)

    for batch in (*loader.training(0.7, np.random.default_rng(seed)), *loader.validation):
        graph = batch.graph
        inputs = graph.inputs if isinstance(graph.inputs, torch.Tensor) else graph.inputs.dense
        number, heard = inputs[:, 0].long().numpy(), np.zeros((40, 40), bool)
        truths = [expected, expected.transpose(1, 0, 2)][: 1 + one_way]
        for links, truth in zip(graph.links, truths, strict=True):
            seen = links.pattern.top(graph.rows(1), graph.rows(2))
            ends, some = (
                (number[seen.rows.numpy()], number[seen.columns.numpy()]),
                slice(seen.entries),
            )
            cells, features = truth[ends], links.features[some].numpy()
            assert seen.entries == np.count_nonzero(truth[number[: seen.height], :, 1])
            assert links.weights[some] * graph.weight_unit == pytest.approx(cells[:, 0], rel=1e-5)
            assert features[:, 1:4] == pytest.approx(cells[:, 2:] / cells[:, 1:2], abs=1e-5)
            assert features[:, 4] == pytest.approx(np.log(cells[:, 1]), abs=1e-5)
            heard[ends] = True if links.shares is None else links.shares[some] > 0
        among = heard[np.ix_(*[number[: graph.rows(1)]] * 2)]
        assert (among == among.T).all()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_saved_model_encodes_edges_as_training_did(architecture, tmp_path):
    """Neither pruning, the edges' order nor an island with other values changes a prediction."""
    edges = listed()
    dataset, shape = dataset_of(*edges), {"edge_dropout": 0.3, "lambda_max": 2, "epochs": 3}
    model = Ensemble(**SMALL, **shape, architecture=architecture).fit(dataset)
    model.save(tmp_path)
    island = [40, 41], [41, 42], [10**6, 10**7], [-1, 7]
    grown = dataset_of(*(np.append(a, b)[::-1] for a, b in zip(edges, island, strict=True)), [43])
    found = Ensemble.load(tmp_path).outputs(grown, np.array([3, 8, 20]))
    assert found == pytest.approx(model.outputs(dataset)[[3, 8, 20]], abs=1e-5)


def test_edges_of_another_kind_are_refused_and_no_edges_are_not():
    dataset = dataset_of(*listed())
    model = Ensemble(**SMALL, architecture="gine", epochs=1).fit(dataset)

    def with_edges(sources, targets, carried=None):
        return replace(dataset, edges=clean_edges(sources, targets, np.array([40]), carried)[0])

    with pytest.raises(InputError, match="trained on directed edges"):
        model.predict(dataset_of(*listed(), directed=False))
    with pytest.raises(InputError, match=r"In the edges: .* lacks .* amount"):
        model.predict(with_edges(*listed()[:2], Carried(directed=True)))
    sources, targets, amounts, kinds = listed()
    with pytest.raises(InputError, match="cannot be negative"):
        model.predict(dataset_of(sources, targets, -amounts, kinds))
    assert np.isfinite(model.outputs(with_edges(*np.zeros((2, 0), int)))).all()


@pytest.mark.parametrize("shape", [{}, {"architecture": "gine", "edge_statistics": False}, OFF])
def test_bonds_tell_cis_from_trans(shape):
    chains = [
        f"{'C' * a}/C={end}{'C' * b}"
        for a in range(1, 7)
        for b in range(1, 7)
        for end in ("C/", "C\\")
    ]
    table = pd.DataFrame({"smiles": chains, "y": [0.5, 1.5] * 36})
    dataset = load(table[2:], split="60/20/20", task="regression")
    model = Ensemble(**SMALL | shape, epochs=30, batch_size=16, head=16, readout="max").fit(dataset)
    trans, cis = model.predict(table[:2])
    assert cis - trans == pytest.approx(0 if shape == OFF else 1, abs=1e-6 if shape == OFF else 0.6)


def test_settings_follow_the_edges():
    def resolved(dataset, **given):
        return [getattr(Settings.of(given).for_dataset(dataset), name) for name in OFF]

    assert resolved(dataset_of(*listed())) == [True, True, True]
    assert resolved(dataset_of(*listed(), directed=False)) == [False, True, True]
    assert resolved(toy("nodes")) == [False, False, False]
    assert resolved(toy("nodes"), **dict.fromkeys(OFF, True)) == [False, False, True]


class Pyg(torch.nn.Module):
    def __init__(self, inputs, outputs, edge_dim):
        super().__init__()
        self.layer = GINEConv(torch.nn.Linear(inputs, outputs), edge_dim=edge_dim)

    def forward(self, x, edge_index, edge_weight, edge_attr):
        self.seen = edge_index, edge_weight, edge_attr
        return self.layer(x, edge_index, edge_attr)


class Dgl(Pyg):
    def forward(self, graph, x):
        ends = torch.stack(graph.edges())
        return super().forward(x, ends, graph.edata["weight"], graph.edata["feat"])


@pytest.mark.parametrize("direction", ["auto", True])
@pytest.mark.parametrize("learner", ["Pyg", "Dgl"])
def test_a_users_module_gets_the_values_that_it_asks_for(learner, direction, request):
    if learner == "Dgl":
        request.getfixturevalue("dgl")
    sources, targets, amounts, kinds = listed()
    dataset = dataset_of(sources, targets, amounts, kinds)
    shape = {"edge_direction": direction, "edge_dropout": 0.3, "rounds": 1, "epochs": 2}
    model = Ensemble(architecture=f"{__name__}:{learner}", **shape).fit(dataset)
    ends, weights, features = model.learners[0].module.module.seen
    expected, found = np.zeros((2, 40, 40))
    np.add.at(expected, (sources, targets), amounts)
    found[tuple(ends.numpy())] = weights
    assert found == pytest.approx(expected if direction is True else expected + expected.T)
    assert features.shape == (np.count_nonzero(found), 5)

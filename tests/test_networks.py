from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from networks import CPU, blueprint
from samples import random_edges, toy, write_digits

from gnnboost.boosting import Ensemble
from gnnboost.boosting.training.loaders import SingleGraphLoader
from gnnboost.boosting.training.optimiser import Adam
from gnnboost.data import Categories, Dataset, Features, InputError, Labels, Split, load
from gnnboost.data.encoding import Inputs
from gnnboost.data.features import compact
from gnnboost.models import ARCHITECTURES, Graph, build_module
from gnnboost.models.ops.dense import Embedded

NILSSON = {"architecture": "cheb", "embed": True, "norm": "batch", "head": "mlp"}


@pytest.mark.parametrize(
    ("inputs", "classes", "level", "terms", "width", "counts"),
    [
        ("28 tokens", None, "graph", 2, 106, (101_230, 374_710)),
        (3, 10, "graph", 4, 77, (100_001, 387_365)),
        (5, 10, "graph", 4, 77, (100_155, 387_519)),
        ("7 tokens", 6, "node", 5, 70, (102_535, 399_055)),
    ],
)
def test_nilssons_parameter_counts(inputs, classes, level, terms, width, counts):
    edges, random = random_edges([28] * 20, 0.1), np.random.default_rng(0)
    if isinstance(inputs, str):
        tokens = Categories.from_integers("token", np.arange(edges.nodes) % int(inputs.split()[0]))
        features = Features.of(edges.nodes, categorical=[tokens])
    else:
        features = Features.of(edges.nodes, random.random((edges.nodes, inputs)))
    items = np.arange(edges.nodes if level == "node" else edges.graphs)
    labels = Labels.classes(items % classes) if classes else Labels.columns("regression", items)
    dataset = load(Dataset(edges, features, labels, level))
    for layers, expected in zip((4, 16), counts, strict=True):
        shape = {"layers": layers, "cheb_order": terms, "width": width}
        module = Ensemble(**NILSSON, **shape, rounds=1, epochs=1).fit(dataset).learners[0].module
        assert sum(parameter.numel() for parameter in module.parameters()) == expected


@given(
    st.sampled_from(list(ARCHITECTURES)),
    st.fixed_dictionaries(
        {
            "layers": st.integers(1, 3),
            "cheb_order": st.integers(1, 3),
            "pagerank_steps": st.integers(1, 3),
            "norm": st.sampled_from(["none", "layer", "batch"]),
            "head": st.sampled_from(["none", "mlp"]),
            "embed": st.booleans(),
            "residual": st.booleans(),
        }
    ),
    st.sampled_from([0.05, 1.0]),
)
def test_pruned_rows_a_folded_embedding_and_a_shared_opening_change_nothing(
    architecture, shape, density
):
    torch.manual_seed(0)
    edges, random = random_edges([150], 0.014), np.random.default_rng(0)
    x = compact(random.normal(size=(150, 12)) * (random.random((150, 12)) < density))
    split = Split.of(np.array([3, 40, 77]), np.array([5, 6]), np.array([7, 8]))
    dataset = load(
        Dataset(edges, Features.of(150, x), Labels.classes(np.arange(150) % 2), splits=(split,))
    )
    module = build_module(architecture, blueprint(inputs=12, outputs=2, width=32, **shape))
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.25)
    loader = SingleGraphLoader(dataset, Inputs(x), module, CPU, 0)
    (batch,) = loader.training(0, random)
    plain = Graph.of(loader.edges, torch.tensor(x if density == 1 else x.toarray()), CPU)

    def with_gradients(outputs):
        trained = [each for each in module.parameters() if each.requires_grad]
        return outputs, torch.autograd.grad(outputs.sin().sum(), trained)

    with mock.patch.object(Embedded, "pays", False):
        expected = with_gradients(module(plain)[split.train])
    for opening in ((), module.opening(loader._opening_graph)[:1]):
        found = with_gradients(module(batch.graph, *opening))
        torch.testing.assert_close(found, expected, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("readout", ["mean", "sum", "scaled-sum", "max"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_prediction_depends_on_neither_batch_nor_node_order(architecture, readout):
    dataset, random = toy("graphs"), np.random.default_rng(0)
    exact = {"lambda_max": "exact"} if readout == "max" else {}
    model = Ensemble(
        architecture=architecture, readout=readout, rounds=1, epochs=3, width=8, **exact
    )
    expected = model.fit(dataset).predict_proba(dataset)

    graphs = random.permutation(dataset.edges.graphs)[:7]
    edges = dataset.edges.take(graphs)
    order = np.lexsort((random.random(edges.nodes), edges.graph_of_node))
    numeric = dataset.features.numeric[dataset.edges.nodes_of(graphs)][order]
    some = replace(
        dataset,
        edges=edges.reordered(order),
        features=Features.of(edges.nodes, numeric),
        labels=Labels.unknown(7),
    )
    assert model.predict_proba(some) == pytest.approx(expected[graphs], abs=1e-3)


def test_flattening_sees_where_a_node_is_and_needs_graphs_of_one_size(tmp_path):
    dataset = load(write_digits(tmp_path / "digits"), images="lattice")
    shape = {"architecture": "features", "readout": "flatten", "last_width": 3, "head": 5}
    Ensemble(**shape, rounds=1, learning_rate=0.03).fit(dataset).save(tmp_path)
    model = Ensemble.load(tmp_path)
    assert model.score(dataset) == 1  # the two classes have the same pixels, in other places
    with pytest.raises(InputError, match="needs 16 nodes in every graph"):
        model.predict(toy("graphs"))
    with pytest.raises(InputError, match="nodes in every graph"):
        Ensemble(**shape).fit(toy("graphs"))


@pytest.mark.parametrize("layout", [lambda w: w, lambda w: w.t(), lambda w: w[:, ::2]])
def test_adam_takes_torchs_steps_however_a_parameter_lies_in_memory(layout):
    ours, theirs = (layout(torch.linspace(-1, 1, 12).view(3, 4)).requires_grad_() for _ in range(2))
    optimiser, oracle = Adam([ours], 0.1), torch.optim.Adam([theirs], 0.05, weight_decay=0.1)
    for _ in range(20):
        optimiser.step(ours.t().mul(3).sin().sum(), 0.05)
        oracle.zero_grad()
        theirs.t().mul(3).sin().sum().backward()
        oracle.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("task", ["nodes", "graphs"])
@pytest.mark.parametrize("architecture", ["gcn", "appnp"])
def test_embeddings_are_what_the_outputs_are_a_linear_map_of(task, architecture, tmp_path):
    dataset, shape = toy(task), {"architecture": architecture, "width": 8, "epochs": 5, "rounds": 1}
    Ensemble(**shape, head="linear" if architecture == "gcn" else "none").fit(dataset).save(
        tmp_path
    )
    model = Ensemble.load(tmp_path)
    vectors, odds = model.embeddings(dataset), np.diff(np.log(model.predict_proba(dataset)))
    assert vectors.shape == (dataset.items, 8)
    spread = Ensemble(**shape, head="none").fit(dataset).embeddings(dataset)
    assert (spread.shape, bool(spread.std(axis=0).any())) == (vectors.shape, True)
    terms = np.column_stack([vectors, np.ones(len(vectors))])
    if architecture == "appnp":  # PageRank rescales the bias by degree
        model.learners[0].module.stack[-1].bias.data.zero_()
        odds = np.diff(np.log(model.predict_proba(dataset)))
    assert terms @ np.linalg.lstsq(terms, odds)[0] == pytest.approx(odds, abs=1e-3)


def test_a_model_without_a_gnn_has_no_embeddings():
    with pytest.raises(InputError, match="no built-in GNN"):
        Ensemble(architecture="features", rounds=1, epochs=1).fit("demo").embeddings("demo")

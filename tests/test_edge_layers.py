"""Layers that use direction, weights and edge features, against dense mathematics and PyG."""

from functools import partial

import numpy as np
import pytest
import torch
from networks import CPU, blueprint
from test_layers import assert_same_with_gradients, by_pyg, gins_mlp
from torch.func import functional_call
from torch.nn.functional import leaky_relu
from torch_geometric import nn as pyg

from gnnboost.boosting.training.edge_dropout import Pairs
from gnnboost.data import Carried, Features, clean_edges
from gnnboost.data.edge_encoding import EdgeInputs
from gnnboost.models import ARCHITECTURES, Graph, build_module

NODES, WIDTH = 17, 6
LAYERS = ["gcn", "cheb", "sage-mean", "sage-pool", "gat", "gin", "gine"]
USES = [(True, False), (False, True), (True, True)]


def sample(directed, weighted):
    """Edges, their tables, and the dense weights and features that they stand for: `[to, from]`."""
    random = np.random.default_rng(0)
    linked = (random.random((NODES, NODES)) < 0.2) & ~np.eye(NODES, dtype=bool)
    linked[0] = linked[:, 1] = linked[2] = linked[:, 2] = False  # a source, a sink and an island
    weights = linked * (random.lognormal(size=linked.shape) if weighted else 1.0)
    features = linked[..., None] * random.normal(size=(NODES, NODES, 3))
    if not directed:
        weights, features = weights + weights.T, features + features.transpose(1, 0, 2)
    targets, sources = weights.nonzero()
    carried = Carried(Features.of(len(sources), sources[:, None]), directed=True)
    edges, _ = clean_edges(sources, targets, np.array([NODES]), carried)
    values, loops = edges.values, np.arange(len(edges.values.counts)) < 2
    tables = EdgeInputs(
        loops | (values.counts > 0) if directed else None,
        np.float32(loops + values.totals(weights[targets, sources])) if weighted else None,
        np.float32(values.summed(features[targets, sources])),
    )
    return edges, tables, torch.tensor(weights).float(), torch.tensor(features).float()


def normalised(a):
    rows, columns = (torch.where(d > 0, d, 1) ** -0.5 for d in (a.sum(1), a.sum(0)))
    return rows[:, None] * a * columns


def dense_layer(name, ours, x, a, e):
    identity = torch.eye(NODES)
    if name == "gcn":
        return normalised(a + identity) @ x @ ours.weight + ours.bias
    if name == "cheb":
        terms = identity, -normalised(a), 2 * normalised(a) @ normalised(a) - identity
        return sum(t @ x @ w for t, w in zip(terms, ours.weights, strict=True)) + ours.bias
    if name == "gat":
        z = (x @ ours.weight).view(NODES, ours.heads, -1)
        scores = leaky_relu((z * ours.as_source).sum(2) + (z * ours.as_target).sum(2)[:, None], 0.2)
        shares = (a + identity)[..., None] * scores.exp()
        mixed = torch.einsum("ijh,jhc->ihc", shares / shares.sum(1, keepdim=True), z)
        return mixed.flatten(1) + ours.bias
    if name == "gin":
        return gins_mlp(ours, x + a @ x)
    if name == "gine":
        return gins_mlp(ours, x + (a[..., None] * (x + e @ ours.edge).relu()).sum(1))
    if name == "sage-pool":
        heard = (a[..., None] * (x @ ours.pool.weight + ours.pool.bias).relu()).amax(1)
    else:
        heard = a @ x / a.sum(1, keepdim=True).clamp(min=1e-9)
    return x @ ours.own + heard @ ours.neighbours + ours.bias


def pyg_layer(name, ours, x, a, e):
    """PyG normalises a one-way graph otherwise, and weights only some layers. None where so."""
    targets, sources = a.nonzero().T
    ends, weights = torch.stack([sources, targets]), a[targets, sources]
    plain, symmetric = bool((weights == 1).all()), bool((a == a.T).all())
    if name == "gcn":
        theirs = pyg.GCNConv(WIDTH, WIDTH, normalize=symmetric)
        if not symmetric:
            operator = normalised(a + torch.eye(NODES))
            ends, weights = operator.nonzero().T.flip(0), operator[operator > 0]
        parameters = {"lin.weight": ours.weight.T, "bias": ours.bias}
        return functional_call(theirs, parameters, (x, ends, weights))
    if name == "cheb" and symmetric:
        parameters = {f"lins.{k}.weight": weight.T for k, weight in enumerate(ours.weights)}
        theirs, parameters = pyg.ChebConv(WIDTH, WIDTH, 3), parameters | {"bias": ours.bias}
        return functional_call(theirs, parameters, (x, ends, weights), {"lambda_max": 2.0})
    if name == "gine" and plain:
        return pyg.GINEConv(partial(gins_mlp, ours))(x, ends, e[targets, sources] @ ours.edge)
    if name == "gin":
        return gins_mlp(ours, pyg.SimpleConv(combine_root="sum")(x, ends, weights))
    if name != "cheb" and plain:
        listed = type("Listed", (), {"neighbours": sources.numpy(), "rows": targets.numpy()})
        return by_pyg(name, ours, ours.blueprint, listed, x)
    return None


def built(name, directed, **more):
    torch.manual_seed(0)
    shape = {"inputs": WIDTH, "outputs": WIDTH, "width": WIDTH, "heads": 2, "edge_inputs": 3}
    module = build_module(name, blueprint(**shape | more, edge_direction=directed))
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    return module, torch.randn(NODES, WIDTH, requires_grad=True)


@pytest.mark.parametrize(("directed", "weighted"), USES)
@pytest.mark.parametrize("name", LAYERS)
def test_outputs_and_gradients_match(name, directed, weighted):
    (edges, tables, a, e), (module, x) = sample(directed, weighted), built(name, directed)
    ours = module.stack[0]
    graph = Graph.of(edges.with_loops if ours.loops else edges, x, CPU, carried=tables)

    def expected(oracle, *_):
        if not directed:
            return oracle(name, ours, x, a, e)
        against = oracle(name, ours.against, x, a.T, e.transpose(0, 1))
        return None if against is None else (oracle(name, ours.along, x, a, e) + against) / 2

    for oracle in (dense_layer, pyg_layer):
        if expected(oracle) is not None:
            found = lambda *_: ours(graph, x, 0)  # noqa: E731
            assert_same_with_gradients(found, partial(expected, oracle), x, *ours.parameters())


@pytest.mark.parametrize(("directed", "weighted"), USES)
@pytest.mark.parametrize("name", ["appnp", "gcnii"])
def test_propagation_with_restarts_matches(name, directed, weighted):
    edges, tables, a, _ = sample(directed, weighted)
    module, x = built(name, directed, layers=1, pagerank_steps=2, teleport=0.25)
    graph, ours = Graph.of(edges.with_loops, x, CPU, carried=tables), module.stack[0]
    ways = [normalised(way + torch.eye(NODES)) for way in ([a, a.T] if directed else [a])]

    def appnp(*_):
        h = x @ ours.weight + ours.bias
        each = [0.75 * way @ (0.75 * way @ h + 0.25 * h) + 0.25 * h for way in ways]
        return torch.cat(each, 1) @ module.pagerank.join if directed else each[0]

    def gcnii(*_):
        h, beta = module.embedding(x).relu(), np.log(1.5)
        parts = zip(ways, [ours.along, ours.against] if directed else [ours], strict=True)
        each = [(0.75 * way @ h + 0.25 * h, layer) for way, layer in parts]
        out = sum((1 - beta) * s + beta * s @ layer.weight + layer.bias for s, layer in each)
        return module.head((out / len(each)).relu())

    plain = appnp if name == "appnp" else gcnii
    assert_same_with_gradients(lambda *_: module(graph), plain, x, *module.parameters())


@pytest.mark.parametrize(("directed", "weighted"), [(False, False), *USES])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_cut_edge_is_as_if_it_were_not_there(name, directed, weighted):
    (edges, tables, _, _), (module, x) = sample(directed, weighted), built(name, directed)
    edges = edges.with_loops if module.loops else edges
    kept = Pairs.of(edges, CPU).cut(0.5)
    masked = Graph.of(edges, x, CPU, tables).thinned(kept)
    without = Graph.of(edges.only(kept.numpy() > 0), x, CPU, tables)
    assert_same_with_gradients(
        lambda *_: module(masked), lambda *_: module(without), x, *module.parameters()
    )

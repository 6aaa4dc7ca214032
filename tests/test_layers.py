"""Layers against DGL's, PyG's and dense mathematics, and each fast operator against the last."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from networks import CPU, blueprint
from samples import graph_sets, random_edges
from torch.func import functional_call
from torch.nn.functional import leaky_relu
from torch_geometric import nn as pyg

from gnnboost.models import ARCHITECTURES, Graph
from gnnboost.models.ops.attention import attend
from gnnboost.models.ops.dense import project
from gnnboost.models.ops.dropout import dropout
from gnnboost.models.ops.maximum import row_maximum
from gnnboost.models.ops.sparse import SparseMatrix, to_tensor


def by_dgl(name, ours, plan, edges, x):
    dgl = pytest.importorskip("dgl", reason="`make dgl` installs DGL")
    shown = edges.with_loops if name in ("gcn", "gat") else edges
    graph = dgl.graph((shown.neighbours, shown.rows), num_nodes=edges.nodes)
    graph.set_batch_num_nodes(torch.tensor(edges.sizes, dtype=graph.idtype))
    sizes, extra = (plan.inputs, plan.outputs), ()
    if name == "gcn":
        theirs, weights = dgl.nn.GraphConv(*sizes), {"weight": ours.weight, "bias": ours.bias}
    elif name == "cheb":
        theirs = dgl.nn.ChebConv(*sizes, plan.cheb_order, activation=None)
        weights = {"linear.weight": torch.cat(list(ours.weights)).T, "linear.bias": ours.bias}
        extra = (lambda_max(plan, edges).tolist(),)
    elif name == "gat":
        theirs = dgl.nn.GATConv(plan.inputs, plan.outputs // plan.heads, plan.heads)
        weights = {"fc.weight": ours.weight.T, "bias": ours.bias}
        weights |= {"attn_l": ours.as_source[None], "attn_r": ours.as_target[None]}
    elif name == "gin":
        return dgl.nn.GINConv(partial(gins_mlp, ours), "sum")(graph, x)
    else:
        theirs = dgl.nn.SAGEConv(*sizes, name.removeprefix("sage-"))
        weights = {"fc_self.weight": ours.own.T, "fc_self.bias": ours.bias}
        weights |= {"fc_neigh.weight": ours.neighbours.T, **pooling(ours, "fc_pool")}
    return functional_call(theirs, weights, (graph, x, *extra)).flatten(1)


def by_pyg(name, ours, plan, edges, x):
    ends = torch.tensor(np.stack([edges.neighbours, edges.rows])).long()
    sizes, extra = (plan.inputs, plan.outputs), {}
    if name == "gcn":
        theirs, weights = pyg.GCNConv(*sizes), {"lin.weight": ours.weight.T, "bias": ours.bias}
    elif name == "cheb":
        theirs = pyg.ChebConv(*sizes, plan.cheb_order)
        weights = {f"lins.{k}.weight": weight.T for k, weight in enumerate(ours.weights)}
        weights["bias"] = ours.bias
        extra = {"batch": torch.tensor(edges.graph_of_node), "lambda_max": lambda_max(plan, edges)}
    elif name == "gat":
        theirs = pyg.GATConv(plan.inputs, plan.outputs // plan.heads, plan.heads)
        weights = {"lin.weight": ours.weight.T, "bias": ours.bias}
        weights |= {"att_src": ours.as_source[None], "att_dst": ours.as_target[None]}
    elif name == "gin":
        return pyg.GINConv(partial(gins_mlp, ours))(x, ends)
    else:
        pooled = name == "sage-pool"
        theirs = pyg.SAGEConv(*sizes, "max" if pooled else "mean", project=pooled)
        weights = {"lin_r.weight": ours.own.T, "lin_l.bias": ours.bias}
        weights |= {"lin_l.weight": ours.neighbours.T, **pooling(ours, "lin")}
    return functional_call(theirs, weights, (x, ends), extra)


def by_dense_mathematics(name, ours, plan, edges, x):
    adjacency, identity = torch.tensor(edges.matrix().toarray()).float(), torch.eye(edges.nodes)

    def normalised(matrix):
        scale = matrix.sum(1).clamp(min=1) ** -0.5
        return scale[:, None] * matrix * scale

    if name == "gcn":
        return normalised(adjacency + identity) @ x @ ours.weight + ours.bias
    if name == "cheb":
        largest = lambda_max(plan, edges)[edges.graph_of_node, None]
        terms = [identity, 2 * (identity - normalised(adjacency)) / largest - identity]
        while len(terms) < plan.cheb_order:
            terms.append(2 * terms[1] @ terms[-1] - terms[-2])
        return sum(t @ x @ w for t, w in zip(terms, ours.weights, strict=False)) + ours.bias
    if name == "gat":
        z = (x @ ours.weight).view(len(x), plan.heads, -1)
        scores = leaky_relu((z * ours.as_source).sum(2) + (z * ours.as_target).sum(2)[:, None], 0.2)
        shares = (scores + (adjacency + identity).log()[..., None]).softmax(1)
        return torch.einsum("ijh,jhc->ihc", shares, z).flatten(1) + ours.bias
    if name == "gin":
        return gins_mlp(ours, (adjacency + identity) @ x)
    if name == "sage-pool":
        heard = (adjacency[..., None] * (x @ ours.pool.weight + ours.pool.bias).relu()).amax(1)
    else:
        heard = adjacency @ x / adjacency.sum(1, keepdim=True).clamp(min=1)
    return x @ ours.own + heard @ ours.neighbours + ours.bias


def gins_mlp(ours, h):
    return (h @ ours.first.weight + ours.first.bias).relu() @ ours.weight + ours.bias


def pooling(ours, name):
    pool = getattr(ours, "pool", None)
    return {f"{name}.weight": pool.weight.T, f"{name}.bias": pool.bias} if pool else {}


def lambda_max(plan, edges):
    return torch.tensor(edges.lambda_max if plan.lambda_max == "exact" else [2.0] * edges.graphs)


@pytest.mark.parametrize("oracle", [by_dgl, by_pyg, by_dense_mathematics])
@pytest.mark.parametrize(("inputs", "sparse"), [(3, False), (20, False), (20, True)])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("gcn", "sage-mean", "sage-pool", "gat", "gin")),
        *(("cheb", {"cheb_order": order}) for order in (1, 2, 3, 5)),
        ("cheb", {"cheb_order": 4, "lambda_max": "exact"}),
    ],
)
def test_outputs_and_gradients_match(oracle, name, settings, inputs, sparse):
    torch.manual_seed(0)
    edges, outputs = random_edges([14, 1, 9], 0.25), 8
    plan = blueprint(inputs=inputs, outputs=outputs, width=6, heads=2, **settings)
    ours = ARCHITECTURES[name].layer(inputs, outputs, plan, final=False)
    for parameter in ours.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    x = torch.randn(edges.nodes, inputs) * (torch.rand(edges.nodes, inputs) < 0.7)
    h = SparseMatrix.from_scipy(sp.csr_array(x.numpy()), CPU) if sparse else x.requires_grad_()
    exact = lambda_max(plan, edges)[edges.graph_of_node] if ours.needs_lambda_max else None
    graph = Graph.of(edges.with_loops if ours.loops else edges, h, CPU, lambda_max=exact)
    assert_same_with_gradients(
        lambda *_: ours(graph, h, 0),
        lambda *_: oracle(name, ours, plan, edges, x),
        *ours.parameters(),
        *[x] * (not sparse),
    )


def assert_same_with_gradients(fast, plain, *tensors):
    found, expected = fast(*tensors), plain(*tensors)
    direction = torch.randn_like(expected)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    tensors = [each for each in tensors if each.requires_grad]
    gradients = [torch.autograd.grad(out, tensors, direction) for out in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=5e-4)
    with torch.no_grad():
        torch.testing.assert_close(fast(*tensors), expected, atol=1e-4, rtol=1e-4)


def leaves(*shapes):
    torch.manual_seed(0)
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def pattern_and_mask(edges):
    return Graph.of(edges, None, CPU).links[0].pattern, torch.tensor(edges.matrix().toarray())


@given(graph_sets)
def test_sparse_and_dense_products(edges):
    values = np.random.default_rng(0).normal(size=len(edges.neighbours)).astype(np.float32)
    matrix = SparseMatrix.from_scipy(edges.matrix(values), CPU)
    plain = torch.tensor(edges.matrix(values).toarray())
    assert_same_with_gradients(
        lambda h, weight, bias: project(matrix @ h, weight, bias),
        lambda h, weight, bias: plain @ h @ weight + bias,
        *leaves((edges.nodes, 5), (5, 3), (3,)),
    )


@pytest.mark.parametrize(("inputs", "outputs"), [(5, 3), (4, 4)])
def test_the_numpy_product_that_tall_matrices_take(inputs, outputs):
    h, weight = leaves((300, inputs), (inputs, outputs))
    assert "Numpy" in project(h, weight).grad_fn.name()
    assert_same_with_gradients(project, torch.matmul, h, weight)


@given(graph_sets)
def test_row_maximum(edges):
    pattern, mask = pattern_and_mask(edges)

    def plain(h):
        return torch.where(mask[..., None], h, -torch.inf).amax(1).nan_to_num(neginf=0)

    assert_same_with_gradients(
        lambda h: row_maximum(pattern, h), plain, *leaves((edges.nodes, 150))
    )


@given(graph_sets, st.integers(1, 3), st.sampled_from([1, 200]))
def test_attention(edges, heads, scale):
    pattern, mask = pattern_and_mask(edges.with_loops)

    def plain(source, target, z):
        scores = leaky_relu(scale * source + scale * target[:, None], 0.2)
        weights = torch.where(mask[..., None], scores, -torch.inf).softmax(1)
        return torch.einsum("ijh,jhc->ihc", weights, z.view(-1, heads, 4)).flatten(1)

    assert_same_with_gradients(
        lambda source, target, z: attend(pattern, scale * source, scale * target, z),
        plain,
        *leaves((edges.nodes, heads), (edges.nodes, heads), (edges.nodes, heads * 4)),
    )


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_is_unbiased_in_every_column(rate):
    torch.manual_seed(0)
    dropped = dropout(torch.ones(100_000, 8), rate)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 8, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.015)


@pytest.mark.filterwarnings("error")
def test_a_read_only_array_as_ray_gives_is_shared_in_silence():
    array = np.frombuffer(np.arange(5).tobytes(), np.int64)
    tensor = to_tensor(array, CPU)
    assert (tensor.tolist(), tensor.data_ptr()) == ([0, 1, 2, 3, 4], array.ctypes.data)

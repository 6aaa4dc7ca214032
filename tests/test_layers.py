"""Layers against DGL's with copied weights, and each fast operator against dense mathematics."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import graph_sets, random_edges

from gnnboost.models import ARCHITECTURES, Blueprint, Graph
from gnnboost.models.attention import attend
from gnnboost.models.dense import dropout, project
from gnnboost.models.maximum import row_maximum
from gnnboost.models.sparse import SparseMatrix, to_tensor

CPU = torch.device("cpu")


def twin(dgl, name, ours, inputs, outputs, plan):
    """DGL's layer, and for each of its parameters ours that make it up, in DGL's shape."""
    layers, linear = dgl.nn, torch.nn.Linear
    if name == "gcn":
        theirs = layers.GraphConv(inputs, outputs)
        return theirs, lambda of: {"weight": of(ours.weight), "bias": of(ours.bias)}
    if name == "cheb":
        theirs = layers.ChebConv(inputs, outputs, plan.cheb_order, activation=None)
        return theirs, lambda of: {
            "linear.weight": torch.cat([of(weight) for weight in ours.weights]).T,
            "linear.bias": of(ours.bias),
        }
    if name == "gat":
        theirs = layers.GATConv(inputs, outputs // plan.heads, plan.heads)
        return theirs, lambda of: {
            "fc.weight": of(ours.weight).T,
            "attn_l": of(ours.as_source)[None],
            "attn_r": of(ours.as_target)[None],
            "bias": of(ours.bias),
        }
    if name == "gin":
        steps = linear(inputs, plan.width), torch.nn.ReLU(), linear(plan.width, outputs)
        return layers.GINConv(torch.nn.Sequential(*steps), "sum"), lambda of: {
            "apply_func.0.weight": of(ours.first.weight).T,
            "apply_func.0.bias": of(ours.first.bias),
            "apply_func.2.weight": of(ours.weight).T,
            "apply_func.2.bias": of(ours.bias),
        }
    pooled = name == "sage-pool"
    return layers.SAGEConv(inputs, outputs, name.removeprefix("sage-")), lambda of: {
        "fc_self.weight": of(ours.own).T,
        "fc_self.bias": of(ours.bias),
        "fc_neigh.weight": of(ours.neighbours).T,
        **({"fc_pool.weight": of(ours.pool.weight).T} if pooled else {}),
        **({"fc_pool.bias": of(ours.pool.bias)} if pooled else {}),
    }


@pytest.mark.parametrize(("inputs", "sparse"), [(3, False), (20, False), (20, True)])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("gcn", "sage-mean", "sage-pool", "gat", "gin")),
        *(("cheb", {"cheb_order": order}) for order in (1, 2, 3, 5)),
        ("cheb", {"cheb_order": 4, "lambda_max": "exact"}),
    ],
)
def test_outputs_and_gradients_match_dgl(dgl, name, settings, inputs, sparse):
    torch.manual_seed(0)
    edges, outputs = random_edges([14, 1, 9], 0.25), 8
    plan = Blueprint(inputs=inputs, outputs=outputs, width=6, heads=2, **settings)
    ours = ARCHITECTURES[name].layer(inputs, outputs, plan, final=False)
    for parameter in ours.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    theirs, gathered = twin(dgl, name, ours, inputs, outputs, plan)
    theirs.load_state_dict(gathered(torch.detach), strict=False)
    x = torch.randn(edges.nodes, inputs) * (torch.rand(edges.nodes, inputs) < 0.7)
    our_x, their_x = x.clone().requires_grad_(), x.clone().requires_grad_()

    exact = edges.lambda_max if ours.needs_lambda_max else None
    h = SparseMatrix.from_scipy(sp.csr_array(x.numpy()), CPU) if sparse else our_x
    found = ours(Graph(edges.with_loops if ours.loops else edges, h, CPU, lambda_max=exact), h, 0)
    shown = edges.with_loops if name in ("gcn", "gat") else edges
    graph = dgl.graph((shown.neighbours, shown.rows), num_nodes=edges.nodes)
    graph.set_batch_num_nodes(torch.tensor(edges.sizes, dtype=graph.idtype))
    extra = [[2.0] * 3 if exact is None else exact.tolist()] if name == "cheb" else []
    expected = theirs(graph, their_x, *extra).flatten(1)

    direction = torch.randn_like(expected)
    found.backward(direction)
    expected.backward(direction)
    close = {"atol": 2e-4, "rtol": 2e-4}
    torch.testing.assert_close(found, expected, **close)
    their_gradients = {key: value.grad for key, value in theirs.named_parameters()}
    torch.testing.assert_close(gathered(lambda p: p.grad), their_gradients, **close)
    if not sparse:
        torch.testing.assert_close(our_x.grad, their_x.grad, **close)


def assert_same_with_gradients(fast, plain, *tensors):
    found, expected = fast(*tensors), plain(*tensors)
    direction = torch.randn_like(expected)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(out, tensors, direction) for out in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)
    with torch.no_grad():
        torch.testing.assert_close(fast(*tensors), expected, atol=1e-4, rtol=1e-4)


def leaves(*shapes):
    torch.manual_seed(0)
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def pattern_and_mask(edges):
    return Graph(edges, None, CPU).pattern(0), torch.tensor(edges.matrix().toarray())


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
        scores = torch.nn.functional.leaky_relu(scale * source + scale * target[:, None], 0.2)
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

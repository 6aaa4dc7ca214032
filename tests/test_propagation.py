"""APPNP and GCNII against PyG's, with copied weights."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from networks import CPU, blueprint
from samples import graph_sets
from torch_geometric import nn as pyg

from gnnboost.models import Graph, build_module


def appnp(ours, x, ends, plan):
    first, second = ours.stack
    h = (x @ first.weight + first.bias).relu() @ second.weight + second.bias
    return pyg.APPNP(plan.pagerank_steps, plan.teleport)(h, ends)


def gcnii(ours, x, ends, plan):
    h = initial = (x @ ours.embedding.weight + ours.embedding.bias).relu()
    for depth, layer in enumerate(ours.stack, 1):
        theirs = pyg.GCN2Conv(plan.width, plan.teleport, theta=0.5, layer=depth)
        h = torch.func.functional_call(theirs, {"weight1": layer.weight}, (h, initial, ends))
        h = (h + layer.bias).relu()
    return h @ ours.head.weight + ours.head.bias


@pytest.mark.parametrize("oracle", [appnp, gcnii])
@given(graph_sets, st.floats(0, 1, width=32, allow_subnormal=False), st.integers(1, 5))
def test_outputs_and_gradients_match_pyg(oracle, edges, teleport, steps):
    torch.manual_seed(0)
    plan = blueprint(inputs=5, outputs=3, width=8, teleport=teleport, pagerank_steps=steps)
    ours, x = build_module(oracle.__name__, plan), torch.randn(edges.nodes, 5)
    ends = torch.tensor(np.stack([edges.neighbours, edges.rows])).long()
    outputs = ours(Graph.of(edges.with_loops, x, CPU)), oracle(ours, x, ends, plan)
    found, expected = (
        (out, torch.autograd.grad(out.sin().sum(), list(ours.parameters()))) for out in outputs
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)

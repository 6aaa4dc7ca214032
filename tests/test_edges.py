import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import graph_sets, random_edges
from scipy import stats
from scipy.sparse.csgraph import shortest_path

from gnnboost.boosting.training.edge_dropout import Pairs, cut_edges
from gnnboost.data import InputError, clean_edges


def dense(edges):
    return edges.matrix().toarray()


def drop_edges(edges, highest):
    return edges.only(Pairs.of(edges, torch.device("cpu")).drop(highest).numpy() > 0)


def edges_per_graph(edges):
    return np.diff(edges.offsets[edges.graph_offsets]) // 2


def test_cleaning_says_what_it_changed():
    sources, targets = np.array([[0, 0, 1, 1, 2], [1, 1, 0, 2, 2]])
    edges, notes = clean_edges(sources, targets, np.array([4, 1]))
    assert np.argwhere(dense(edges)).tolist() == [[0, 1], [1, 0], [1, 2], [2, 1]]
    assert notes == [
        "self-loops dropped: 1",
        "repeated edges merged: 1",
        "one-way edges made two-way (direction dropped): 1",
        "isolated nodes kept: 2",
        "graphs without edges kept: 1",
    ]


@pytest.mark.parametrize(
    ("target", "cause"), [(10**12, "names node"), (-1, "names node"), (2, "different graphs")]
)
def test_impossible_edges_are_refused(target, cause):
    with pytest.raises(InputError, match=cause):
        clean_edges(np.array([0]), np.array([target]), np.array([2, 2]))


@given(graph_sets, st.data())
def test_a_batch_is_the_chosen_blocks(edges, data):
    graphs = np.array(
        data.draw(st.lists(st.integers(0, edges.graphs - 1), min_size=1, unique=True))
    )
    nodes = edges.nodes_of(graphs)
    assert (dense(edges.take(graphs)) == dense(edges)[np.ix_(nodes, nodes)]).all()


@given(graph_sets, st.integers(0, 4))
def test_distances_match_shortest_paths(edges, hops):
    order, within = edges.by_distance(np.array([0]), hops)
    distances = shortest_path(dense(edges), indices=0)
    assert sorted(order) == list(range(edges.nodes))
    for hop, count in enumerate(within):
        assert set(order[:count]) == set(np.flatnonzero(distances <= hop))
    assert (dense(edges.reordered(order)) == dense(edges)[np.ix_(order, order)]).all()


@pytest.mark.parametrize("sizes", [[1, 2, 9], [400]])
def test_lambda_max_matches_the_dense_laplacian(sizes):
    edges = random_edges(sizes, 4 / sizes[-1])
    for graph, found in enumerate(edges.lambda_max):
        adjacency = dense(edges.take(np.array([graph])))
        scale = np.maximum(adjacency.sum(axis=1), 1) ** -0.5
        laplacian = np.eye(len(scale)) - scale[:, None] * adjacency * scale
        assert found == pytest.approx(np.linalg.eigvalsh(laplacian)[-1], abs=1e-5)


@given(graph_sets, st.floats(0, 1), st.booleans())
def test_edge_dropout_is_symmetric_keeps_loops_and_cuts_the_share(edges, rate, loops):
    whole = edges.with_loops if loops else edges
    graphs = np.arange(edges.graphs)[::-1]
    before, after = (
        dense(whole.take(graphs)),
        cut_edges(whole.take(graphs), rate, 0),
    )
    kept = dense(after)
    assert (kept == kept.T).all()
    assert (kept <= before).all()
    assert (kept.diagonal() == loops).all()
    lost = np.bincount(after.graph_of_node, (before & ~kept).sum(axis=1)) / 2
    assert (np.abs(lost - rate * edges_per_graph(edges)[graphs]) <= 1).all()


@given(st.floats(0.2, 1))
def test_each_graph_draws_its_own_uniform_rate(highest):
    edges = random_edges([30] * 150, 0.9)
    torch.manual_seed(1)
    thinned = drop_edges(edges, highest)
    shares = 1 - edges_per_graph(thinned) / edges_per_graph(edges)
    assert stats.kstest(shares, "uniform", args=(0, highest)).pvalue > 0.001
    assert abs(np.corrcoef(shares[:-1], shares[1:])[0, 1]) < 0.3


def test_every_edge_is_as_likely_to_be_cut():
    torch.manual_seed(0)
    edges = random_edges([8], 0.8)
    kept = np.mean([dense(drop_edges(edges, 0.6)) for _ in range(1500)], axis=0)
    assert kept[dense(edges)] == pytest.approx(0.7, abs=0.05)

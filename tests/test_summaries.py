"""The summaries of graphs, against networkx, RDKit and dense mathematics."""

import pickle
from collections import Counter
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from rdkit import Chem
from rdkit.Chem import Descriptors, rdFingerprintGenerator
from samples import SMILES, TASKS, graph_sets, payments, toy

from gnnboost.data import Dataset, Features, InputError, Labels, load
from gnnboost.data.summaries import NearbyLabels, Recipe, molecules, summaries_of
from gnnboost.data.summaries.aggregates import adjacencies, pooled, row_extremes, row_means
from gnnboost.data.summaries.patterns import subtrees
from gnnboost.data.summaries.projection import leading_directions
from gnnboost.data.summaries.structure import count_triangles


def block(summaries, name):
    return summaries.matrix[:, summaries.blocks[name]]


def saved(recipe):
    return Recipe.model_validate_json(recipe.model_dump_json())


@given(graph_sets)
def test_triangles_and_statistics_of_neighbours_and_graphs_are_networkxs(edges):
    graph = nx.from_scipy_sparse_array(edges.matrix())
    assert count_triangles(edges).tolist() == list(nx.triangles(graph).values())
    columns = np.random.default_rng(0).normal(size=(edges.nodes, 2)).astype(np.float32)
    (both,) = adjacencies(edges, directed=False)
    found = row_means(both, columns), *row_extremes(both, columns)
    for values, statistic in zip(found, (np.mean, np.min, np.max), strict=True):
        wanted = [statistic(columns[list(graph[n])], 0) if graph[n] else [0, 0] for n in graph]
        np.testing.assert_allclose(values, wanted, atol=1e-5)
    statistics = np.sum, np.mean, np.std, np.min, np.max
    for values, statistic in zip(pooled(edges, columns), statistics, strict=True):
        wanted = [statistic(part, 0) for part in np.split(columns, edges.graph_offsets[1:-1])]
        np.testing.assert_allclose(values, wanted, atol=1e-5)


@given(graph_sets)
def test_subtrees_part_the_nodes_as_networkxs_hashes_do(edges):
    graph = nx.from_scipy_sparse_array(edges.matrix())
    nx.set_node_attributes(graph, {n: str(n % 2) for n in graph}, "colour")
    theirs = nx.weisfeiler_lehman_subgraph_hashes(graph, node_attr="colour", iterations=3)
    ours = subtrees(edges, np.arange(edges.nodes) % 2).hashes.reshape(4, -1)
    for depth in (1, 2, 3):
        wanted = pd.factorize(np.array([theirs[n][depth - 1] for n in graph]))[0]
        assert pd.factorize(ours[depth])[0].tolist() == wanted.tolist()


def test_directed_neighbours_are_predecessors_and_successors():
    nodes, transfers = payments()
    dataset = load((nodes, transfers), directed=True)
    graph = nx.DiGraph(transfers[["payer", "payee"]].to_numpy().tolist())
    _, inward, outward = adjacencies(dataset.edges, directed=True)
    for row, name in enumerate(dataset.ids):
        assert set(dataset.ids[inward[[row]].indices]) == set(graph.pred[name]) - {name}
        assert set(dataset.ids[outward[[row]].indices]) == set(graph.succ[name]) - {name}


def test_the_projection_spans_the_leading_singular_vectors():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(200, 5)) @ random.normal(size=(5, 300))
    matrix += random.normal(size=matrix.shape) / 10
    exact = np.linalg.svd(matrix)[2][:5]
    found = leading_directions(sp.csr_array(matrix), 5)
    np.testing.assert_allclose(np.abs(exact @ found), np.eye(5), atol=0.01)


def test_a_molecule_has_rdkits_descriptors_and_counts_whatever_stands_beside_it():
    dataset = load(pd.DataFrame({"smiles": SMILES, "y": np.arange(len(SMILES)) / 7}))
    summaries = summaries_of(dataset)
    recipe, molecule = summaries.recipe, Chem.MolFromSmiles(SMILES[-1])
    wanted = Descriptors.CalcMolDescriptors(molecule)
    found = dict(zip(recipe.descriptors, block(summaries, "descriptors")[-1], strict=True))
    assert found == pytest.approx({name: wanted[name] for name in found}, rel=1e-4, abs=1e-6)
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2)
    counts = Counter(morgan.GetSparseCountFingerprint(molecule).GetNonzeroElements())
    assert block(summaries, "patterns")[-1].tolist() == [counts[each] for each in recipe.patterns]

    others = pd.DataFrame({"smiles": ["[Na+].[Cl-]", SMILES[-1], "[Pt]"]})
    alone = summaries_of(load(others, predicting=True), saved(recipe))
    np.testing.assert_array_equal(alone.matrix[1], summaries.matrix[-1])
    with pytest.raises(InputError, match="SMILES"):
        summaries_of(replace(dataset, smiles=None), recipe)


@pytest.mark.parametrize("task", ["graphs", "nodes-in-sets"])
def test_a_graphs_summaries_do_not_depend_on_the_other_graphs(task):
    whole, graphs = toy(task), np.array([5, 2])
    nodes = whole.edges.nodes_of(graphs)
    items = graphs if whole.level == "graph" else nodes
    features = Features.of(len(nodes), whole.features.numeric[nodes])
    some = Dataset(whole.edges.take(graphs), features, Labels.unknown(len(items)), whole.level)
    wanted = summaries_of(whole)
    found = summaries_of(some, saved(wanted.recipe))
    np.testing.assert_allclose(found.matrix, wanted.matrix[items], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("task", TASKS)
def test_summaries_are_made_once_for_every_split_and_travel_with_the_dataset(task, monkeypatch):
    summaries = summaries_of(toy(task))
    monkeypatch.setattr("gnnboost.data.summaries.table._summarise", None)
    assert summaries_of(load(toy(task), split="50/25/25"), saved(summaries.recipe)) is summaries
    sent = summaries_of(pickle.loads(pickle.dumps(toy(task))))
    np.testing.assert_array_equal(sent.matrix, summaries.matrix)


def test_large_data_gets_fewer_columns(monkeypatch):
    wide = replace(
        toy("nodes"), features=Features.of(240, np.random.default_rng(0).random((240, 300)))
    )
    full = summaries_of(replace(wide, edges=replace(wide.edges))).matrix.shape[1]
    for module in ("recipe", "table"):
        monkeypatch.setattr(f"gnnboost.data.summaries.{module}.MOST_VALUES", 240 * 20)
    assert summaries_of(replace(wide, edges=replace(wide.edges))).matrix.shape[1] < 100 < full


def test_nearby_labels_are_the_dense_means_of_training_labels():
    dataset = toy("nodes")
    train, adjacency = dataset.split.train, dataset.edges.matrix().toarray().astype(float)
    walk = adjacency / np.maximum(adjacency.sum(1, keepdims=True), 1)
    found, others = (
        NearbyLabels.of(dataset, dataset.labels.values[train, None]).columns(dataset),
        dataset.split.test,
    )
    for hops in (1, 2, 3):
        reach = np.linalg.matrix_power(walk, hops)[others][:, train]
        with np.errstate(invalid="ignore"):
            wanted = reach @ dataset.labels.values[train] / reach.sum(1)
        np.testing.assert_allclose(found[others, hops - 1], wanted, atol=1e-5)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_no_nodes_summary_holds_its_own_label_or_its_groups(gaps, grouped):
    dataset = load(payments(), directed=True)
    random, groups = np.random.default_rng(0), np.arange(dataset.items) // (3 if grouped else 1)
    dataset = replace(dataset, groups=groups if grouped else None)

    def drawn():
        values = random.normal(size=(dataset.items, 2))
        return np.where(random.random(values.shape) < [0, gaps], np.nan, values)

    def columns(values):
        nearby = NearbyLabels.of(dataset, values[dataset.split.train])
        return nearby.model_copy(update={"parts": parts}).columns(dataset)

    values = drawn()
    parts = NearbyLabels.of(dataset, values[dataset.split.train]).parts
    before, moved = columns(values), 0
    for node in dataset.split.train[:20]:
        changed, own = values.copy(), groups == groups[node]
        changed[own] = drawn()[own]
        after = columns(changed)
        np.testing.assert_array_equal(after[node], before[node])
        moved += not np.array_equal(after, before, equal_nan=True)
    assert moved > 5


def test_molecules_are_described_alike_by_one_process_and_by_two(monkeypatch):
    smiles = np.array(["CCO", "not one", "c1ccccc1N", "", "[Na+].[Cl-]"], object)
    names = molecules.affordable_descriptors(10**6)
    values, found = molecules.describe(smiles, names)
    monkeypatch.setattr(molecules, "_SECONDS_A_PROCESS", 1e-9)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    shared_values, shared = molecules.describe(smiles, names)
    assert np.isnan(values).all(axis=1).tolist() == [False, True, False, True, False]
    np.testing.assert_array_equal(shared_values, values)
    np.testing.assert_array_equal([shared.graphs, shared.hashes], [found.graphs, found.hashes])
    assert set(found.graphs) == {0, 2, 4}

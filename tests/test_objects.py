import numpy as np
import pytest
import torch
from samples import toy
from torch_geometric.data import Data, HeteroData

from gnnboost.boosting import Ensemble
from gnnboost.data import InputError, load


def pieces(dataset):
    edges = dataset.edges
    for graph in range(edges.graphs):
        one, nodes = edges.take(np.array([graph])), edges.nodes_of(np.array([graph]))
        labels = dataset.labels.values[nodes if dataset.level == "node" else [graph]]
        ends = torch.tensor(np.stack([one.rows, one.neighbours])).long()
        yield ends, torch.tensor(dataset.features.numeric[nodes]), torch.tensor(labels)


@pytest.mark.parametrize("task", ["nodes", "nodes-in-sets", "graphs", "regression", "multitask"])
def test_pyg_data_gives_the_same_dataset(task):
    graphs = [Data(x=x, edge_index=ends, y=y) for ends, x, y in pieces(toy(task))]
    assert load(graphs[0] if task == "nodes" else graphs).fingerprint == toy(task).fingerprint


def test_dgl_graphs_and_datasets_give_the_same_dataset(dgl):
    def graph(ends, x):
        made = dgl.graph(tuple(ends), num_nodes=len(x))
        made.ndata["feat"] = x
        return made

    pairs = [(graph(ends, x), y[0]) for ends, x, y in pieces(toy("graphs"))]
    assert load(pairs).fingerprint == toy("graphs").fingerprint

    (ends, x, y), dataset = next(pieces(toy("nodes"))), toy("nodes")
    single = graph(ends, x)
    single.ndata["label"] = y
    for name, part in zip(("train", "val", "test"), dataset.split.parts.values(), strict=True):
        single.ndata[f"{name}_mask"] = torch.isin(torch.arange(len(y)), torch.tensor(part))
    assert load(single).summary() | {"notes": []} == dataset.summary()
    assert load(dgl.data.KarateClubDataset()).summary()["edges"] == 78


def test_a_pyg_dataset_and_sparse_features():
    from torch_geometric.datasets import KarateClub

    data = KarateClub()[0]
    del data.train_mask
    dense = load(data)
    data.x = data.x.to_sparse()
    assert load(data).fingerprint == dense.fingerprint
    with pytest.raises(InputError, match="all of train_mask"):
        load(KarateClub())
    assert len(load(KarateClub(), split="50/25/25").split.train) == 17


def test_new_graphs_need_no_labels():
    model = Ensemble(rounds=1, epochs=2).fit(toy("graphs"))
    graphs = [Data(x=x, edge_index=ends) for ends, x, _ in pieces(toy("graphs"))]
    expected = model.predict_proba(toy("graphs"))
    assert (model.predict_proba(graphs) == expected).all()
    assert model.predict_proba(graphs[3]) == pytest.approx(expected[3:4], abs=1e-4)


@pytest.mark.parametrize("thing", [42, [], [1, 2], HeteroData()])
def test_other_objects_are_refused(thing):
    with pytest.raises(InputError):
        load(thing)

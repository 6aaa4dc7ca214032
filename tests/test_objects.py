import numpy as np
import pytest
import torch
from samples import toy
from torch_geometric.data import Batch, Data, HeteroData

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


def ring(**fields):
    nodes = torch.arange(30)
    usual = {"edge_index": torch.stack([nodes, nodes.roll(1)]), "y": nodes % 2}
    return Data(**usual | fields)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"edge_index": torch.zeros(7, 2).long()}, r"shape \[2, edges\]"),
        ({"x": torch.zeros(30, 1), "edge_attr": torch.zeros(9)}, "30 edges but 9 rows"),
        (dict.fromkeys(["train_mask", "val_mask", "test_mask"], torch.ones(29) > 0), "29 entries"),
    ],
)
def test_malformed_fields_are_named(fields, message):
    with pytest.raises(InputError, match=message):
        load(ring(**fields))


def test_indices_give_the_split_and_other_fields_are_named():
    parts = dict(zip(["train_idx", "val_idx", "test_idx"], torch.arange(30).chunk(3), strict=True))
    data = ring(embedding=torch.rand(30, 3), **parts)
    assert load(data).split.validation.tolist() == list(range(10, 20))
    assert any("left out" in note and "embedding" in note for note in load(data).notes)
    assert load(data, numeric="embedding").features.count == 3


@pytest.mark.parametrize("kind", [torch.int64, torch.bfloat16, torch.float16])
def test_counts_are_numbers_in_any_type(kind):
    counts = torch.arange(60).reshape(30, 2) % 7
    assert load(ring(x=counts.to(kind))).fingerprint == load(ring(x=counts.float())).fingerprint


def test_a_batch_gets_a_prediction_for_each_graph():
    model = Ensemble(rounds=1, epochs=2).fit(toy("graphs"))
    graphs = [Data(x=x, edge_index=ends) for ends, x, _ in pieces(toy("graphs"))]
    assert (model.outputs(Batch.from_data_list(graphs)) == model.outputs(graphs)).all()


def test_integer_codes_are_read_as_training_read_them():
    graphs = [
        ring(x=torch.arange(30)[:, None] % (2 + n % 2), y=torch.tensor([n % 2])) for n in range(20)
    ]
    model = Ensemble(rounds=1, epochs=2).fit(graphs)
    assert model.outputs(graphs[0]) == pytest.approx(model.outputs(graphs)[:1], abs=1e-5)

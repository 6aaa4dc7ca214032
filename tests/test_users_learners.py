"""Users' own modules. Those defined here are named as `test_users_learners:Class`."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import ROOT, random_edges, toy
from torch_geometric.nn import GCNConv, SGConv

from gnnboost.boosting import Ensemble
from gnnboost.data import InputError

SMALL = {"width": 16, "layers": 2, "epochs": 30, "learning_rate": 0.02}


class PygCaches(torch.nn.Module):
    def __init__(self, inputs, outputs, cached=False):
        super().__init__()
        self.first, self.second = (
            SGConv(inputs, 8, cached=cached),
            GCNConv(8, outputs, cached=cached),
        )

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


class OwnCaches(torch.nn.Linear):
    def __init__(self, inputs, outputs, cached=False):
        super().__init__(inputs, outputs)
        self.cached, self.kept, self.sums = cached, {}, 0
        self.register_buffer("degrees", None, persistent=False)

    def forward(self, x, edge_index):
        sources, targets = edge_index
        if not (self.cached and self.kept):
            self.kept["sum"] = x.index_add(0, targets, x[sources])
            self.sums += 1
        if not self.cached or self.degrees is None:
            self.degrees = 1 + targets.bincount(minlength=len(x))[:, None]
        if not (self.cached and hasattr(self, "mean")):
            self.mean = self.kept["sum"] / self.degrees
        return super().forward(self.mean)


class Lazy(torch.nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.layer, self.table = GCNConv(-1, outputs), torch.nn.Embedding(1, outputs, sparse=True)

    def forward(self, x, edge_index):
        return self.layer(x, edge_index) + self.table(torch.tensor([0]))


class Numbered(torch.nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)

    def forward(self, x, edge_index):
        """Knows each node's class by its number."""
        return 0 * super().forward(x) + torch.eye(2)[toy("nodes").labels.values]


@pytest.mark.parametrize("learner", ["PygCaches", "OwnCaches"])
@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("nodes", {}),
        ("nodes", {"edge_dropout": 0.5}),
        ("nodes", {"label_inputs": True, "self_training": 1}),
        ("graphs", {"batch_size": 32}),
    ],
)
def test_a_cache_changes_no_prediction_on_this_graph_or_another(learner, task, settings):
    dataset = toy(task)
    other = replace(dataset, edges=random_edges(dataset.edges.sizes, 0.3, seed=1))
    plain, cached = (
        Ensemble(
            architecture=f"{__name__}:{learner}", cached=cached, rounds=2, epochs=3, **settings
        )
        for cached in (False, True)
    )
    plain.fit(dataset), cached.fit(dataset)
    for data in [dataset] if "label_inputs" in settings else [dataset, other]:
        np.testing.assert_array_equal(cached.outputs(data), plain.outputs(data))


def test_a_cache_lasts_while_the_graph_does():
    model = Ensemble(architecture=f"{__name__}:OwnCaches", cached=True, rounds=1, epochs=5)
    assert model.fit(toy("nodes")).learners[0].module.module.sums == 1


def test_a_single_graph_keeps_its_nodes_numbers():
    model = Ensemble(architecture=f"{__name__}:Numbered", rounds=1, epochs=1)
    assert model.fit(toy("nodes")).score(toy("nodes")) == 1


def test_lazy_layers_and_sparse_gradients_train_and_load(tmp_path):
    Ensemble(**SMALL, architecture=f"{__name__}:Lazy", rounds=1).fit(toy("nodes")).save(tmp_path)
    assert Ensemble.load(tmp_path).score(toy("nodes")) > 0.75


def test_a_dgl_learner_trains_on_the_cpu_where_dgl_has_no_cuda(dgl, monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("this DGL may have CUDA")
    monkeypatch.syspath_prepend(ROOT / "examples")
    with monkeypatch.context() as gpu:
        gpu.setattr(torch.cuda, "device_count", lambda: 1)
        with pytest.warns(UserWarning, match="runs on the CPU"):
            model = Ensemble(**SMALL, architecture="dgl_learner:SgcNet", rounds=1, device="cuda:0")
        assert Ensemble(architecture="pyg_learner:TagNet", device="cuda:0").device.type == "cuda"
    assert model.fit(toy("nodes")).score(toy("nodes")) > 0.75


@pytest.mark.parametrize("task", ["nodes", "nodes-in-sets", "graphs"])
@pytest.mark.parametrize("learner", ["pyg_learner:TagNet", "dgl_learner:SgcNet"])
def test_the_example_learners_are_boosted_like_ours(learner, task, monkeypatch, request, tmp_path):
    if learner.startswith("dgl"):
        request.getfixturevalue("dgl")
    monkeypatch.syspath_prepend(ROOT / "examples")
    model = Ensemble(**SMALL, architecture=learner, hops=1, edge_dropout=0.2, rounds=2).fit(
        toy(task)
    )
    model.save(tmp_path)
    assert Ensemble.load(tmp_path).score(toy(task)) > 0.75
    assert model.learners[0].module.module.hops == 1
    with pytest.raises(InputError, match="Did you mean 'hops'"):
        Ensemble(architecture=learner, hop=1)


def test_a_dgl_learner_without_dgl_says_what_is_missing(monkeypatch, tmp_path):
    (tmp_path / "needs_dgl.py").write_text("import dgl")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "dgl", None)
    with pytest.raises(InputError, match="needs DGL, which is not installed"):
        Ensemble(architecture="needs_dgl:Net")


@pytest.mark.parametrize("name", ["GraphSAGE", "GAT", "GIN"])
def test_pygs_own_models_work_under_their_own_argument_names(name, tmp_path):
    own = {"hidden_channels": 12, "num_layers": 2, "act": "elu"}
    model = Ensemble(architecture=f"torch_geometric.nn:{name}", rounds=1, epochs=30, **own)
    assert model.fit(toy("nodes")).score(toy("nodes")) > 0.9
    module = model.learners[0].module.module
    assert (module.in_channels, module.hidden_channels, module.out_channels) == (4, 12, 2)
    model.save(tmp_path)
    assert (Ensemble.load(tmp_path).outputs(toy("nodes")) == model.outputs(toy("nodes"))).all()


@pytest.mark.slow
def test_a_class_that_cannot_be_imported_and_takes_data_is_searched_on_ray(tmp_path):
    from torch_geometric.nn import GraphConv, global_mean_pool

    from gnnboost.tuning import search

    class Net(torch.nn.Module):
        def __init__(self, hidden, num_features, num_classes):
            super().__init__()
            self.conv = GraphConv(num_features, hidden)
            self.out = torch.nn.Linear(hidden, num_classes)

        def forward(self, data):
            h = self.conv(data.x, data.edge_index).relu()
            return self.out(global_mean_pool(h, data.batch, data.num_graphs))

    settings = {"architecture": Net, "hidden": [4, 8], "rounds": 1, "epochs": 30}
    result = search(toy("graphs"), tmp_path, trials=2, seeds=0, report=False, **settings)
    assert result.best["architecture"].endswith("<locals>.Net")
    assert result.test > 0.9


def test_a_learners_annotations_are_not_evaluated(tmp_path, monkeypatch):
    # They name types that only a type checker has imported.
    (tmp_path / "hinted.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Linear):\n"
        "    def __init__(self, inputs: Size, outputs: Size):\n"
        "        super().__init__(inputs, outputs)\n"
        "    def forward(self, x: Features, edge_index: Adj):\n"
        "        return super().forward(x)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    model = Ensemble(**SMALL, architecture="hinted:Net", rounds=1).fit(toy("nodes"))
    assert model.outputs(toy("nodes")).shape == (toy("nodes").items, 2)

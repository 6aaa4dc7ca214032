"""The same networks in DGL and PyG, written as their examples are, with their fast options on."""

import copy
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gnnboost.boosting import Settings
from gnnboost.data import METRICS, Dataset
from gnnboost.data.encoding import Encoding, degree_features
from gnnboost.data.features import dense


def _mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


class Dgl:
    def __init__(self, settings: Settings, single: bool) -> None:
        self.settings = settings

    def layer(self, inputs: int, outputs: int, heads: int) -> nn.Module:
        from dgl import nn as layers

        return {
            "gcn": lambda: layers.GraphConv(inputs, outputs, allow_zero_in_degree=True),
            "cheb": lambda: layers.ChebConv(inputs, outputs, self.settings.cheb_order, None),
            "sage-mean": lambda: layers.SAGEConv(inputs, outputs, "mean"),
            "sage-pool": lambda: layers.SAGEConv(inputs, outputs, "pool"),
            "gat": lambda: layers.GATConv(
                inputs, outputs // heads, heads, allow_zero_in_degree=True
            ),
            "gin": lambda: layers.GINConv(_mlp(inputs, self.settings.width, outputs), "sum"),
        }[self.settings.architecture]()

    def apply(self, layer: nn.Module, graph: Any, h: Tensor) -> Tensor:
        if self.settings.architecture == "cheb":
            return layer(graph, h, [2.0] * graph.batch_size)
        return layer(graph, h).flatten(1)

    def graph(self, ends: Tensor, x: Tensor, y: Tensor) -> Any:
        import dgl

        graph = dgl.graph(tuple(ends), num_nodes=len(x))
        if self.settings.architecture in ("gcn", "gat"):
            graph = dgl.add_self_loop(graph)
        graph.ndata["x"] = x
        return graph, y

    def loader(self, graphs: list[Any], shuffle: bool) -> Iterable[Any]:
        import dgl

        def collate(some: list[Any]) -> Any:
            return dgl.batch([graph for graph, _ in some]), torch.cat([y for _, y in some])

        size = self.settings.batch_size
        return dgl.dataloading.GraphDataLoader(graphs, collate, batch_size=size, shuffle=shuffle)

    def unpack(self, batch: Any, device: str) -> tuple[Any, Tensor, Tensor]:
        graph = batch[0].to(device)
        return graph, graph.ndata["x"], batch[1].to(device)

    def pool(self, graph: Any, h: Tensor) -> Tensor:
        import dgl

        return dgl.ops.segment_reduce(graph.batch_num_nodes(), h, "mean")


class Pyg:
    def __init__(self, settings: Settings, single: bool) -> None:
        self.settings, self.single = settings, single
        # A CSR adjacency fuses gather and scatter, for the layers that accept one.
        self.csr = single and settings.architecture not in ("cheb", "gat")

    def layer(self, inputs: int, outputs: int, heads: int) -> nn.Module:
        from torch_geometric import nn as layers

        return {
            "gcn": lambda: layers.GCNConv(inputs, outputs, cached=self.single),
            "cheb": lambda: layers.ChebConv(inputs, outputs, self.settings.cheb_order),
            "sage-mean": lambda: layers.SAGEConv(inputs, outputs),
            "sage-pool": lambda: layers.SAGEConv(inputs, outputs, "max", project=True),
            "gat": lambda: layers.GATConv(inputs, outputs // heads, heads),
            "gin": lambda: layers.GINConv(_mlp(inputs, self.settings.width, outputs)),
        }[self.settings.architecture]()

    def apply(self, layer: nn.Module, graph: Any, h: Tensor) -> Tensor:
        if self.settings.architecture == "cheb":
            return layer(h, graph.edge_index, lambda_max=2.0)
        return layer(h, graph.adj_t if self.csr else graph.edge_index)

    def graph(self, ends: Tensor, x: Tensor, y: Tensor) -> Any:
        from torch_geometric.data import Data
        from torch_geometric.transforms import ToSparseTensor

        data = Data(x=x, edge_index=ends, y=y)
        return ToSparseTensor(layout=torch.sparse_csr)(data) if self.csr else data

    def loader(self, graphs: list[Any], shuffle: bool) -> Iterable[Any]:
        from torch_geometric.loader import DataLoader

        return DataLoader(graphs, self.settings.batch_size, shuffle)

    def unpack(self, batch: Any, device: str) -> tuple[Any, Tensor, Tensor]:
        batch = batch.to(device)
        return batch, batch.x, batch.y

    def pool(self, graph: Any, h: Tensor) -> Tensor:
        from torch_geometric.nn import global_mean_pool

        return global_mean_pool(h, graph.batch, graph.num_graphs)


PEERS = {"dgl": Dgl, "pyg": Pyg}


class Net(nn.Module):
    """A plain stack on one graph; with embedding, batch norm, residuals and a head on sets."""

    def __init__(self, library: Dgl | Pyg, dataset: Dataset, inputs: int) -> None:
        super().__init__()
        settings, outputs = library.settings, len(dataset.labels.names)
        self.library, self.pooled, self.deep = library, dataset.level == "graph", settings.embed
        width, layers = settings.width, settings.layers
        sizes = [width] * (layers + 1) if self.deep else [inputs, *[width] * (layers - 1), outputs]
        heads = [settings.heads] * (layers - 1) + [settings.heads if self.deep else 1]
        shapes = zip(pairwise(sizes), heads, strict=True)
        self.layers = nn.ModuleList(library.layer(*ends, count) for ends, count in shapes)
        if self.deep:
            self.embed = nn.Linear(inputs, width)
            self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(layers))
            self.head = nn.Sequential(
                _mlp(width, width // 2, width // 4), nn.ReLU(), nn.Linear(width // 4, outputs)
            )

    def forward(self, graph: Any, h: Tensor) -> Tensor:
        rate = self.library.settings.dropout
        if not self.deep:
            for layer in self.layers[:-1]:
                h = self.library.apply(layer, graph, h).relu()
                h = functional.dropout(h, rate, self.training)
            return self.library.apply(self.layers[-1], graph, h)
        h = self.embed(h)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            h = h + norm(self.library.apply(layer, graph, h)).relu()
            h = functional.dropout(h, rate, self.training)
        return self.head(self.library.pool(graph, h) if self.pooled else h)


@dataclass
class Fit:
    epoch_seconds: list[float]
    outputs: Callable[[str], Tensor]  # logits for one part of the split

    def score(self, dataset: Dataset, part: str) -> float:
        truth = dataset.labels.values[dataset.split.parts[part]]
        return METRICS[dataset.metric](truth, self.outputs(part).softmax(1).cpu().numpy())


class Peer:
    """One library's copy of a dataset. Converting it is never timed."""

    def __init__(self, name: str, dataset: Dataset, settings: Settings, device: str) -> None:
        self.library = PEERS[name](settings, not dataset.mini_batched)
        self.dataset, self.settings, self.device = dataset, settings, device
        encoding, edges = Encoding.fit(dataset, settings.feature_scaling), dataset.edges
        featureless = encoding.featureless
        inputs = degree_features(edges.degrees) if featureless else encoding.apply(dataset.features)
        x, y = torch.tensor(dense(inputs)), torch.tensor(dataset.labels.values)
        ends = torch.tensor(np.stack([edges.neighbours, edges.rows])).long()
        self.inputs = x.shape[1]
        if not dataset.mini_batched:
            self.whole = self.library.unpack(self.library.graph(ends, x, y), device)
            return

        def graph(index: int) -> Any:
            first, last = edges.graph_offsets[index : index + 2].tolist()
            own = ends[:, edges.offsets[first] : edges.offsets[last]] - first
            labels = y[index : index + 1] if dataset.level == "graph" else y[first:last]
            return self.library.graph(own, x[first:last], labels)

        self.loaders = {
            part: self.library.loader(list(map(graph, dataset.graphs_of(items))), part == "train")
            for part, items in dataset.split.parts.items()
        }

    def _batches(self, net: Net, part: str) -> Iterable[tuple[Tensor, Tensor]]:
        if self.dataset.mini_batched:
            for batch in self.loaders[part]:
                graph, x, y = self.library.unpack(batch, self.device)
                yield net(graph, x), y
        else:
            graph, x, y = self.whole
            items = torch.from_numpy(self.dataset.split.parts[part])
            yield net(graph, x)[items], y[items]

    def fit(self, seed: int, enough_seconds: float = float("inf")) -> Fit:
        """Train with a validation pass each epoch. Stops short once `enough_seconds` are timed."""
        torch.manual_seed(seed)
        settings = self.settings
        net = Net(self.library, self.dataset, self.inputs).to(self.device)
        optimiser = torch.optim.Adam(
            net.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )

        @torch.no_grad()
        def evaluate(part: str) -> tuple[Tensor, ...]:
            net.eval()
            return tuple(map(torch.cat, zip(*self._batches(net, part), strict=True)))

        seconds: list[float] = []
        best, best_epoch, best_weights = float("inf"), 0, net.state_dict()
        while len(seconds) < settings.epochs and sum(seconds) < enough_seconds:
            started = time.perf_counter()
            net.train()
            for logits, y in self._batches(net, "train"):
                optimiser.zero_grad()
                functional.cross_entropy(logits, y).backward()
                optimiser.step()
            if (loss := float(functional.cross_entropy(*evaluate("validation")))) < best:
                best, best_epoch, best_weights = loss, len(seconds), copy.deepcopy(net.state_dict())
            seconds.append(time.perf_counter() - started)
            if len(seconds) - best_epoch > settings.patience:
                break
        net.load_state_dict(best_weights)
        return Fit(seconds, lambda part: evaluate(part)[0])

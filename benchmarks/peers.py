"""The same networks in DGL and PyG, written as their examples are, with their fast options on."""

import copy
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.utils import sort_edge_index, to_torch_csr_tensor

from gnnboost.boosting import Settings
from gnnboost.data import METRICS, Dataset
from gnnboost.data.edge_encoding import EdgeEncoding
from gnnboost.data.encoding import Encoding, degree_features
from gnnboost.data.features import dense


def _mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


def _kept(sources: Tensor, targets: Tensor, sizes: Tensor, highest_rate: float) -> Tensor:
    """Structural edge dropout at its cheapest: a chance for each pair, and no exact count."""
    keys, rates = (
        torch.rand(int(sizes.sum()), device=sizes.device),
        torch.rand(len(sizes), device=sizes.device) * highest_rate,
    )
    limits = rates if len(sizes) == 1 else rates.repeat_interleave(sizes).index_select(0, sources)
    draws = (keys.index_select(0, sources) + keys.index_select(0, targets)).frac_()
    return (draws >= limits) | (sources == targets)


class Dgl:
    def __init__(self, settings: Settings, single: bool) -> None:
        self.settings = settings

    def layer(self, inputs: int, outputs: int, heads: int, depth: int) -> nn.Module:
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
            "gine": lambda: layers.GINEConv(_mlp(inputs, self.settings.width, outputs)),
            "appnp": lambda: nn.Linear(inputs, outputs),
            "gcnii": lambda: layers.GCN2Conv(
                inputs, depth, self.settings.teleport, 0.5, True, True
            ),
        }[self.settings.architecture]()

    def apply(self, layer: nn.Module, graph: Any, h: Tensor, *more: Tensor) -> Tensor:
        if self.settings.architecture == "cheb":
            return layer(graph, h, [2.0] * graph.batch_size)
        return layer(graph, h, *more).flatten(1)

    def pagerank(self) -> nn.Module:
        from dgl.nn import APPNPConv

        return APPNPConv(self.settings.pagerank_steps, self.settings.teleport)

    def edge_features(self, graph: Any) -> Tensor:
        return graph.edata["feat"]

    def against(self, graph: Any) -> Any:
        return graph.reverse(copy_edata=True)

    def thinned(self, graph: Any) -> Any:
        import dgl

        sizes = graph.batch_num_nodes()
        kept = _kept(*graph.edges(), sizes, self.settings.edge_dropout)
        thinned = dgl.edge_subgraph(graph, kept, relabel_nodes=False, store_ids=False)
        thinned.set_batch_num_nodes(sizes)
        return thinned

    def graph(self, ends: Tensor, x: Tensor, y: Tensor, features: Tensor | None) -> Any:
        import dgl

        graph = dgl.graph(tuple(ends), num_nodes=len(x))
        if self.settings.architecture in ("gcn", "gat", "appnp", "gcnii"):
            graph = dgl.add_self_loop(graph)
        if features is not None:
            graph.edata["feat"] = features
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
        self.csr = single and settings.architecture not in ("cheb", "gat", "gine")

    def layer(self, inputs: int, outputs: int, heads: int, depth: int) -> nn.Module:
        from torch_geometric import nn as layers

        return {
            "gcn": lambda: layers.GCNConv(inputs, outputs, cached=self.single),
            "cheb": lambda: layers.ChebConv(inputs, outputs, self.settings.cheb_order),
            "sage-mean": lambda: layers.SAGEConv(inputs, outputs),
            "sage-pool": lambda: layers.SAGEConv(inputs, outputs, "max", project=True),
            "gat": lambda: layers.GATConv(inputs, outputs // heads, heads),
            "gin": lambda: layers.GINConv(_mlp(inputs, self.settings.width, outputs)),
            "gine": lambda: layers.GINEConv(_mlp(inputs, self.settings.width, outputs)),
            "appnp": lambda: nn.Linear(inputs, outputs),
            "gcnii": lambda: layers.GCN2Conv(
                inputs, self.settings.teleport, 0.5, depth, cached=self.single
            ),
        }[self.settings.architecture]()

    def apply(self, layer: nn.Module, graph: Any, h: Tensor, *more: Tensor) -> Tensor:
        if self.settings.architecture == "cheb":
            return layer(h, graph.edge_index, lambda_max=2.0)
        edges = graph.adj_t if self.csr else graph.edge_index
        arguments = (
            (h, *more, edges) if self.settings.architecture == "gcnii" else (h, edges, *more)
        )
        if not (layer.training and self.settings.edge_dropout and hasattr(layer, "cached")):
            return layer(*arguments)
        # The whole graph's normalised adjacency stays cached for validation.
        with mock.patch.multiple(layer, cached=False, _cached_adj_t=None, _cached_edge_index=None):
            return layer(*arguments)

    def pagerank(self) -> nn.Module:
        from torch_geometric.nn import APPNP

        return APPNP(self.settings.pagerank_steps, self.settings.teleport, cached=self.single)

    def edge_features(self, graph: Any) -> Tensor:
        return graph.edge_attr

    def against(self, graph: Any) -> Any:
        return self._with_edges(
            graph, *sort_edge_index(graph.edge_index.flip(0), graph.edge_attr, sort_by_row=False)
        )

    def thinned(self, graph: Any) -> Any:
        sizes = (
            torch.tensor([graph.num_nodes], device=graph.x.device)
            if self.single
            else graph.ptr.diff()
        )
        kept = _kept(*graph.edge_index, sizes, self.settings.edge_dropout).nonzero().squeeze(1)
        features = None if graph.edge_attr is None else graph.edge_attr[kept]
        return self._with_edges(graph, graph.edge_index.index_select(1, kept), features)

    def _with_edges(self, graph: Any, ends: Tensor, features: Tensor | None) -> Any:
        """`ends` must be sorted by target."""
        graph = copy.copy(graph)
        graph.edge_index, graph.edge_attr = ends, features
        if self.csr:
            size = (graph.num_nodes,) * 2
            graph.adj_t = to_torch_csr_tensor(ends.flip(0), size=size, is_coalesced=True)
        return graph

    def graph(self, ends: Tensor, x: Tensor, y: Tensor, features: Tensor | None) -> Any:
        from torch_geometric.data import Data

        return self._with_edges(Data(x=x, y=y), ends, features)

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

    def __init__(self, library: Dgl | Pyg, dataset: Dataset, inputs: int, edge_inputs: int) -> None:
        super().__init__()
        self.settings = settings = library.settings
        self.library, self.pooled, self.deep = library, dataset.level == "graph", settings.embed
        width, layers, outputs = settings.width, settings.layers, len(dataset.labels.names)
        sizes = [width] * (layers + 1) if self.deep else [inputs, *[width] * (layers - 1), outputs]
        heads = [settings.heads] * (layers - 1) + [settings.heads if self.deep else 1]
        shapes = list(zip(pairwise(sizes), heads, range(1, layers + 1), strict=True))
        self.ways = nn.ModuleList(
            nn.ModuleList(library.layer(*ends, count, depth) for ends, count, depth in shapes)
            for _ in range(1 + settings.edge_direction)
        )
        self.edge_maps = nn.ModuleList(nn.Linear(edge_inputs, width) for _ in shapes if edge_inputs)
        self.pagerank = library.pagerank() if settings.architecture == "appnp" else None
        if self.deep:
            self.embed = nn.Linear(inputs, width)
            norm = nn.BatchNorm1d if settings.norm == "batch" else nn.Identity
            self.norms = nn.ModuleList(norm(width) for _ in range(layers))
            self.head = nn.Sequential(
                _mlp(width, width // 2, width // 4), nn.ReLU(), nn.Linear(width // 4, outputs)
            )

    def forward(self, graph: Any, h: Tensor, against: Any = None) -> Tensor:
        library, settings, graphs = self.library, self.settings, [graph, against][: len(self.ways)]
        if self.training and settings.edge_dropout:
            graphs = [library.thinned(each) for each in graphs]
        h = functional.dropout(h, settings.input_dropout, self.training)
        h = self.embed(h) if self.deep else h
        if settings.architecture == "gcnii":
            h = self.initial = h.relu()
        for index in range(settings.layers):
            each = [
                self._layer(way, index, own, h) for way, own in zip(self.ways, graphs, strict=True)
            ]
            out = (each[0] + each[1]) / 2 if len(each) > 1 else each[0]
            if self.deep or index < settings.layers - 1:
                out = (self.norms[index](out) if self.deep else out).relu()
                out = functional.dropout(
                    out + h if settings.residual else out, settings.dropout, self.training
                )
            h = out
        if self.pagerank:
            h = library.apply(self.pagerank, graphs[0], h)
        return self.head(library.pool(graph, h) if self.pooled else h) if self.deep else h

    def _layer(self, way: nn.ModuleList, index: int, graph: Any, h: Tensor) -> Tensor:
        if self.pagerank:
            return way[index](h)
        more = [self.initial] if self.settings.architecture == "gcnii" else []
        if self.edge_maps:
            more = [self.edge_maps[index](self.library.edge_features(graph))]
        return self.library.apply(way[index], graph, h, *more)


@dataclass
class Fit:
    epoch_seconds: list[float]
    outputs: Callable[[str], Tensor]  # logits for one part of the split

    def score(self, dataset: Dataset, part: str) -> float:
        truth = dataset.labels.values[dataset.split.parts[part]]
        return METRICS[dataset.metric](truth, self.outputs(part).softmax(1).cpu().numpy())


def clock_for(device: str) -> Callable[[], float]:
    """On one CPU thread, the processor's time, which other programs disturb less."""
    alone = device == "cpu" and torch.get_num_threads() == 1
    return time.process_time if alone else time.perf_counter


class Peer:
    """One library's copy of a dataset. Converting it is never timed."""

    def __init__(self, name: str, dataset: Dataset, settings: Settings, device: str) -> None:
        self.library = PEERS[name](settings, not dataset.mini_batched)
        self.dataset, self.settings, self.device = dataset, settings, device
        self.clock = clock_for(device)
        encoding, edges = Encoding.fit(dataset, settings.feature_scaling), dataset.edges
        featureless = encoding.featureless
        inputs = degree_features(edges.degrees) if featureless else encoding.apply(dataset.features)
        x, y = torch.tensor(dense(inputs)), torch.tensor(dataset.labels.values)
        ends = torch.tensor(np.stack([edges.neighbours, edges.rows])).long()
        features, self.inputs, self.against = None, (x.shape[1], 0), None
        if settings.architecture == "gine":
            of_edges = EdgeEncoding.fit(dataset, statistics=False)
            table = of_edges.edge_inputs(edges, direction=False, weights=False, features=True)
            features = torch.tensor(table.features[edges.ids])
            self.inputs = x.shape[1], of_edges.width
        if not dataset.mini_batched:
            listed = edges.values.counts[edges.ids] > 0 if settings.edge_direction else slice(None)
            whole = self.library.graph(
                ends[:, listed], x, y, None if features is None else features[listed]
            )
            self.whole = self.library.unpack(whole, device)
            self.against = self.library.against(self.whole[0]) if settings.edge_direction else None
            return

        def graph(index: int) -> Any:
            first, last = edges.graph_offsets[index : index + 2].tolist()
            entries = slice(edges.offsets[first], edges.offsets[last])
            own, carried = ends[:, entries] - first, None if features is None else features[entries]
            labels = y[index : index + 1] if dataset.level == "graph" else y[first:last]
            return self.library.graph(own, x[first:last], labels, carried)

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
            yield net(graph, x, self.against)[items], y[items]

    def fit(self, seed: int, enough_seconds: float = float("inf")) -> Fit:
        """Train with a validation pass each epoch. Stops short once `enough_seconds` are timed."""
        torch.manual_seed(seed)
        settings = self.settings
        net = Net(self.library, self.dataset, *self.inputs).to(self.device)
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
            started = self.clock()
            net.train()
            for logits, y in self._batches(net, "train"):
                optimiser.zero_grad()
                functional.cross_entropy(logits, y).backward()
                optimiser.step()
            if (loss := float(functional.cross_entropy(*evaluate("validation")))) < best:
                best, best_epoch, best_weights = loss, len(seconds), copy.deepcopy(net.state_dict())
            seconds.append(self.clock() - started)
            if len(seconds) - best_epoch > settings.patience:
                break
        net.load_state_dict(best_weights)
        return Fit(seconds, lambda part: evaluate(part)[0])

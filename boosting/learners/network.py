"""A torch module, built in or the user's own, as a learner."""

from collections.abc import Hashable
from functools import partial

import torch
from numpy.random import Generator

from ...data import Dataset
from ...data.arrays import Array
from ...data.encoding import Inputs
from ...models import ARCHITECTURES, Blueprint, build_module
from ...models.network import Embedder, Network
from ...models.ops.precision import has_bfloat16, mixed_precision
from ..objective import Targets
from ..runtime import fast_cpu, seeded
from ..training.loaders import GraphSetLoader, Loader, SampledLoader, SingleGraphLoader
from ..training.loop import train_epochs
from . import network_settings
from .base import Learner, Prepared, Tick
from .inputs import edge_uses, edges_for, inputs_for, inputs_needs

_MANY_NODES = 5000  # with fewer, products are too small a part of a step for rounding to pay


class NetworkLearner(Learner):
    Settings = network_settings.NetworkSettings
    takes = staticmethod(network_settings.takes)
    resolve = staticmethod(network_settings.resolve)
    require_room = staticmethod(network_settings.require_room)

    def fit(self, data: Prepared, targets: Targets, random: Generator, tick: Tick) -> Array:
        settings = self.Settings(**self.description.settings)
        self.inputs = self._inputs(data).matrix.shape[1]
        with seeded(int(random.integers(2**63)), self.device), fast_cpu(), data.shelf:
            self._build()
            loader = self._loader(data)
            whole = isinstance(loader, SingleGraphLoader)
            with mixed_precision(self._may_round(data.dataset), same_shapes=whole):
                train_epochs(self.module, loader, targets, settings, random, tick)
            return loader.fitted_outputs(self.module)

    def scores(self, data: Prepared, items: Array | None) -> Array:
        if self.description.level == "graph" and self.description.settings["readout"] == "flatten":
            data.dataset.edges.require_size(self.description.graph_size)
        with fast_cpu(), data.shelf:
            return self._loader(data).outputs(self.module, items)

    def embeddings(self, data: Prepared) -> Array | None:
        row = ARCHITECTURES.get(self.architecture)
        if row is None or row.sees != "all":
            return None
        assert isinstance(self.module, Network)
        with fast_cpu():
            return self._loader(data).outputs(Embedder(self.module))

    def state(self) -> dict[str, torch.Tensor]:
        return {name: t.cpu().contiguous().clone() for name, t in self.module.state_dict().items()}

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        with seeded(0, self.device):
            self._build()
        self.module.load_state_dict(state)

    def _build(self) -> None:
        description, settings = self.description, self.description.settings
        from_data = {
            "inputs": self.inputs,
            "outputs": len(description.target.names),
            "embed_bias": description.encoding.width > 0 or description.encoding.featureless,
            "edge_inputs": description.edge_encoding.width if description.edge_encoding else 0,
            "pooled": description.level == "graph",
            "graph_size": description.graph_size,
        }
        blueprint = Blueprint.model_validate(settings | from_data)
        self.module = build_module(self.architecture, blueprint, **settings).to(self.device)

    def _may_round(self, dataset: Dataset) -> bool:
        """States made from all-ones inputs may differ only in digits that rounding would lose."""
        row = ARCHITECTURES.get(self.architecture)
        pays = self.device.type == "cpu" and dataset.edges.nodes >= _MANY_NODES and has_bfloat16()
        return pays and row is not None and row.sees != "ones"

    def _in_parts(self, dataset: Dataset) -> bool:
        """Whether it trains on samples, or was trained whole and now meets a large graph."""
        settings = self.description.settings
        if not dataset.labels_one_graph or self.architecture not in ARCHITECTURES:
            return False
        if settings.get("fan_out"):
            return True
        large = network_settings.too_large(settings, dataset.edges)
        return large and dataset.fingerprint != self.description.data

    def _inputs(self, data: Prepared) -> Inputs:
        lazy = self._in_parts(data.dataset)
        make = partial(inputs_for, self.architecture, data.dataset, self.description, lazy=lazy)
        return data.shared(
            f"inputs of {self.architecture}", partial(self._inputs_needs, data), make
        )

    def _inputs_needs(self, data: Prepared) -> Hashable:
        return inputs_needs(self.architecture, self.description), self._in_parts(data.dataset)

    def _loader(self, data: Prepared) -> Loader:
        dataset, size = data.dataset, self.description.settings["batch_size"]
        packed = dataset.mini_batched or dataset.level == "graph"
        kind: type[Loader] = GraphSetLoader if packed else SingleGraphLoader
        if self._in_parts(dataset):
            kind, size = SampledLoader, self.description.settings.get("fan_out", 0)

        def make() -> Loader:
            edges = edges_for(self.module, dataset, self.description)
            return kind(dataset, self._inputs(data), self.module, self.device, size, edges)

        def needs() -> Hashable:
            edges = tuple(edge_uses(self.module, self.description).values())
            served = kind.__name__, kind.needs(self.module, size), str(self.device)
            return self._inputs_needs(data), edges, served

        return data.shared(f"loader of {self.architecture}", needs, make)

"""The user's own torch module, written with DGL or PyG layers, as a learner."""

import copy
import importlib.util
import inspect
import warnings
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary, ref

import numpy as np
import torch
from torch import Tensor, nn

from ..data import Edges, InputError
from .blueprint import Blueprint
from .classes import NO_DGL, constructed, import_learner
from .graph import Graph, GraphModule
from .ops.sparse import SparseMatrix, to_tensor

_EDATA = {"edge_weight": "weight", "edge_attr": "feat"}
_TORCHS_ATTRIBUTES = frozenset(vars(nn.Module()))


def usable_device(architecture: str, device: torch.device) -> torch.device:
    """`device`, or the CPU for a learner written with DGL where DGL cannot use that device."""
    if (
        device.type == "cpu"
        or ":" not in architecture
        or not _takes_dgl(import_learner(architecture))
    ):
        return device
    import dgl

    try:
        dgl.graph(([0], [0])).to(device)
    except dgl.DGLError:
        warnings.warn(f"{architecture} runs on the CPU: this DGL has no CUDA.", stacklevel=3)
        return torch.device("cpu")
    return device


def _takes_data(learner: type[nn.Module]) -> bool:
    _, *parameters = inspect.signature(learner.forward).parameters.values()
    needed = [p for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    others = {"edge_index", "x", "feat", "features", "h"} & {each.name for each in parameters}
    return len(needed) == 1 and needed[0].kind is not needed[0].VAR_POSITIONAL and not others


def _takes_dgl(learner: type[nn.Module]) -> bool:
    if _takes_data(learner) or "edge_index" in inspect.signature(learner.forward).parameters:
        return False
    if importlib.util.find_spec("dgl") is None:
        raise InputError(f"The learner {learner.__name__} takes no edge_index, so {NO_DGL}")
    return True


class _Caches:
    """Empties what a module keeps from one call to the next, whenever its data changes.

    A layer with `cached=True` would otherwise go on using the first graph that it saw. Weights
    and counters are what a module has learned, so they stay.
    """

    def __init__(self, module: nn.Module) -> None:
        self._as_built = [
            (
                part,
                {name: _unshared(value) for name, value in vars(part).items()},
                [name for name, buffer in part._buffers.items() if buffer is None],
            )
            for part in module.modules()
        ]
        self._shown: list[ref[Any]] = []

    def keep_only_for(self, *data: Any) -> None:
        if [id(each()) for each in self._shown] == list(map(id, data)):
            return
        self._shown = list(map(ref, data))
        for part, built, empty_buffers in self._as_built:
            part._buffers.update(dict.fromkeys(empty_buffers))
            for name in vars(part).keys() - _TORCHS_ATTRIBUTES:
                if name not in built:
                    del vars(part)[name]
                elif type(built[name]) not in (int, float):
                    vars(part)[name] = _unshared(built[name])


def _unshared(value: Any) -> Any:
    return copy.copy(value) if type(value) in (dict, list, set) else value


class UsersModule(GraphModule):
    """Calls PyG's `forward(x, edge_index)` or `forward(data)`, or DGL's `forward(graph, x)`."""

    def __init__(
        self, learner: type[nn.Module], blueprint: Blueprint, settings: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.module = constructed(learner, blueprint, settings)
        self.blueprint = blueprint
        self._takes = inspect.signature(learner.forward).parameters
        self._dgl, self._caches = _takes_dgl(learner), _Caches(self.module)
        self._data = _takes_data(learner)
        self.takes_edge_features = self._dgl or self._data or "edge_attr" in self._takes

    def forward(self, graph: Graph) -> Tensor:
        x = graph.inputs
        self._caches.keep_only_for(graph.edges, x)
        x = x.dense if isinstance(x, SparseMatrix) else x
        shown = graph.ways[0] if self.blueprint.edge_direction else graph
        edges, values = shown.edges, _edge_values(shown)
        extra = {name: values[name] for name in _EDATA if name in self._takes}
        out: Tensor
        if self._data:
            out = self.module(_pyg_batch(x, edges, graph.device, values))
        elif not self._dgl:
            if "batch" in self._takes:
                extra["batch"] = to_tensor(edges.graph_of_node, graph.device)
            out = self.module(x, edge_index=_edge_index(edges, graph.device), **extra)
        else:
            if shown not in _DGL_GRAPHS:
                _DGL_GRAPHS[shown] = _dgl_graph(edges, graph.device)
            own = _DGL_GRAPHS[shown].local_var()
            own.edata.update({_EDATA[name]: v for name, v in values.items() if v is not None})
            out = self.module(own, x, **extra)

        pooled = self.blueprint.pooled and len(out) == edges.graphs
        if out.shape[1:] != (self.blueprint.outputs,) or not (pooled or len(out) == edges.nodes):
            raise InputError(
                f"The learner returned shape {tuple(out.shape)}. It must return "
                f"{self.blueprint.outputs} columns, and one row for each node or graph."
            )
        return out if pooled else graph.collect(out, self.blueprint)


# A single graph is shown again every epoch, and converting it each time would dominate.
_DGL_GRAPHS: WeakKeyDictionary[Graph, Any] = WeakKeyDictionary()


def _edge_values(graph: Graph) -> dict[str, Tensor | None]:
    """Under PyG's names. Weights are in the data's own units."""
    tables = {"edge_weight": graph.carried.weights, "edge_attr": graph.carried.features}
    return {
        name: None if table is None else to_tensor(graph.by_entry(table), graph.device)
        for name, table in tables.items()
    }


def _edge_index(edges: Edges, device: torch.device) -> Tensor:
    return to_tensor(np.stack([edges.neighbours, edges.rows], dtype=np.int64), device)


def _pyg_batch(x: Tensor, edges: Edges, device: torch.device, values: Mapping[str, Any]) -> Any:
    from torch_geometric.data import Batch

    batch, ptr = (to_tensor(each, device) for each in (edges.graph_of_node, edges.graph_offsets))
    return Batch(x=x, edge_index=_edge_index(edges, device), batch=batch, ptr=ptr, **values)


def _dgl_graph(edges: Edges, device: torch.device) -> Any:
    import dgl

    host = torch.device("cpu")
    graph = dgl.graph(tuple(_edge_index(edges, host)), num_nodes=edges.nodes)
    graph.set_batch_num_nodes(torch.tensor(edges.sizes))
    graph.set_batch_num_edges(torch.tensor(np.diff(edges.offsets[edges.graph_offsets])).long())
    return graph.to(device)

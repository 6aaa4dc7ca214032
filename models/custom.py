"""The user's own torch module, written with DGL or PyG layers, as a learner."""

import copy
import importlib.util
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, ref

import torch
from torch import Tensor, nn

from ..data import InputError
from .blueprint import Blueprint
from .classes import NO_DGL, constructed, import_learner, parameters_of
from .graph import Graph, GraphModule
from .links import Links
from .ops.sparse import SparseMatrix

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
    _, *parameters = parameters_of(learner.forward).values()
    needed = [p for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    others = {"edge_index", "x", "feat", "features", "h"} & {each.name for each in parameters}
    return len(needed) == 1 and needed[0].kind is not needed[0].VAR_POSITIONAL and not others


def _takes_dgl(learner: type[nn.Module]) -> bool:
    if _takes_data(learner) or "edge_index" in parameters_of(learner.forward):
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
        self._takes = parameters_of(learner.forward)
        self._dgl, self._caches = _takes_dgl(learner), _Caches(self.module)
        self._data = _takes_data(learner)
        self.takes_edge_features = self._dgl or self._data or "edge_attr" in self._takes

    def forward(self, graph: Graph) -> Tensor:
        x, links = graph.inputs, graph.links[0]
        assert isinstance(links, Links)
        self._caches.keep_only_for(links, x)
        x = x.dense if isinstance(x, SparseMatrix) else x
        if links not in _EDGE_LISTS:
            _EDGE_LISTS[links] = _EdgeList(links, graph)
        edges = _EDGE_LISTS[links]
        values, members = edges.values, edges.members
        extra = {name: values[name] for name in _EDATA if name in self._takes}
        out: Tensor
        if self._data:
            from torch_geometric.data import Batch

            graphs = {"batch": members.rows.long(), "ptr": members.offsets.long()}
            out = self.module(Batch(x=x, edge_index=edges.ends, **graphs, **values))
        elif not self._dgl:
            if "batch" in self._takes:
                extra["batch"] = members.rows.long()
            out = self.module(x, edge_index=edges.ends, **extra)
        else:
            own = edges.for_dgl.local_var()
            own.edata.update({_EDATA[name]: v for name, v in values.items() if v is not None})
            out = self.module(own, x, **extra)

        pooled = self.blueprint.pooled and len(out) == members.height
        if out.shape[1:] != (self.blueprint.outputs,) or not (pooled or len(out) == graph.nodes):
            raise InputError(
                f"The learner returned shape {tuple(out.shape)}. It must return "
                f"{self.blueprint.outputs} columns, and one row for each node or graph."
            )
        return out if pooled else graph.collect(out, self.blueprint)


class _EdgeList:
    """The edges that are not cut, with their values under PyG's names and in the data's units."""

    def __init__(self, links: Links, graph: Graph) -> None:
        self.pattern, self.members = links.pattern, graph.members
        weights = None if links.weights is None else links.weights * graph.weight_unit
        self.values = {"edge_weight": weights, "edge_attr": links.features}
        if links.shares is not None:
            self.pattern, kept = links.pattern.only(links.shares)
            self.values = {name: v if v is None else v[kept] for name, v in self.values.items()}

    @property
    def ends(self) -> Tensor:
        return torch.stack([self.pattern.columns, self.pattern.rows]).long()

    @cached_property
    def for_dgl(self) -> Any:
        import dgl

        graph = dgl.graph(tuple(self.ends), num_nodes=self.pattern.height)
        graph.set_batch_num_nodes(self.members.counts.long())
        graph.set_batch_num_edges(self.pattern.offsets[self.members.offsets].diff().long())
        return graph


# A single graph is shown again every epoch, and converting it each time would dominate.
_EDGE_LISTS: WeakKeyDictionary[Links, _EdgeList] = WeakKeyDictionary()

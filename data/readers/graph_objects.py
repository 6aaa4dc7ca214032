"""The arrays in DGL's and PyG's graphs, taken out without importing either library."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Matrix
from ..errors import InputError

_BOOKKEEPING = {"edge_index", "num_nodes", "batch", "ptr", "_ID", "n_id", "e_id"}


@dataclass(frozen=True, eq=False)
class Graphs:
    sizes: list[int]
    ends: list[Array]  # for each graph, of shape (2, edges)
    each: list[Mapping[str, Any]]  # each graph's own fields, and its nodes'
    edge_fields: list[Mapping[str, Any]]  # empty where edges carry nothing
    labels: Array | None  # a row a graph, where they are given beside it as DGL's datasets do

    @classmethod
    def of(cls, source: Any) -> "Graphs":
        pairs = [pair for item in _items(source) for pair in _unbatched(item)]
        sizes, ends, fields, edge_fields = zip(*(_parts(graph) for graph, _ in pairs), strict=True)
        labels = None
        if pairs[0][1] is not None:
            labels = np.stack([as_array(label).ravel() for _, label in pairs])
        carried = list(edge_fields) if any(edge_fields) else []
        return cls(list(sizes), list(ends), list(fields), carried, labels)

    @property
    def fields(self) -> list[str]:
        return list(self.each[0])

    @property
    def edge_keys(self) -> list[str]:
        return list(dict.fromkeys(key for graph in self.edge_fields for key in graph))

    @property
    def node_fields(self) -> list[str]:
        """Those that have a row for each node."""
        shapes = {key: getattr(value, "shape", ()) for key, value in self.each[0].items()}
        return [key for key, shape in shapes.items() if tuple(shape[:1]) == (self.sizes[0],)]

    def joined(self, keys: Iterable[str], *, of_edges: bool = False) -> Matrix | None:
        """The first of these fields that the graphs have, one graph's rows after another's."""
        graphs = self.edge_fields if of_edges else self.each
        key = next((key for key in keys if any(key in graph for graph in graphs)), None)
        if key is None:
            return None
        if lacking := [index for index, graph in enumerate(graphs) if key not in graph]:
            raise InputError(f"graph {lacking[0]} lacks the '{key}' that others have.")
        parts = [as_array(graph[key]) for graph in graphs]
        if sp.issparse(parts[0]):
            return sp.vstack(parts, format="csr")
        filled = [np.atleast_1d(part) for part in parts if part.size] or parts[:1]
        if len(shapes := {part.shape[1:] for part in filled}) > 1:
            raise InputError(
                f"the rows of '{key}' differ in shape between graphs: {sorted(shapes)}."
            )
        return np.concatenate(filled)


def as_array(tensor: Any) -> Matrix:
    if not hasattr(tensor, "detach"):
        return sp.csr_array(tensor) if sp.issparse(tensor) else np.asarray(tensor)
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()  # NumPy has no bfloat16, and SciPy no float16
    if "sparse" not in str(tensor.layout):
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sp.csr_array((entries.values().numpy(), entries.indices().numpy()), tensor.shape)


def _is_dgl(thing: Any) -> bool:
    return hasattr(type(thing), "ndata")


def _is_graph(thing: Any) -> bool:
    return _is_dgl(thing) or (
        hasattr(type(thing), "to_dict") and hasattr(type(thing), "edge_stores")
    )


def _is_labelled_graph(thing: Any) -> bool:
    return (
        isinstance(thing, tuple)
        and len(thing) == 2
        and _is_graph(thing[0])
        and not _is_graph(thing[1])
    )


def _items(source: Any) -> list[Any]:
    if _is_graph(source) or _is_labelled_graph(source):
        return [source]
    indexed = hasattr(source, "__getitem__") and hasattr(source, "__len__")
    if not indexed or isinstance(source, Mapping) or len(source) == 0:
        raise InputError(f"a {type(source).__name__} is not a name, a path or a graph.")
    return [source[index] for index in range(len(source))]


def _unbatched(item: Any) -> Iterator[tuple[Any, Any]]:
    """Each graph of a batch, or the one graph, with the label that is beside it."""
    graph, label = item if _is_labelled_graph(item) else (item, None)
    if not _is_graph(graph):
        raise InputError(f"a {type(graph).__name__} is not a DGL or PyG graph.")
    if hasattr(type(graph), "node_types") or not getattr(graph, "is_homogeneous", True):
        raise InputError("graphs with several node or edge types are not supported.")
    if _is_dgl(graph) and graph.batch_size > 1:
        import dgl

        graphs = dgl.unbatch(graph)
    elif hasattr(type(graph), "to_data_list"):
        graphs = graph.to_data_list()
    elif not _is_dgl(graph) and graph.batch is not None and graph.batch.max() > 0:
        raise InputError("this Data has a batch vector. Give a Batch, or a list of its graphs.")
    else:
        return iter([(graph, label)])
    return zip(graphs, [None] * len(graphs) if label is None else label, strict=True)


def _parts(graph: Any) -> tuple[int, Array, dict[str, Any], dict[str, Any]]:
    if _is_dgl(graph):
        nodes, ends = graph.num_nodes(), np.stack([as_array(each) for each in graph.edges()])
        fields, of_edges = dict(graph.ndata), dict(graph.edata)
    else:
        fields = graph.to_dict()
        if "edge_index" not in fields:
            raise InputError("the PyG data has no edge_index.")
        ends = as_array(fields["edge_index"])
        if ends.size and (ends.ndim != 2 or len(ends) != 2):
            raise InputError(
                f"edge_index must have the shape [2, edges], and has {list(ends.shape)}. "
                "Transpose it if it has a row for each edge."
            )
        # Without features PyG counts the nodes from the edges, and so misses the last isolated.
        counted = graph.x is None and "num_nodes" not in fields
        lengths = [
            len(fields[key]) for key in ("y", "feat", "features") if np.ndim(fields.get(key))
        ]
        nodes = (
            max([int(ends.max(initial=0)) + 1, *lengths])
            if counted and ends.size
            else graph.num_nodes
        )
        ends = ends.reshape(2, -1)
        of_edges = {key: fields.pop(key) for key in list(fields) if key.startswith("edge_")}
    kept = [{k: v for k, v in each.items() if k not in _BOOKKEEPING} for each in (fields, of_edges)]
    return nodes, ends, kept[0], kept[1]

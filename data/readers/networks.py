"""NetworkX graphs, and GraphML and GML files. Their attributes are read as a table's columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from .. import tables
from ..dataset import Dataset
from ..errors import InputError
from ..limits import require_memory
from ..options import DataOptions
from ..tables.formats import suffix_of

_SUFFIXES = (".graphml", ".gml")


def matches(path: Path) -> bool:
    return len(_files(path)) == 1


def read(path: Path, options: DataOptions) -> Dataset:
    import networkx as nx

    (file,) = _files(path)
    require_memory(50 * file.stat().st_size, f"{file.name}: reading it")
    try:
        if suffix_of(file) == ".graphml":
            return read_graphs(nx.read_graphml(file), options)
        graph = nx.read_gml(file, label=None)
    except (nx.NetworkXError, ParseError) as error:
        raise InputError(f"{file.name} cannot be read: {error}.") from None
    names = nx.get_node_attributes(graph, "label")
    if len(set(names.values())) == len(graph):  # in GML, a label is a node's name
        for _, attributes in graph.nodes(data=True):
            del attributes["label"]
        graph = nx.relabel_nodes(graph, names)
    return read_graphs(graph, options)


def are_graphs(data: Any) -> bool:
    graphs = data if isinstance(data, list | tuple) and data else [data]
    return all(hasattr(type(graph), "nbunch_iter") for graph in graphs)


def read_graphs(data: Any, options: DataOptions) -> Dataset:
    """One graph, or a list of them whose own attributes may hold their labels."""
    graphs: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    rows: dict[str, list[dict[str, Any]]] = {"nodes": [], "edges": []}
    for number, graph in enumerate(graphs):
        within = {"graph": number} if graph is not data else {}
        rows["nodes"] += [_flat(own) | within | {"id": str(n)} for n, own in graph.nodes(data=True)]
        rows["edges"] += [
            _flat(own) | within | {"source": str(source), "target": str(target)}
            for source, target, own in graph.edges(data=True)
        ]
    if graphs[0] is not data and _labels_are_of_graphs(graphs[0], options):
        rows["graphs"] = [_flat(each.graph) | {"graph": n} for n, each in enumerate(graphs)]
    import pandas as pd

    frames = {role: pd.DataFrame(records) for role, records in rows.items()}
    if frames["edges"].empty:
        frames["edges"] = pd.DataFrame(columns=["source", "target"])
    directed = graphs[0].is_directed() if options.directed is None else options.directed
    return tables.read_frames(frames, options.model_copy(update={"id": "id", "directed": directed}))


def _labels_are_of_graphs(graph: Any, options: DataOptions) -> bool:
    if options.predicting:
        return options.level == "graph"
    return any(name in graph.graph for name in options.label or ("label", "y", "class", "target"))


def _flat(attributes: dict[Any, Any]) -> dict[str, Any]:
    """The attributes, with a column for each element of a vector."""
    flat: dict[str, Any] = {}
    for name, value in attributes.items():
        if isinstance(value, list | tuple | np.ndarray):
            flat |= {f"{name}_{index:04}": each for index, each in enumerate(value)}
        elif not isinstance(value, dict):  # such as GML's graphics
            flat[str(name)] = value
    return flat


def _files(path: Path) -> list[Path]:
    return [file for file in (path, *path.glob("*")) if suffix_of(file) in _SUFFIXES]

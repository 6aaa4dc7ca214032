"""Joins a node table, an edge table and perhaps a graph table into a dataset."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..dataset import Dataset
from ..edges import clean_edges
from ..errors import InputError, listing
from ..features import Features
from ..labels import Labels
from ..options import DataOptions
from . import columns
from .table import END_NAMES, GRAPH_NAMES, ID_NAMES, Column, Table, as_codes, plain, positions

_WEIGHT_NAMES = ("weight", "weights", "w", "value", "count")
_SAMPLED_EDGES = 200


def graph_dataset(
    nodes: Table, edges: Table, graphs: Table | None, options: DataOptions
) -> Dataset:
    """Labels come from the graph table if there is one, and else from the node table."""
    if nodes.rows == 0:
        raise InputError(f"{nodes.name} has no rows.")
    ends = _end_columns(edges, options)
    node_id = nodes.chosen(options.id, ID_NAMES, options) or _id_column(nodes, edges, ends)
    member = nodes.find(GRAPH_NAMES)
    graph_id = graphs.find([*GRAPH_NAMES, "id", *graphs.columns]) if graphs else None
    graph_of_row = _membership(nodes, member, graphs, graph_id)
    node_rows = np.argsort(graph_of_row, kind="stable")  # nodes are stored graph by graph

    sources, targets = _end_rows(nodes, node_id, member, edges, ends)
    edges.refuse_any(graph_of_row[sources] != graph_of_row[targets], ends[1], "is in another graph")
    node_of_row = np.argsort(node_rows).astype(np.int32)
    cleaned, notes = clean_edges(
        node_of_row[sources], node_of_row[targets], np.bincount(graph_of_row)
    )
    if unused := [n for n in _own_columns(edges) if n not in (*ends, *GRAPH_NAMES)]:
        notes.append(f"edge columns dropped, so every edge counts the same: {listing(unused)}")

    items, item_id = (graphs, graph_id) if graphs and graph_id else (nodes, node_id)
    item_rows = np.arange(graphs.rows) if graphs else node_rows
    split = None if options.predicting else columns.split_column(items, options)
    taken = [item_id, member, split]
    label = [] if options.predicting else columns.label_columns(items, taken, options)

    gathered = columns.FeatureColumns()
    gathered.gather(nodes, node_rows, [node_id, member] if graphs else [*taken, *label], options)
    if graphs:
        gathered.gather(graphs, graph_of_row[node_rows], [*taken, *label], options)
    _check_named_columns([nodes, *filter(None, [graphs])], edges, options)
    numeric = np.stack(list(gathered.numeric.values()), axis=1) if gathered.numeric else None

    labels = Labels.unknown(items.rows)
    if label:
        labels, label_notes = columns.read_labels(items, label, options)
        notes += label_notes
    resolved = {
        "id": node_id,
        "source": ends[0],
        "target": ends[1],
        "label": tuple(label),
        "numeric": tuple(gathered.numeric),
        "categorical": tuple(column.name for column in gathered.categorical),
    }
    return Dataset(
        cleaned,
        Features.of(nodes.rows, numeric, list(gathered.numeric), gathered.categorical),
        replace(labels, values=labels.values[item_rows]),
        "graph" if graphs else "node",
        splits=(columns.read_split(items, split, item_rows),) if split else (),
        ids=np.asarray(items.text(item_id), object)[item_rows],
        notes=(*notes, *gathered.notes),
        options=columns.settled(options, resolved),
    )


def _own_columns(table: Table) -> list[str]:
    return [name for name in table.columns if not columns.ROW_NUMBER_NAME.fullmatch(name)]


def _check_named_columns(tables: list[Table], edges: Table, options: DataOptions) -> None:
    named = map(plain, (*options.numeric, *options.categorical))
    missing = [name for name in named if not any(name in table.columns for table in tables)]
    if missing and options.predicting:
        raise InputError(f"{tables[0].name} lacks the model's columns: {listing(missing)}.")
    ignored = [name for name in options.ignore if not any(t.find([name]) for t in (*tables, edges))]
    for name in missing + ([] if options.predicting else ignored):
        tables[0].require(name)


def _end_columns(edges: Table, options: DataOptions) -> tuple[str, str]:
    if not options.predicting and (options.source or options.target):
        if not (options.source and options.target):
            raise InputError("give --source and --target together.")
        return edges.require(options.source), edges.require(options.target)
    for source, target in [(options.source or "", options.target or ""), *END_NAMES]:
        if source in edges.columns and target in edges.columns:
            return source, target
    rest = [name for name in _own_columns(edges) if name not in (*GRAPH_NAMES, *_WEIGHT_NAMES)]
    if len(rest) != 2:
        raise InputError(
            f"{edges.name}: say with --source and --target which columns hold an edge's ends. "
            f"It has {listing(edges.columns)}."
        )
    return rest[0], rest[1]


def _id_column(nodes: Table, edges: Table, ends: tuple[str, str]) -> str:
    """The column whose values the edges use, where no name gives it away."""
    sample = edges.text(ends[0])[:: max(edges.rows // _SAMPLED_EDGES, 1)]
    texts = {name: nodes.text(name) for name in list(nodes.columns)[:10]}
    fitting = [
        name
        for name, text in texts.items()
        if (positions(sample, text) >= 0).all() and pc.count_distinct(text).as_py() == len(text)
    ]
    if any(not texts[name].equals(texts[fitting[0]]) for name in fitting):
        raise InputError(f"{nodes.name}: say with --id which of {listing(fitting)} holds the ids.")
    return (fitting[-1:] or _own_columns(nodes) or list(texts))[0]


def _membership(
    nodes: Table, member: str | None, graphs: Table | None, graph_id: str | None
) -> Array:
    """The graph of each row of the node table."""
    if not graphs or not graph_id:
        return as_codes(nodes.filled_text(member))[0] if member else np.zeros(nodes.rows, np.int32)
    if not member:
        raise InputError(f"{nodes.name} needs a column 'graph' that points into {graphs.name}.")
    ids = graphs.filled_text(graph_id)
    _refuse_repeats(graphs, graph_id, ids)
    graph_of_row = positions(nodes.filled_text(member), ids)
    nodes.refuse_any(graph_of_row < 0, member, f"is not in {graphs.name}")
    sizes = np.bincount(graph_of_row, minlength=graphs.rows)
    graphs.refuse_any(sizes == 0, graph_id, f"has no node in {nodes.name}")
    return graph_of_row


def _refuse_repeats(table: Table, name: str, keys: Column) -> None:
    first = positions(keys, keys)
    if (repeated := first != np.arange(table.rows)).any():
        earlier = table.place(int(first[repeated.argmax()]))
        table.refuse_any(repeated, name, f"is repeated from {earlier}")


def _end_rows(
    nodes: Table, node_id: str, member: str | None, edges: Table, ends: tuple[str, str]
) -> tuple[Array, Array]:
    """Each edge's two rows in the node table. If edges name their graph, ids may recur in each."""
    edge_graph = edges.find(GRAPH_NAMES) if member else None

    def keys(table: Table, name: str, graph: str | None) -> Column:
        text = table.filled_text(name)
        if not (edge_graph and graph):
            return text
        return pc.binary_join_element_wise(table.filled_text(graph), text, "\x1f")

    ids = keys(nodes, node_id, member)
    _refuse_repeats(nodes, node_id, ids)
    titles = pa.array([title.strip() for title in edges.header[:2]])
    if ends not in END_NAMES and (positions(titles, ids) >= 0).all():
        edges.fail(-1, "this is an edge, not a header. Put the line source,target above it.")
    rows = [positions(keys(edges, end, edge_graph), ids) for end in ends]
    unknown = (rows[0] < 0) | (rows[1] < 0)
    if unknown.any():
        end = ends[0] if rows[0][unknown.argmax()] < 0 else ends[1]
        edges.refuse_any(unknown, end, f"is not in the {node_id} column of {nodes.name}")
    return rows[0], rows[1]

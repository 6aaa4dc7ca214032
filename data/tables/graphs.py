"""Joins a node table, an edge table and perhaps a graph table into a dataset."""

import numpy as np
import pyarrow.compute as pc

from ..arrays import Array
from ..dataset import Dataset
from ..direction import names_roles
from ..edges import Carried, clean_edges
from ..errors import InputError
from ..options import DataOptions
from ..readers.common import carried
from .ends import Ends, reject_repeats
from .features import FeatureColumns, described, require_named_columns
from .items import SplitColumns, with_rows
from .joining import Join, find_join
from .labels import label_columns, read_labels
from .table import (
    GRAPH_NAMES,
    WEIGHT_NAMES,
    Cells,
    Table,
    as_codes,
    as_mask,
    positions,
    respelled_positions,
)
from .totals import without_totals


def graph_dataset(
    nodes: Table, edges: Table, graphs: Table | None, options: DataOptions
) -> Dataset:
    """Labels come from the graph table if there is one, and else from the node table."""
    if nodes.rows == 0:
        raise InputError(f"{nodes.name} has no rows.")
    require_named_columns([nodes, *filter(None, [graphs]), edges], options)
    join, member = find_join(nodes, edges, options), nodes.find(GRAPH_NAMES)
    graph_id = graphs.find([*GRAPH_NAMES, "id", *graphs.columns]) if graphs else None
    for table in filter(None, [nodes, graphs] * options.predicting):
        table.keep_unreadable_rows()
    nodes, edges = _without_totals(nodes, edges, join, options)
    if graphs and graph_id and member:
        members = nodes.text(member)
        graphs = without_totals(graphs, graph_id, lambda ids: positions(ids, members) >= 0, options)

    ends = Ends.of(nodes, edges, join, member)
    graph_of_node, graph_rows = _membership(nodes, member, graphs, graph_id)
    graph_of_node = ends.with_outsiders(graph_of_node, edges, join)
    order = np.argsort(graph_of_node, kind="stable")  # nodes are stored graph by graph
    node_rows = np.where(order < nodes.rows, order, -1)
    number = np.argsort(order).astype(np.int32)

    items, item_id = (graphs, graph_id) if graphs and graph_id else (nodes, join.id)
    item_rows = graph_rows if graphs else node_rows
    splitting = SplitColumns.of(items, options)
    taken = [item_id, member, *splitting.taken]
    label = label_columns(items, taken, options)
    labels, label_notes = read_labels(items, label, options)

    gathered = FeatureColumns(options)
    gathered.gather(nodes, node_rows, [join.id, member] if graphs else [*taken, *label])
    if graphs:
        gathered.gather(graphs, graph_rows[graph_of_node[order]], [*taken, *label])
        _pass_reasons_on(nodes, graphs, graph_rows[graph_of_node[: nodes.rows]])
    features = gathered.features(len(order), [nodes])
    # A list of labels alone is expected to leave out the nodes that are to be predicted.
    only_labels = not (
        graphs or features.count or set(nodes.own_columns) - {*taken, *label, *options.label}
    )
    ends.check_share_outside(nodes, edges, join, only_labels=only_labels)

    of_edges = FeatureColumns(options.model_copy(update={"label": tuple(label)}), of_edges=True)
    values = _carried(edges, join, of_edges)
    sizes = np.bincount(graph_of_node)
    cleaned, notes = clean_edges(number[ends.sources], number[ends.targets], sizes, values)
    doubts = [*ends.notes, *gathered.notes, *of_edges.notes]

    ids = np.asarray(pc.fill_null(items.text(item_id), ""), object)
    found = {"id": join.id, "source": join.source, "target": join.target, "label": tuple(label)}
    tables = filter(None, [nodes, edges, graphs])
    dataset = Dataset(
        cleaned,
        features,
        labels.take(item_rows),
        "graph" if graphs else "node",
        ids=ids[item_rows] if graphs else np.append(ids, ends.outsider_ids)[order],
        notes=(*(note for table in tables for note in table.notes), *notes, *label_notes, *doubts),
        options=options.model_copy(
            update=found
            | described(gathered.found + of_edges.found, items, [*taken, *label], options)
        ),
    )
    dataset = splitting.applied(dataset, items, item_rows)
    return with_rows(dataset, items, items.text(item_id), item_rows, doubts, outsiders=only_labels)


def _carried(edges: Table, join: Join, columns: FeatureColumns) -> Carried | None:
    if columns.options.rules == 1:
        return None
    columns.gather(edges, None, [join.source, join.target, *GRAPH_NAMES])
    features = columns.features(edges.rows, [edges])
    weight = next((name for name in WEIGHT_NAMES if name in features.names), None)
    directed = names_roles(join.source, join.target) or None
    return carried(columns.options, features, weight, directed=directed)


def _without_totals(
    nodes: Table, edges: Table, join: Join, options: DataOptions
) -> tuple[Table, Table]:
    def is_an_end(ids: Cells) -> Array:
        # A total row of the edges may say Total too, but has no other end.
        whole = edges.text(join.target).is_valid()
        used = (
            pc.and_(pc.is_in(edges.text(end), ids), whole) for end in (join.source, join.target)
        )
        rows = np.flatnonzero(as_mask(pc.or_(*used)))
        found = [positions(ids, edges.text(end).take(rows)) for end in (join.source, join.target)]
        return np.asarray(np.maximum(*found) >= 0)

    def is_a_node(ids: Cells) -> Array:
        return respelled_positions(ids, kept.text(join.id)) >= 0

    kept = without_totals(nodes, join.id, is_an_end, options)
    return kept, without_totals(edges, join.source, is_a_node, options, only_foot=True)


def _membership(
    nodes: Table, member: str | None, graphs: Table | None, graph_id: str | None
) -> tuple[Array, Array]:
    """The graph of each row of the node table, and each graph's row in the graph table."""
    if not graphs or not graph_id:
        codes = as_codes(nodes.filled_text(member))[0] if member else np.zeros(nodes.rows, np.int32)
        return codes, np.arange(codes.max() + 1)
    if not member:
        raise InputError(f"{nodes.name} needs a column 'graph' that points into {graphs.name}.")
    ids = graphs.text(graph_id)
    graphs.reject_any(ids.is_null(), graph_id, "is empty")
    reject_repeats(graphs, graph_id, ids)
    rows = respelled_positions(nodes.filled_text(member), ids)
    nodes.refuse_any(rows < 0, member, f"is not in {graphs.name}")
    graphs.reject_any(
        np.bincount(rows, minlength=graphs.rows) == 0, graph_id, f"has no node in {nodes.name}"
    )
    graph_rows, graph_of_row = np.unique(rows, return_inverse=True)
    return graph_of_row, graph_rows


def _pass_reasons_on(nodes: Table, graphs: Table, graph_row_of_node: Array) -> None:
    """A graph with a node that cannot be read cannot be predicted."""
    if nodes.reasons is not None and graphs.reasons is not None:
        for row in np.flatnonzero(nodes.reasons.astype(bool))[::-1]:
            graphs.reasons[graph_row_of_node[row]] = f"in {nodes.name}, {nodes.reasons[row]}"

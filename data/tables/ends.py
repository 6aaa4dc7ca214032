"""Which rows of the node table an edge table's two ends name."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..errors import listing
from .joining import Join
from .table import END_NAMES, GRAPH_NAMES, Cells, Table, positions, respelled_positions

_WITHIN_GRAPH = "\x1f"


@dataclass
class Ends:
    """Each edge's two rows in the node table. Ends that it lacks count on from its last row."""

    sources: Array
    targets: Array
    outsiders: Cells
    rows: int
    edge_graphs: Array | None  # a row of the node table in each edge's graph, if edges name theirs
    notes: list[str]

    @classmethod
    def of(cls, nodes: Table, edges: Table, join: Join, member: str | None) -> "Ends":
        """If edges name their graph, ids may recur in each."""
        edge_graph = edges.find(GRAPH_NAMES) if member else None
        nodes.reject_any(nodes.text(join.id).is_null(), join.id, "is empty")
        ids, names = nodes.text(join.id), (join.source, join.target)
        keys, edge_graphs = [edges.filled_text(name) for name in names], None
        if member and edge_graph:
            graphs = nodes.filled_text(member)
            edge_graphs = respelled_positions(edges.filled_text(edge_graph), graphs)
            edges.refuse_any(edge_graphs < 0, edge_graph, f"is not in {nodes.name}")
            ids = _within(graphs, ids)
            keys = [_within(graphs.take(edge_graphs), each) for each in keys]
        reject_repeats(nodes, join.id, ids)
        titles = pa.array([title.strip() for title in edges.header[:2]])
        if names not in END_NAMES and (positions(titles, ids) >= 0).all():
            edges.fail(-1, "this is an edge, not a header. Put the line source,target above it.")

        both = pa.chunked_array(
            [c for each in keys for c in getattr(each, "chunks", [each])], pa.string()
        )
        rows, notes = positions(both, ids), []
        if (absent := rows < 0).any():
            rows[absent] = respelled_positions(both.filter(absent), ids)
            if respelled := (absent & (rows >= 0)).sum():
                notes.append(f"edge ends matched to ids that are spelled otherwise: {respelled:,}")
        missing = both.filter(rows < 0)
        outsiders = pc.unique(missing).sort()
        rows[rows < 0] = nodes.rows + positions(missing, outsiders)
        ends = cls(
            rows[: edges.rows], rows[edges.rows :], outsiders, nodes.rows, edge_graphs, notes
        )
        if len(outsiders):
            notes.append(
                f"edge ends that are not in {nodes.name}, added as nodes without features or "
                f"labels: {len(outsiders):,} ({listing(ends.outsider_ids[:3])})"
            )
        return ends

    @property
    def outsider_ids(self) -> Array:
        bare = pc.replace_substring_regex(self.outsiders, f"^.*{_WITHIN_GRAPH}", "")
        return np.asarray(bare, object)

    def with_outsiders(self, graph_of_row: Array, edges: Table, join: Join) -> Array:
        """Every node's graph. One that the table lacks is in that of its edge, or its neighbour."""
        graphs = np.pad(graph_of_row, (0, len(self.outsiders)))
        if graph_of_row.max() == 0:
            return graphs
        inside = (
            np.minimum(self.sources, self.targets) if self.edge_graphs is None else self.edge_graphs
        )
        edges.refuse_any(inside >= self.rows, join.source, "and its other end are in no graph")
        for end in (self.sources, self.targets):
            outside = end >= self.rows
            added, anchors = end[outside], inside[outside]
            graphs[added] = graphs[anchors]
        edges.refuse_any(
            graphs[self.sources] != graphs[self.targets], join.target, "is in another graph"
        )
        return graphs

    def check_share_outside(
        self, nodes: Table, edges: Table, join: Join, *, only_labels: bool
    ) -> None:
        outside = self.sources >= self.rows, self.targets >= self.rows
        share = (outside[0].sum() + outside[1].sum()) / max(2 * edges.rows, 1)
        used = np.bincount(np.append(self.sources, self.targets), minlength=self.rows)[: self.rows]
        if share > 0.5 and not (only_labels and np.count_nonzero(used) > self.rows / 2):
            end = 0 if outside[0].sum() >= outside[1].sum() else 1
            edges.refuse_any(
                outside[end],
                (join.source, join.target)[end],
                f"is not in the {join.id} column of {nodes.name}, nor are {share:.0%} of the "
                "edges' ends. Say with --id, --source and --target which columns match",
            )


def _within(graphs: Cells, ids: Cells) -> Cells:
    bare = pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1")
    return pc.binary_join_element_wise(graphs, bare, _WITHIN_GRAPH)


def reject_repeats(table: Table, name: str, keys: Cells) -> None:
    first = positions(keys, keys)
    if (repeated := (first != np.arange(table.rows)) & (first >= 0)).any():
        earlier = table.place(int(first[repeated.argmax()]))
        table.reject_any(
            repeated, name, f"is repeated{f' from {earlier}' * (table.reasons is None)}"
        )

"""Turns what edges carry into a network's inputs, with statistics of the training edges only."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel

from .arrays import Array, Matrix
from .dataset import Dataset
from .edge_statistics import edge_statistics, edge_sums
from .edge_values import EdgeValues
from .edges import Edges
from .encoding import Encoding, join_columns
from .errors import InputError
from .features import Categories, Features, dense


@dataclass(frozen=True, eq=False)
class EdgeInputs:
    """What a network is told about edges, as tables with a row for each of `Edges.ids`."""

    listed: Array | None = None  # whether an edge runs that way, where direction is used
    weights: Array | None = None  # summed over repeats
    features: Array | None = None  # averaged over repeats
    unit: float = 1.0  # the weight of a loop, and of an average pair in training


class EdgeEncoding(BaseModel):
    """What was learned about the training edges. It is saved with a model."""

    directed: bool
    repeated: bool
    weight: str | None
    usual_weight: float  # of a listed edge, which stands in for a missing one
    unit: float
    columns: Encoding
    statistics: Encoding | None

    @classmethod
    def fit(cls, dataset: Dataset, *, statistics: bool) -> "EdgeEncoding | None":
        """None where the edges carry nothing and no statistics are asked for."""
        if not (dataset.edges.values or statistics):
            return None
        return cls.of(dataset.edges, dataset.training_nodes, statistics=statistics)

    @classmethod
    def of(cls, edges: Edges, nodes: Array, *, statistics: bool) -> "EdgeEncoding":
        """Fitted to these nodes and their edges."""
        edges, values = _valued(edges)
        touched = np.zeros(len(values.counts) // 2, bool)
        touched[edges.matrix(edges.ids)[nodes].data >> 1] = True
        rows = np.flatnonzero(touched[values.ids >> 1])
        weights = _listed_weights(values, values.weight)[rows]
        usual = float(np.ma.masked_invalid(weights.astype(np.float64)).mean() or 1)
        summaries = Encoding.of(edge_statistics(edges), nodes, "rank") if statistics else None
        return cls(
            directed=values.directed,
            repeated=values.repeated,
            weight=values.weight,
            usual_weight=usual,
            unit=usual * max(len(rows), 1) / max(int(touched.sum()), 1),
            columns=Encoding.of(values.features, rows, "rank"),
            # A count of 0 already says where these are missing.
            statistics=summaries and summaries.model_copy(update={"gapped": []}),
        )

    @property
    def width(self) -> int:
        """The number of columns in `EdgeInputs.features`."""
        columns = self.columns
        sizes = [len(known) for known in columns.vocabularies.values()]
        categories = max(sum(sizes), bool(sizes))
        return columns.width + len(columns.gapped) + categories + self.repeated

    def conformed(self, edges: Edges) -> Edges:
        """These edges with values of the training edges' kind, or an error that says why not."""
        edges, values = _valued(edges)
        if not len(values.ids):  # no edges can lack nothing
            codes = np.empty(0, np.int32)
            kinds = tuple(Categories(name, codes, ()) for name in self.columns.vocabularies)
            numeric = np.empty((0, self.columns.width), np.float32)
            features = Features(numeric, tuple(self.columns.names), kinds)
            values = replace(values, features=features, directed=self.directed)
        if self.directed and not values.directed:
            raise InputError(
                "The model was trained on directed edges, and these were read as undirected. "
                "Read them with --directed."
            )
        try:
            self.columns.check_columns(values.features)
        except InputError as error:
            raise InputError(f"In the edges: {error}") from None
        values = values if self.directed else values.undirected()
        return edges if values is edges.values else replace(edges, values=values)

    def node_inputs(self, edges: Edges) -> Matrix:
        """Scaled statistics of each node's edges, then the log of its count of each category."""
        assert self.statistics is not None
        edges, values = _valued(self.conformed(edges))
        blocks = [self.statistics.apply(edge_statistics(edges, self.columns.names))]
        if self.columns.vocabularies:
            kinds = self.columns.categories(values.features)
            blocks += [counts.log1p() for counts in edge_sums(edges, kinds).values()]
        return join_columns(blocks)

    def edge_inputs(
        self, edges: Edges, *, direction: bool, weights: bool, features: bool
    ) -> EdgeInputs:
        """The parts asked for, of `conformed` edges. Without direction, both ways are pooled."""
        _, values = _valued(edges)

        def pooled(table: Array) -> Array:
            return table if direction else np.repeat(table[::2] + table[1::2], 2, axis=0)

        counts, loops = pooled(values.counts), np.arange(len(values.counts)) < 2
        inputs = EdgeInputs(loops | (counts > 0) if direction else None, unit=self.unit)
        if weights:
            listed = np.nan_to_num(_listed_weights(values, self.weight), nan=self.usual_weight)
            if (listed < 0).any():
                raise InputError(f"{self.weight} is the edges' weight, so it cannot be negative.")
            totals = np.where(loops, self.unit, pooled(values.totals(listed)))
            inputs = replace(inputs, weights=totals.astype(np.float32))
        if features and self.width:
            divisors = np.maximum(counts, 1).astype(np.float32)[:, None]
            blocks = [np.log(divisors)] * self.repeated
            if self.width > self.repeated:
                sums = values.summed(self.columns.apply(values.features))
                blocks.insert(0, pooled(dense(sums)) / divisors)
            inputs = replace(inputs, features=np.hstack(blocks, dtype=np.float32))
        return inputs


def _valued(edges: Edges) -> tuple[Edges, EdgeValues]:
    edges = edges if edges.values else edges.numbered()
    assert edges.values is not None
    return edges, edges.values


def _listed_weights(values: EdgeValues, column: str | None) -> Array:
    """Without a column of weights each edge weighs 1, so that a pair weighs its repeats."""
    if column is None:
        return np.ones(len(values.ids))
    return dense(values.features.numeric)[:, values.features.names.index(column)]

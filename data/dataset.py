"""The one dataset type that every source is read into."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from .arrays import Array, digest
from .edges import Edges
from .errors import InputError
from .features import Features
from .labels import Labels
from .metrics import Metric, check_metric, default_metric, metric_for
from .options import DataOptions
from .rows import Rows
from .splits import Split

type Level = Literal["node", "graph"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """One graph or many, with a label for each item. Items are nodes or graphs, by `level`.

    Get one from `load`.

    Attributes:
        edges: The graphs, packed side by side.
        features: The nodes' numbers and categories as they were read, before any scaling.
        labels: Each item's class or targets.
        level: Whether items are nodes or graphs.
        splits: The source's own splits. After `load` it holds only the one in use, `split`.
        metric: The name of the score, such as `accuracy`.
        ids: The source's own id for each item, if it has any.
        notes: What reading changed, left out or found suspect.
        name: What reports call the data.
        options: How to read more data of the same kind.

    Example:
        >>> dataset = load("demo")
        >>> dataset.labels.names, len(dataset.split.test)
        ((0, 1, 2), 180)
    """

    edges: Edges
    features: Features
    labels: Labels
    level: Level = "node"
    splits: tuple[Split, ...] = ()
    metric: str = ""
    ids: Array | None = None
    notes: tuple[str, ...] = ()
    name: str = "dataset"
    options: DataOptions = field(default_factory=DataOptions)
    groups: Array | None = None  # items with one number must share a part of any split
    smiles: Array | None = None  # for each item, where they are molecules
    rows: Rows | None = None  # only in a table that was read to be predicted

    def __post_init__(self) -> None:
        counts = {
            "rows of features": (self.features.numeric.shape[0], self.edges.nodes, "node"),
            "labels": (len(self.labels.values), self.items, self.level),
            "ids": (self.items if self.ids is None else len(self.ids), self.items, self.level),
        }
        for what, (found, expected, unit) in counts.items():
            if found != expected:
                raise InputError(f"there are {expected:,} {unit}s but {found:,} {what}.")

    @property
    def items(self) -> int:
        return self.edges.nodes if self.level == "node" else self.edges.graphs

    @property
    def item_ids(self) -> Array:
        """Each item's id as text: the source's own, or else its position."""
        return np.arange(self.items).astype(str).astype(object) if self.ids is None else self.ids

    @property
    def split(self) -> Split:
        if not self.splits:
            raise InputError(
                f"{self.name} has no split: it has too few labels, or was not read with load."
            )
        return self.splits[0]

    @property
    def training_nodes(self) -> Array:
        train = self.split.train
        return train if self.level == "node" else self.edges.nodes_of(train)

    @property
    def scorer(self) -> Metric:
        """The metric, looking for this dataset's positive class."""
        return metric_for(self.metric, self.labels.names, self.labels.positive)

    @property
    def output_names(self) -> tuple[str | int, ...]:
        """The classes or targets that a model has an output for."""
        return self.labels.learned

    @property
    def mini_batched(self) -> bool:
        return self.edges.graphs > 1

    @property
    def labels_one_graph(self) -> bool:
        return self.level == "node" and not self.mini_batched

    @property
    def classifies_one_graph(self) -> bool:
        return self.labels_one_graph and self.labels.task == "classification"

    def with_split(self, split: Split) -> "Dataset":
        """The same data under another split, checked to be one that can train and be scored."""
        split = split.labelled(self.labels)
        trained = self.labels.values[split.train]
        if np.nanmin(trained) == np.nanmax(trained):
            raise InputError("every training item has the same label, so nothing can be learned.")
        metric = self.metric or default_metric(self.labels, split.train)
        check_metric(metric, self.labels)
        dataset = replace(self, splits=(split,), metric=metric)
        vars(dataset)["fingerprint"] = self.fingerprint  # no split changes it, so hash only once
        for part in ("validation", "test"):
            blank = np.zeros((len(split.parts[part]), len(self.output_names)))
            if np.isnan(dataset.scorer(self.labels.values[split.parts[part]], blank)):
                raise InputError(
                    f"{metric} is undefined on the {part} part, which holds a single class. "
                    "Choose another --split or --metric."
                )
        return dataset

    def score(self, outputs: Array, part: str) -> float:
        """The dataset's metric on one part of the split, given outputs for all items."""
        items = self.split.parts[part]
        if part == "validation":
            return self.scorer(self.labels.values[items], outputs[items])
        validation = self.split.validation
        thresholds = self.scorer.thresholds(self.labels.values[validation], outputs[validation])
        return self.scorer(self.labels.values[items], outputs[items], thresholds)

    def of_items(self, values: Array) -> Array | None:
        """The nodes' values as one for each item, or None if they differ within a graph."""
        if self.level == "node":
            return values
        firsts = values[self.edges.graph_offsets[:-1]]
        same = np.array_equal(np.repeat(firsts, self.edges.sizes), values, equal_nan=True)
        return firsts if same else None

    def graphs_of(self, items: Array) -> Array:
        """The graphs that are, or that hold, these items."""
        return items if self.level == "graph" else np.unique(self.edges.graph_of_node[items])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of edges, features and labels, whatever their source. The split has its own."""
        numeric, categorical = self.features.numeric, self.features.categorical
        sparse = sp.issparse(numeric)
        return digest(
            json.dumps([self.level, self.labels.names, [c.values for c in categorical]]),
            self.edges.offsets,
            self.edges.neighbours,
            self.edges.graph_offsets,
            *((numeric.indptr, numeric.indices, numeric.data) if sparse else (numeric,)),
            *(column.codes for column in categorical),
            self.labels.values,
            *([self.edges.values.fingerprint] if self.edges.values else []),
        )

    def summary(self) -> dict[str, Any]:
        split = self.splits[0] if self.splits else None
        classified = self.labels.task == "classification"
        return {
            "name": self.name,
            "level": self.level,
            "task": self.labels.task,
            "metric": self.metric,
            "graphs": self.edges.graphs,
            "nodes": self.edges.nodes,
            "edges": len(self.edges.neighbours) // 2,
            "directed": self.edges.directed,
            "features": self.features.count,
            "edge_features": self.edges.values.features.count if self.edges.values else 0,
            "classes": len(self.labels.names) if classified else None,
            "label_names": list(self.labels.names),
            "positive": self.labels.positive,
            "unlabelled": int((~self.labels.known).sum()),
            "split": {name: len(part) for name, part in split.parts.items()} if split else {},
            "fingerprint": self.fingerprint,
            "split_fingerprint": split and split.fingerprint,
            "notes": list(self.notes),
        }

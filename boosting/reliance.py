"""Which columns a model relies on: how its outputs move when one column is shuffled.

That needs no labels, so it also serves a model that has learned from all of them.
"""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..data import Dataset, DataWarning, Features
from ..data.arrays import Array
from ..data.chemistry import ATOM_COLUMNS
from ..data.features import dense
from .predictor import Predictor

type Row = dict[str, Any]
type Shuffle = Callable[[Dataset, np.random.Generator], Dataset]

_MOST_UNNAMED = 32  # more are words or an embedding, and are shuffled as one
_SAMPLED_GRAPHS, _DONOR_GRAPHS = 200, 24
_SHUFFLED_ITEMS, _MOST_REPEATS = 1000, 8


@dataclass(frozen=True)
class _Column:
    name: str
    of: str  # nodes, edges or graphs
    shuffle: Shuffle


def overall(model: Predictor, dataset: Dataset, seconds: float = math.inf) -> list[Row]:
    """Each column's mean effect, the largest first. Nothing if that would take over `seconds`.

    Shuffles are repeated only as far as they fit in a third of that.
    """
    dataset, started = _sampled(dataset, np.empty(0, int), _SAMPLED_GRAPHS), time.perf_counter()
    columns, target, own = _columns(dataset), model.description.target, _outputs(model, dataset)
    affordable = (seconds / (time.perf_counter() - started) - 1) / (len(columns) or 1)
    wanted = min(-(-_SHUFFLED_ITEMS // dataset.items), _MOST_REPEATS, max(affordable / 3, 1))
    repeats = int(min(wanted, affordable))
    # Probability that leaves one class goes to another, and so would count twice.
    unit = 2 / len(target.names) if target.task == "classification" else target.spreads or 1
    changes = {
        column: float((np.abs(_shuffled(model, dataset, column, repeats) - own) / unit).mean())
        for column in (columns if repeats > 0 else ())
    }
    total = sum(changes.values()) or 1
    return [
        {"column": column.name, "of": column.of, "change": change, "share": change / total}
        for column, change in sorted(changes.items(), key=lambda each: -each[1])
    ]


def for_items(model: Predictor, dataset: Dataset, items: Array) -> list[Row]:
    """For each item, how far each column takes its output from what shuffled values give."""
    ids, target = dataset.item_ids[items], model.description.target
    sample = _sampled(dataset, items, _DONOR_GRAPHS)
    items = items if sample is dataset else np.arange(len(items))
    columns, own = _columns(sample), _outputs(model, sample)[items]
    usual = [_shuffled(model, sample, c, _MOST_REPEATS).mean(axis=0)[items] for c in columns]
    rows = []
    for row, name in enumerate(ids.tolist()):
        shown: Any = range(len(target.names))
        if target.task == "classification":
            shown = [target.positive if len(target.names) == 2 else own[row].argmax()]
        for output in shown:
            effects = [
                {"column": c.name, "of": c.of, "effect": float(own[row, output] - u[row, output])}
                for c, u in zip(columns, usual, strict=True)
            ]
            ranked = sorted(effects, key=lambda each: -abs(each["effect"]))  # type: ignore[arg-type]
            value = float(own[row, output])
            rows.append(
                {"id": name, "output": target.names[output], "value": value, "columns": ranked}
            )
    return rows


def _outputs(model: Predictor, dataset: Dataset) -> Array:
    # New edges, since summaries are kept with them and no two shuffles share any.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return model.outputs(replace(dataset, edges=replace(dataset.edges), splits=()))


def _shuffled(model: Predictor, dataset: Dataset, column: _Column, repeats: int) -> Array:
    random = np.random.default_rng(0)
    return np.array([_outputs(model, column.shuffle(dataset, random)) for _ in range(repeats)])


def _sampled(dataset: Dataset, wanted: Array, others: int) -> Dataset:
    """Of a task on many graphs, the wanted ones and then some others."""
    if dataset.level == "node" or dataset.items <= len(wanted) + others:
        return dataset
    rest = np.random.default_rng(0).permutation(np.delete(np.arange(dataset.items), wanted))
    graphs = np.append(wanted, rest[:others])
    return Dataset(
        dataset.edges.take(graphs),
        dataset.features.take(dataset.edges.nodes_of(graphs)),
        dataset.labels.take(graphs),
        "graph",
        smiles=None if dataset.smiles is None else dataset.smiles[graphs],
    )


def _columns(dataset: Dataset) -> list[_Column]:
    columns = []
    for name, place in _places(dataset.features, "x").items():
        of_graphs = dataset.level == "graph" and _is_of_graphs(dataset, name, place)
        shuffle = partial(_shuffle_nodes, place, by_graph=of_graphs)
        columns.append(_Column(name, "graphs" if of_graphs else "nodes", shuffle))
    for name, place in (
        _places(values.features, "edge").items() if (values := dataset.edges.values) else ()
    ):
        columns.append(_Column(name, "edges", partial(_shuffle_edges, place)))
    if dataset.smiles is not None:
        columns.append(_Column("descriptors and fingerprints", "graphs", _shuffle_smiles))
    return columns


def _places(features: Features, prefix: str) -> dict[str, slice | str]:
    """By name, each numeric column's place, or a categorical column's name again."""
    named, width = len(features.names), features.numeric.shape[1]
    places: dict[str, slice | str] = {n: slice(i, i + 1) for i, n in enumerate(features.names)}
    if width - named > _MOST_UNNAMED:
        places[f"all {width - named:,} unnamed features"] = slice(named, width)
    else:
        places |= {f"{prefix}_{i - named}": slice(i, i + 1) for i in range(named, width)}
    return places | {column.name: column.name for column in features.categorical}


def _is_of_graphs(dataset: Dataset, name: str, place: slice | str) -> bool:
    features = dataset.features
    if isinstance(place, str):
        codes = next(column.codes for column in features.categorical if column.name == place)
        return name not in ATOM_COLUMNS and dataset.of_items(codes) is not None
    first = dense(features.numeric[:, [place.start]])[:, 0]
    return name in features.names and dataset.of_items(first) is not None


def _shuffle_nodes(
    place: slice | str, dataset: Dataset, random: np.random.Generator, *, by_graph: bool
) -> Dataset:
    edges = dataset.edges
    order = random.permutation(edges.graphs if by_graph else edges.nodes)
    rows = np.repeat(edges.graph_offsets[order], edges.sizes) if by_graph else order
    return replace(dataset, features=_with_rows(dataset.features, place, rows))


def _shuffle_edges(place: slice | str, dataset: Dataset, random: np.random.Generator) -> Dataset:
    values = dataset.edges.values
    assert values is not None
    features = _with_rows(values.features, place, random.permutation(len(values.ids)))
    return replace(dataset, edges=replace(dataset.edges, values=replace(values, features=features)))


def _shuffle_smiles(dataset: Dataset, random: np.random.Generator) -> Dataset:
    assert dataset.smiles is not None
    return replace(dataset, smiles=random.permutation(dataset.smiles))


def _with_rows(features: Features, place: slice | str, rows: Array) -> Features:
    """The features with one column, or block of them, taken from these rows."""
    if isinstance(place, str):
        columns = (
            replace(c, codes=c.codes[rows]) if c.name == place else c for c in features.categorical
        )
        return replace(features, categorical=tuple(columns))
    numeric = features.numeric
    blocks = [numeric[:, : place.start], numeric[:, place][rows], numeric[:, place.stop :]]
    joined = sp.hstack(blocks, format="csr") if sp.issparse(numeric) else np.hstack(blocks)
    return replace(features, numeric=joined)

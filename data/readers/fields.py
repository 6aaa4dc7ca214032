"""Which fields of DGL and PyG graphs are features, and whether their integers are categories."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Matrix
from ..chemistry import are_atom_codes
from ..edges import Carried
from ..errors import InputError, suggestion
from ..features import Categories, Features, dense
from ..options import Column, DataOptions
from .common import carried
from .graph_objects import Graphs

# The names in one list stand for each other, so that a model from PyG can predict for DGL.
_NODE_KEYS = ("x", "feat", "features", "feature", "attr", "node_attr", "h", "node_labels")
_EDGE_KEYS = {
    "weight": ("edge_weight", "weight", "w"),
    "attr": ("edge_attr", "edge_feat", "feat", "features", "feature", "attr", "e", "h"),
    "type": ("edge_type", "edge_labels", "type", "etype", "label"),
}
_MOST_TOKENS = 32


def node_features(graphs: Graphs, options: DataOptions) -> tuple[Features, list[Column], list[str]]:
    """The features, which fields they are, and a note where their kind is a guess."""
    stored = [each for each in options.columns if not each.of_edges] * options.predicting
    blocks: list[Matrix] = []
    coded: list[Array] = []
    columns, notes, nodes = [], [], sum(graphs.sizes)
    for field in stored or _node_fields(graphs, options):
        name = field.name
        values = _values(graphs, [name, *_NODE_KEYS * (name in _NODE_KEYS)], of_edges=False)
        if values.dtype.kind in "iu" and not (field.named or stored):
            if _are_codes(values, name, graphs, options):
                field = field.model_copy(update={"kind": "category"})
                reading = f"categories (numeric='{name}'"
            else:
                reading = f"numbers (categorical='{name}'"
            notes.append(f"the integers in {name} are read as {reading} overrules this)")
        if field.kind == "category":
            coded += list(dense(values).T)
        else:
            blocks.append(values)
        columns.append(field)
    numeric = sp.hstack(list(map(sp.csr_array, blocks))) if blocks[1:] else next(iter(blocks), None)
    categorical = [Categories.from_integers(f"x_{i}", column) for i, column in enumerate(coded)]
    return Features.of(nodes, numeric, categorical=categorical), columns, notes


def edge_values(graphs: Graphs, options: DataOptions) -> tuple[Carried | None, list[Column]]:
    """What the edges carry, and which fields that is."""
    stored = [each for each in options.columns if each.of_edges]
    fields = stored if options.predicting else _edge_fields(graphs, options)
    numeric: dict[str, Array] = {}
    categorical = []
    for field in fields:
        role = next((role for role, keys in _EDGE_KEYS.items() if field.name in keys), field.name)
        values = dense(_values(graphs, [field.name, *_EDGE_KEYS.get(role, ())], of_edges=True))
        for index, column in enumerate(values.T):
            name = role if values.shape[1] == 1 else f"{role}_{index}"
            if field.kind == "category":
                categorical.append(Categories.from_integers(name, column))
            else:
                numeric[name] = column
    matrix = np.column_stack(list(numeric.values())) if numeric else None
    features = Features.of(_count(graphs, of_edges=True), matrix, list(numeric), categorical)
    return carried(options, features, "weight" if "weight" in numeric else None), fields


def _count(graphs: Graphs, *, of_edges: bool) -> int:
    return sum(ends.shape[1] for ends in graphs.ends) if of_edges else sum(graphs.sizes)


def _values(graphs: Graphs, keys: Sequence[str], *, of_edges: bool) -> Matrix:
    """The first of these fields that the graphs have, with a row for each node or edge."""
    values, count = graphs.joined(keys, of_edges=of_edges), _count(graphs, of_edges=of_edges)
    if values is None:
        hint = suggestion(keys[0], graphs.edge_keys if of_edges else graphs.fields)
        raise InputError(f"the graphs lack the field '{keys[0]}'. {hint}")
    if values.shape[0] != count:
        unit = "edges" if of_edges else "nodes"
        raise InputError(f"there are {count:,} {unit} but {values.shape[0]:,} rows of {keys[0]}.")
    return values.reshape(count, int(np.prod(values.shape[1:])))


def _named(options: DataOptions) -> list[Column]:
    numbers = [Column(name=name, kind="number", named=True) for name in options.numeric]
    return numbers + [Column(name=n, kind="category", named=True) for n in options.categorical]


def _node_fields(graphs: Graphs, options: DataOptions) -> list[Column]:
    of_edges = set(graphs.edge_keys) - set(graphs.fields)
    named = [each for each in _named(options) if each.name not in of_edges]
    others = {*options.ignore, *options.label}
    usual = next((key for key in _NODE_KEYS if key in graphs.fields and key not in others), None)
    if usual is None or usual in (field.name for field in named):
        return named
    return [Column(name=usual, kind="number"), *named]


def _edge_fields(graphs: Graphs, options: DataOptions) -> list[Column]:
    keys = [key for key in graphs.edge_keys if key not in options.ignore and options.rules > 1]
    fields = {c.name: c for c in _named(options) if c.name in keys and c.name not in graphs.fields}
    for role, usual in _EDGE_KEYS.items():
        if (key := next((each for each in usual if each in keys), None)) and key not in fields:
            values = _values(graphs, [key], of_edges=True)
            codes = values.dtype.kind in "iu" and len(np.unique(dense(values))) <= _MOST_TOKENS
            typed = role == "type" or (role == "attr" and len(graphs.sizes) > 1)
            fields[key] = Column(name=key, kind="category" if codes and typed else "number")
    return [each.model_copy(update={"of_edges": True}) for each in fields.values()]


def _are_codes(values: Matrix, name: str, graphs: Graphs, options: DataOptions) -> bool:
    """Integers are amounts, as in a table, except in the forms that sets of molecules have."""
    if options.rules == 1:
        return bool(values.dtype.kind == "i" and values.shape[1] <= _MOST_TOKENS)
    if len(graphs.sizes) == 1 or sp.issparse(values):
        return name == "node_labels"
    tokens = values.shape[1] == 1 and len(np.unique(values)) <= _MOST_TOKENS
    return name == "node_labels" or tokens or are_atom_codes(values)

"""The JSON that a served model takes: its tables, as lists of records."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..boosting import Ensemble
from ..boosting.saving import Description
from ..data import Dataset, InputError
from ..data.chemistry import ATOM_COLUMNS
from ..data.encoding import Encoding
from ..data.errors import listing
from ..data.features import compact
from ..data.options import Column

type Records = list[dict[str, Any]]

_VECTOR = "x"  # the field for the numbers that have no names, such as words or a PyG model's
_NUMBERED = "x#{:07}"


def is_payload(data: Any) -> bool:
    return isinstance(data, dict) and all(isinstance(each, list) for each in data.values())


def example(description: Description) -> dict[str, Records]:
    """A payload that the model answers. It holds nothing that the saved model does not."""
    own, width = _columns(description, of_edges=False), _unnamed(description.encoding)
    node = _cells(own, description.encoding) | ({_VECTOR: [0.0] * width} if width else {})
    if _of_molecules(description):
        return {"molecules": [{"smiles": "CCO", **node}]}
    edges, ends = description.edge_encoding, _known_edge(description) or ("a", "b")
    edge = _cells(_columns(description, of_edges=True), edges.columns) if edges else {}
    if width := _unnamed(edges.columns) if edges else 0:
        edge[_VECTOR] = [0.0] * width
    graph = {"graph": "g"} if description.level == "graph" else {}
    return {
        "nodes": [{"id": end, **graph, **node} for end in ends],
        "edges": [{"source": ends[0], "target": ends[1], **edge}],
    }


def read_payload(ensemble: Ensemble, payload: Any) -> Dataset:
    description = ensemble.description
    roles = ["molecules"] if _of_molecules(description) else ["nodes", "edges"]
    allowed = [*roles, "graphs"] if description.level == "graph" and roles[1:] else roles
    if not (is_payload(payload) and set(roles) <= payload.keys() <= set(allowed)):
        found = f"has {listing(payload) or 'nothing'}" if is_payload(payload) else "is not one"
        raise InputError(
            f"The inputs must be an object with a list of records for {' and '.join(roles)}, "
            f"and this {found}."
        )
    edges = description.edge_encoding
    widths = {
        "nodes": _unnamed(description.encoding),
        "edges": _unnamed(edges.columns) if edges else 0,
    }
    frames = {role: _frame(role, rows, widths.get(role, 0)) for role, rows in payload.items()}
    columns = [*_columns(description, of_edges=False), *_columns(description, of_edges=True)]
    columns += [
        Column(name=_NUMBERED.format(index), kind="number", decimal=".", of_edges=role == "edges")
        for role, width in widths.items()
        for index in range(width)
    ]
    if "edges" in frames and frames["edges"].empty:
        names = ["source", "target", *(each.name for each in columns if each.of_edges)]
        frames["edges"] = frames["edges"].reindex(columns=names)
    if "graphs" in allowed and "graphs" not in frames:
        if "graph" not in frames["nodes"]:
            raise InputError("Each of the nodes needs a field 'graph', which names its graph.")
        frames["graphs"] = frames["nodes"][["graph"]].drop_duplicates()
    dataset = ensemble.read(frames.get("molecules", frames), columns=columns)  # type: ignore[call-arg]
    return _without_numbered_names(dataset)


def _frame(role: str, records: list[Any], width: int) -> Any:
    import pandas as pd

    if wrong := [place for place, each in enumerate(records) if not isinstance(each, dict)]:
        raise InputError(f"{role}, row {wrong[0]}: a record must be an object of named fields.")
    if not records and role != "edges":
        raise InputError(f"There are no {role}.")
    frame = pd.DataFrame(records, dtype=object).infer_objects()
    if not (width and records):
        return frame
    vectors = [each.get(_VECTOR) for each in records]
    if wrong := [i for i, x in enumerate(vectors) if not isinstance(x, list) or len(x) != width]:
        raise InputError(f"{role}, row {wrong[0]}: '{_VECTOR}' must list {width:,} numbers.")
    numbers = pd.DataFrame(vectors, columns=map(_NUMBERED.format, range(width)))
    return pd.concat([frame.drop(columns=_VECTOR), numbers], axis=1)


def _without_numbered_names(dataset: Dataset) -> Dataset:
    """A vector's columns come last and have no names, as in training."""

    def plain(features: Any) -> Any:
        numbered = np.array([name.startswith(_NUMBERED[:2]) for name in features.names], bool)
        order = np.argsort(numbered, kind="stable")
        names = tuple(features.names[index] for index in order[: (~numbered).sum()])
        return replace(features, numeric=compact(features.numeric[:, order]), names=names)

    edges, values = dataset.edges, dataset.edges.values
    if values:
        edges = replace(edges, values=replace(values, features=plain(values.features)))
    return replace(dataset, features=plain(dataset.features), edges=edges)


def _of_molecules(description: Description) -> bool:
    return set(ATOM_COLUMNS) <= description.encoding.vocabularies.keys()


def _unnamed(encoding: Encoding) -> int:
    return 0 if encoding.names else encoding.width


def _columns(description: Description, *, of_edges: bool) -> list[Column]:
    """The named fields of a record. A model that was not trained on tables has some too."""
    edges = description.edge_encoding
    encoding = (edges and edges.columns) if of_edges else description.encoding
    if not encoding or (of_edges and _of_molecules(description)):
        return []
    stored = {c.name: c for c in description.reading.columns if c.of_edges == of_edges}
    categories = [
        name
        for name in encoding.vocabularies
        if name not in ATOM_COLUMNS * _of_molecules(description)
    ]
    made = [Column(name=name, kind="category") for name in categories]
    made += [Column(name=n, kind="number", decimal=".") for n in encoding.named.names]
    return [stored.get(c.name, c).model_copy(update={"of_edges": of_edges}) for c in made]


def _cells(columns: list[Column], encoding: Encoding) -> dict[str, Any]:
    ranges = encoding.named.ranges.ends
    cells: dict[str, Any] = {}
    for column in columns:
        middle = float(f"{sum(ranges.get(column.name, (0, 2))) / 2:.3g}")
        if column.kind == "category":
            cells[column.name] = next(iter(encoding.vocabularies[column.name]), "")
        else:
            cells[column.name] = (
                str(np.datetime64(int(middle), "D")) if column.kind == "date" else middle
            )
    return cells


def _known_edge(description: Description) -> tuple[str, str] | None:
    """A model that is shown known labels answers only for its own graph."""
    parts = [description, *(member.description for member in description.members)]
    return next((e for p in parts if p.known_labels for e in p.known_labels.sampled_edges), None)

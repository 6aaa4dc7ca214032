"""Which columns join an edge table to a node table: the nodes' ids, and the edges' two ends."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from ..errors import InputError, listing
from ..options import DataOptions
from .table import END_NAMES, GRAPH_NAMES, ID_NAMES, WEIGHT_NAMES, Cells, Table, positions

_ENDS = [
    re.compile(rf"(.*_)?({words})(_.*|id|node.*|account.*)?|name({tail})")
    for words, tail in [
        ("source|src|from|payer|sender|origin|orig|citing|follower|caller", "orig"),
        ("target|dst|dest|destination|to|payee|receiver|recipient|cited|followee|callee", "dest"),
    ]
]
_SAMPLED_EDGES, _MOST_COLUMNS = 200, 30
_PADDING = r"^0+(\d)|[.,]0+$"


@dataclass(frozen=True)
class Join:
    """`fit` is the share of sampled ends that are among the ids."""

    id: str
    source: str
    target: str
    fit: float


def find_join(nodes: Table, edges: Table, options: DataOptions) -> Join:
    """Columns that the user named come first, then usual names, and then the values."""
    named = nodes.chosen(options.id, ID_NAMES, options)
    ends = _named_ends(edges, options)
    step = max(edges.rows // _SAMPLED_EDGES, 1)
    candidates = ends or [name for name in edges.own_columns if name not in GRAPH_NAMES]
    samples = {
        name: _bare(edges.text(name).take(np.arange(0, edges.rows, step)))
        for name in candidates[:_MOST_COLUMNS]
    }

    def joined_by(name: str) -> Join | None:
        ids = _bare(nodes.text(name))
        fits = {end: _share_within(sample, ids) for end, sample in samples.items()}
        pair = ends or [end for end, fit in fits.items() if fit > 0.5]
        if len(pair) != 2:
            return None
        return Join(name, pair[0], pair[1], (fits[pair[0]] + fits[pair[1]]) / 2)

    usual = joined_by(named) if named else None
    if usual and (usual.fit >= 0.5 or (options.id and nodes.find([options.id]))):
        return usual
    unique = [name for name in list(nodes.columns)[:_MOST_COLUMNS] if _is_unique(nodes, name)]
    joins = [join for name in unique if (join := joined_by(name))]
    best = max((join.fit for join in joins), default=0.0)
    fitting = [join for join in joins if join.fit == best >= 0.5]
    if any(not nodes.text(join.id).equals(nodes.text(fitting[0].id)) for join in fitting):
        names = listing(join.id for join in fitting)
        raise InputError(f"{nodes.name}: say with --id which of {names} holds the ids.")
    first = (nodes.own_columns or unique or [*nodes.columns])[0]
    found = fitting[-1] if fitting else usual or joined_by(first)
    if found is None:
        raise InputError(
            f"{edges.name}: say with --source and --target which columns hold an edge's ends. "
            f"It has {listing(edges.columns)}."
        )
    return found


def _named_ends(edges: Table, options: DataOptions) -> list[str]:
    if not options.predicting and (options.source or options.target):
        if not (options.source and options.target):
            raise InputError("give --source and --target together.")
        return [edges.require(options.source), edges.require(options.target)]
    for pair in [(options.source or "", options.target or ""), *END_NAMES]:
        if all(found := [edges.find([name]) or "" for name in pair]):
            return found
    sources, targets = (list(filter(end.fullmatch, edges.own_columns)) for end in _ENDS)
    if len(sources) == len(targets) == 1 and sources != targets:
        return sources + targets
    rest = [name for name in edges.own_columns if name not in (*GRAPH_NAMES, *WEIGHT_NAMES)]
    return rest if len(rest) == 2 else []


def _bare(text: Cells) -> Cells:
    return pc.replace_substring_regex(pc.utf8_lower(text), _PADDING, r"\1")


def _share_within(sample: Cells, ids: Cells) -> float:
    present = ids.filter(pc.is_in(ids, value_set=pc.unique(sample)))
    return float((positions(sample, present) >= 0).mean()) if len(sample) else 1.0


def _is_unique(table: Table, name: str) -> bool:
    text = table.text(name)
    return bool(pc.count_distinct(text).as_py() >= 0.9 * len(text))

"""The user's own tables, as files or pandas frames. Arrow is imported only to read them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..dataset import Dataset
from ..errors import InputError, listing
from ..options import DataOptions

_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
_ROLES = ("nodes", "edges", "graphs")
# In order of precedence, so that graph_edges.csv and graph_nodes.csv are not graph tables.
_ROLE_WORDS = {"edges": "edge|(?<![a-z])links?(?![a-z])", "nodes": "node|vert", "graphs": "graph"}


def matches(path: Path) -> bool:
    return _is_table(path) or any(map(_is_table, path.glob("*")))


def read(path: Path, options: DataOptions) -> Dataset:
    from .files import read_table

    files = sorted(filter(_is_table, path.iterdir())) if path.is_dir() else [path]
    roles = _roles(files) if len(files) > 1 else {"molecules": files[0]}
    tables = {role: read_table(file, options) for role, file in roles.items()}
    return _assemble(tables, options)


def are_frames(data: Any) -> bool:
    """Whether `data` is a frame of molecules, or node, edge and graph frames in a tuple or dict."""
    parts = data.values() if isinstance(data, dict) else data
    frames = parts if isinstance(data, dict | tuple | list) else [data]
    return len(frames) > 0 and all(hasattr(type(frame), "iloc") for frame in frames)


def read_frames(data: Any, options: DataOptions) -> Dataset:
    from .table import Table

    if isinstance(data, tuple | list):
        data = dict(zip(_ROLES, data, strict=False))
    if not isinstance(data, dict):
        data = {"molecules": data}
    elif not {"nodes", "edges"} <= data.keys() <= set(_ROLES):
        raise InputError(f"give the frames nodes, edges and perhaps graphs, not {listing(data)}.")
    tables = {role: Table.from_frame(frame, role, options) for role, frame in data.items()}
    return _assemble(tables, options)


def _assemble(tables: Mapping[str, Any], options: DataOptions) -> Dataset:
    from .graphs import graph_dataset
    from .molecules import molecule_dataset

    if "molecules" in tables:
        return molecule_dataset(tables["molecules"], options)
    return graph_dataset(tables["nodes"], tables["edges"], tables.get("graphs"), options)


def _is_table(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES) and not path.name.startswith((".", "~"))


def _roles(files: list[Path]) -> dict[str, Path]:
    """Which file is which, by name. Beside an edge table, a lone other table holds the nodes."""
    roles, rest = {}, list(files)
    for role, words in _ROLE_WORDS.items():
        named = [file for file in rest if re.search(words, file.name.lower())]
        exact = [file for file in named if file.name.lower().partition(".")[0] == role]
        named = exact or named or (rest if role == "nodes" and len(rest) == 1 else [])
        if len(named) == 1:
            roles[role] = named[0]
            rest.remove(roles[role])
        elif named or role != "graphs":
            raise InputError(
                f"cannot tell which of {listing(file.name for file in files)} holds the {role}. "
                f"Name that file {role}, as in {role}.csv."
            )
    return roles

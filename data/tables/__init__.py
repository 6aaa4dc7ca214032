"""The user's own tables, as files or pandas frames. Arrow is imported only to read them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..dataset import Dataset
from ..errors import InputError, listing
from ..options import DataOptions
from .formats import SURE_TABLES, is_hidden, is_table, suffix_of

_ROLES = ("nodes", "edges", "graphs")


def matches(path: Path) -> bool:
    """A lone text file in a folder is more likely its description than its data."""
    files = [file for file in path.glob("*") if is_table(file)]
    return is_table(path) or len(files) > 1 or any(suffix_of(f) in SURE_TABLES for f in files)


def read(path: Path, options: DataOptions) -> Dataset:
    from .indices import with_indexed_features
    from .roles import tables_by_role

    tables, used = tables_by_role(path, options)
    dataset = assemble(tables, options)
    if not path.is_dir():
        return dataset
    dataset, more = with_indexed_features(dataset, path, options.columns)
    read = {file.resolve() for file in used | more}
    files = (file for file in sorted(path.iterdir()) if file.is_file() and not is_hidden(file))
    if unread := [file.name for file in files if file.resolve() not in read]:
        return replace(dataset, notes=(*dataset.notes, f"files not read: {listing(unread)}"))
    return dataset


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
    return assemble({role: Table.from_frame(f, role, options) for role, f in data.items()}, options)


def assemble(tables: Mapping[str, Any], options: DataOptions) -> Dataset:
    from .graphs import graph_dataset
    from .molecules import molecule_dataset

    if "molecules" in tables:
        return molecule_dataset(tables["molecules"], options)
    return graph_dataset(tables["nodes"], tables["edges"], tables.get("graphs"), options)

"""Keeps what was slow to read, until its source, its options or the readers change."""

import contextlib
import json
import os
import time
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import scipy.sparse as sp

from .arrays import Array, digest
from .dataset import Dataset
from .edge_values import EdgeValues
from .edges import Edges
from .features import Categories, Features
from .files import replacing
from .labels import Labels
from .options import DataOptions
from .rows import Rows
from .splits import Split

_WORTH_CACHING_SECONDS = 0.5
_AFTER_READING = ("metric", "split_seed", "positive")  # so their variations share one entry
_KINDS = {
    kind.__name__: kind
    for kind in (Dataset, Edges, EdgeValues, Features, Categories, Labels, Rows, Split)
}


def cache_folder() -> Path:
    folder = Path(os.environ.get("GNNBOOST_CACHE") or platformdirs.user_cache_dir("gnnboost"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached(source: Path | str, options: DataOptions, read: Callable[[], Dataset]) -> Dataset:
    """`read()`, or its earlier result. A cache that cannot be used only costs time."""
    origin = source.resolve() if isinstance(source, Path) else source
    name = f"{digest(str(origin), options.model_dump_json(exclude=set(_AFTER_READING)))}.npz"
    files = [origin, *origin.glob("*"), *origin.glob("*/**/*")] if isinstance(origin, Path) else []
    files += [Path(file).expanduser().resolve() for file in (options.nodes, options.edges) if file]
    files += Path(__file__).parent.rglob("*.py")
    stamp = digest(*(_state(file) for file in sorted(files) if file.is_file()))
    with contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        dataset = _restore(cache_folder() / "parsed" / name, stamp)
        current = {name: getattr(options, name) for name in _AFTER_READING}
        return replace(dataset, options=dataset.options.model_copy(update=current))
    started = time.perf_counter()
    dataset = read()
    # Data to predict is seldom read twice, and each new file would leave an entry behind.
    if time.perf_counter() - started > _WORTH_CACHING_SECONDS and not options.predicting:
        with contextlib.suppress(OSError):
            _store(dataset, cache_folder() / "parsed" / name, stamp)
    return dataset


def _state(file: Path) -> str:
    status = file.stat()
    return f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _store(dataset: Dataset, path: Path, stamp: str) -> None:
    arrays: dict[str, Any] = {"stamp": np.array(stamp)}
    header = json.dumps(_packed(dataset, arrays))
    path.parent.mkdir(mode=0o700, exist_ok=True)  # users' data may be private
    with replacing(path) as new:
        np.savez(new, header=np.frombuffer(header.encode(), np.uint8), **arrays)


def _restore(path: Path, stamp: str) -> Dataset:
    with np.load(path, allow_pickle=False) as file:
        if file["stamp"] != stamp:
            raise ValueError("the source has changed")
        dataset: Dataset = _unpacked(json.loads(file["header"].tobytes()), file)
    return dataset


def _packed(value: Any, arrays: dict[str, Any]) -> Any:
    """The value as JSON, with its arrays moved to `arrays`. Unlike a pickle, it can run nothing."""
    if is_dataclass(value):
        parts = {field.name: _packed(getattr(value, field.name), arrays) for field in fields(value)}
        return [type(value).__name__, parts]
    if sp.issparse(value):
        return ["csr", _packed(((value.data, value.indices, value.indptr), value.shape), arrays)]
    if isinstance(value, DataOptions):
        return ["options", value.model_dump(mode="json")]
    if isinstance(value, tuple):
        return ["tuple", [_packed(each, arrays) for each in value]]
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype == object:
        return ["texts", value.tolist()]
    arrays[name := f"array{len(arrays)}"] = value
    return ["array", name]


def _unpacked(packed: Any, arrays: Mapping[str, Array]) -> Any:
    match packed:
        case ["csr", parts]:
            return sp.csr_array(*_unpacked(parts, arrays))
        case ["options", values]:
            return DataOptions(**values)
        case ["tuple", parts]:
            return tuple(_unpacked(each, arrays) for each in parts)
        case ["texts", texts]:
            return np.array(texts, object)
        case ["array", name]:
            return arrays[name]
        case [kind, parts]:
            return _KINDS[kind](**{name: _unpacked(each, arrays) for name, each in parts.items()})
    return packed

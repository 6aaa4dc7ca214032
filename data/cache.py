"""Keeps what was slow to read, until its source, its options or the readers change."""

import contextlib
import json
import os
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import scipy.sparse as sp

from .arrays import Array, digest
from .dataset import Dataset
from .edges import Edges
from .features import Categories, Features
from .labels import Labels
from .options import DataOptions
from .splits import PARTS, Split

_WORTH_CACHING_SECONDS = 0.5


def cache_folder() -> Path:
    folder = Path(os.environ.get("GNNBOOST_CACHE") or platformdirs.user_cache_dir("gnnboost"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached(source: Path | str, options: DataOptions, read: Callable[[], Dataset]) -> Dataset:
    """`read()`, or its earlier result. A cache that cannot be used only costs time."""
    origin = source.resolve() if isinstance(source, Path) else source
    # Anything that changes only after reading is left out, so those variations share one entry.
    reading = options.model_dump_json(exclude={"metric", "split_seed"})
    name = f"{digest(str(origin), reading)}.npz"
    readers = Path(__file__).parent.rglob("*.py")
    files = [origin, *origin.glob("*"), *origin.glob("*/**/*")] if isinstance(origin, Path) else []
    stamp = digest(*(_state(file) for file in sorted([*files, *readers]) if file.is_file()))
    with contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return _restore(cache_folder() / "parsed" / name, stamp)
    started = time.perf_counter()
    dataset = read()
    if time.perf_counter() - started > _WORTH_CACHING_SECONDS:
        with contextlib.suppress(OSError):
            _store(dataset, cache_folder() / "parsed" / name, stamp)
    return dataset


def _state(file: Path) -> str:
    status = file.stat()
    return f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _store(dataset: Dataset, path: Path, stamp: str) -> None:
    features, numeric = dataset.features, dataset.features.numeric
    header = {
        "stamp": stamp,
        "fields": {key: getattr(dataset, key) for key in ("level", "metric")},
        "notes": dataset.notes,
        "options": dataset.options.model_dump(),
        "ids": None if dataset.ids is None else dataset.ids.tolist(),
        "labels": [dataset.labels.task, dataset.labels.names],
        "names": features.names,
        "shape": numeric.shape,
        "categorical": [[column.name, column.values] for column in features.categorical],
        "splits": len(dataset.splits),
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "offsets": dataset.edges.offsets,
        "neighbours": dataset.edges.neighbours,
        "graph_offsets": dataset.edges.graph_offsets,
        "labels": dataset.labels.values,
        **{f"codes{i}": column.codes for i, column in enumerate(features.categorical)},
        **{f"{p}{i}": s.parts[p] for i, s in enumerate(dataset.splits) for p in PARTS},
    }
    if sp.issparse(numeric):
        arrays |= {"data": numeric.data, "indices": numeric.indices, "indptr": numeric.indptr}
    else:
        arrays["dense"] = numeric
    path.parent.mkdir(mode=0o700, exist_ok=True)  # users' data may be private
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        np.savez(Path(scratch) / path.name, **arrays)
        (Path(scratch) / path.name).replace(path)


def _restore(path: Path, stamp: str) -> Dataset:
    with np.load(path, allow_pickle=False) as file:
        header = json.loads(file["header"].tobytes())
        if header["stamp"] != stamp:
            raise ValueError("the source has changed")
        arrays: dict[str, Array] = dict(file)
    numeric = arrays.get("dense")
    if numeric is None:
        parts = (arrays["data"], arrays["indices"], arrays["indptr"])
        numeric = sp.csr_array(parts, tuple(header["shape"]))
    categorical = tuple(
        Categories(name, arrays[f"codes{i}"], tuple(values))
        for i, (name, values) in enumerate(header["categorical"])
    )
    task, label_names = header["labels"]
    return Dataset(
        Edges(arrays["offsets"], arrays["neighbours"], arrays["graph_offsets"]),
        Features(numeric, tuple(header["names"]), categorical),
        Labels(task, arrays["labels"], tuple(label_names)),
        splits=tuple(Split(*(arrays[f"{p}{i}"] for p in PARTS)) for i in range(header["splits"])),
        ids=None if header["ids"] is None else np.array(header["ids"], object),
        notes=tuple(header["notes"]),
        options=DataOptions(**header["options"]),
        **header["fields"],
    )

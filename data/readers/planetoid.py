"""Planetoid folders (`ind.NAME.x` and its seven companions), with their public split."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ..arrays import Matrix
from ..dataset import Dataset
from ..edges import clean_edges
from ..errors import InputError
from ..features import Features
from ..labels import Labels
from ..limits import require_memory
from ..options import DataOptions
from ..splits import Split
from .common import checked_csr, number_rows
from .pickles import SparseFields, read_pickle

SUFFIXES = ("x", "y", "tx", "ty", "allx", "ally", "graph", "test.index")
_VALIDATION_NODES = 500


def matches(path: Path) -> bool:
    return any(path.glob("ind.*.*"))


def read(path: Path, options: DataOptions) -> Dataset:
    names = sorted({file.name.split(".")[1] for file in path.glob("ind.*.*")})
    if len(names) > 1:
        raise InputError(f"the folder mixes the Planetoid sets {', '.join(names)}.")
    files = {suffix: path / f"ind.{names[0]}.{suffix}" for suffix in SUFFIXES}
    test = number_rows(files["test.index"].read_bytes(), "test.index")[:, 0]
    matrices = {key: _matrix(files[key]) for key in ("y", "allx", "ally", "tx", "ty")}
    if not len(test) == matrices["tx"].shape[0] == matrices["ty"].shape[0]:
        raise InputError("test.index must list one node for each test row.")

    # Test rows are stored in the index file's order, and nodes that it skips have no row at all.
    placed = np.concatenate([np.arange(matrices["allx"].shape[0]), test])
    nodes = int(placed.max()) + 1
    require_memory(64 * nodes, f"test.index: node {nodes - 1:,}")
    rows = np.arange(len(placed))
    placement = sp.csr_array((np.ones(len(rows), np.float32), (placed, rows)), (nodes, len(rows)))
    features = placement @ sp.vstack([matrices["allx"], matrices["tx"]])
    one_hot = (placement @ sp.vstack([matrices["ally"], matrices["ty"]])).toarray()

    lists = read_pickle(files["graph"])
    sources = np.repeat(list(lists), [len(targets) for targets in lists.values()])
    targets = np.array([target for targets in lists.values() for target in targets])
    edges, notes = clean_edges(sources, targets, np.array([nodes]))
    trained = matrices["y"].shape[0]
    validated = min(trained + _VALIDATION_NODES, matrices["allx"].shape[0])
    return Dataset(
        edges,
        Features.of(nodes, features),
        Labels.classes(one_hot.argmax(axis=1), one_hot.any(axis=1)),
        splits=(Split.of(np.arange(trained), np.arange(trained, validated), test),),
        metric="accuracy",
        notes=tuple(notes),
    )


def _matrix(path: Path) -> Matrix:
    content = read_pickle(path)
    if isinstance(content, SparseFields):
        fields = vars(content)
        return checked_csr(fields["data"], fields["indices"], fields["indptr"], fields["_shape"])
    return sp.csr_array(content)

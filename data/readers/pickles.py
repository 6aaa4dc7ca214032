"""Unpickling that builds arrays and plain containers, and can run nothing else."""

import codecs
import collections
import copyreg
import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError


class SparseFields:
    """Receives a pickled CSR matrix's fields, so that scipy sees them only once checked."""


def _tensor_storage(content: bytes) -> Any:
    import torch

    return torch.load(io.BytesIO(content), weights_only=True)


def _rebuild_tensor(*arguments: Any) -> Any:
    import torch

    return torch._utils._rebuild_tensor_v2(*arguments)


_ALLOWED: dict[tuple[str, str], Any] = {
    ("numpy", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy", "_frombuffer"): np.empty(1).__reduce_ex__(5)[0],
    ("numpy", "scalar"): np.float32(0).__reduce__()[0],
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("scipy", "csr_matrix"): SparseFields,
    ("scipy", "csr_array"): SparseFields,
    ("collections", "defaultdict"): collections.defaultdict,
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("_codecs", "encode"): codecs.encode,
    ("copy_reg", "_reconstructor"): vars(copyreg)["_reconstructor"],
    ("torch", "_load_from_bytes"): _tensor_storage,
    ("torch", "_rebuild_tensor_v2"): _rebuild_tensor,
    **{(m, kind.__name__): kind for m in ("builtins", "__builtin__") for kind in (list, object)},
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = (module.partition(".")[0], name)
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return _ALLOWED[key]


def read_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _DataUnpickler(file, encoding="latin1").load()
        except (pickle.UnpicklingError, EOFError, ValueError, TypeError) as error:
            raise InputError(f"{path.name}: not a whole pickle of plain data ({error}).") from None

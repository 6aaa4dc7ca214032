"""A device that needs no GPU: its tensors claim to be on `meta`, and hold real ones on the CPU.

It refuses to mix devices, and counts the copies each way. It says nothing of CUDA's own kernels.
"""

from collections import Counter

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

DEVICE, HOST = torch.device("meta"), torch.device("cpu")
aten = torch.ops.aten
# The host must wait for these, to learn a value or the size of the result.
_WAITS = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.bincount, aten.equal}


class Placed(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        strides = {"strides": held.stride()} if held.layout == torch.strided else {}
        self = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **strides
        )
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise RuntimeError("a stand-in tensor was used outside `StandIn`")


class SparseStandIn(TorchFunctionMode):
    """A wrapper cannot have a sparse layout, so sparse operations are unwrapped before dispatch."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        sparse = (torch.sparse_csr_tensor, torch.sparse.sampled_addmm)
        if function in sparse and any(isinstance(each, Placed) for each in args):
            assert all(isinstance(a, Placed) for a in args if isinstance(a, torch.Tensor))
            return Placed(function(*(getattr(a, "held", a) for a in args), **kwargs or {}))
        if function is torch.Tensor.values and isinstance(args[0], Placed):
            return Placed(args[0].held.values())
        return function(*args, **kwargs or {})


class StandIn(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.copies = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        placed = [isinstance(each, Placed) for each in tensors]
        lands = kwargs.get("device") == DEVICE if kwargs.get("device") else any(placed)
        if not (lands or any(placed)):
            return function(*args, **kwargs)
        kind = function.overloadpacket
        if kind is aten._to_copy or kind is aten.copy_:
            lands, left = (lands, placed[0]) if kind is aten._to_copy else placed
            self.copies["to" if lands else "back"] += lands != left
        elif any(each.ndim for each, there in zip(tensors, placed, strict=True) if not there):
            raise RuntimeError(f"{function} was given tensors on two devices")
        masked = kind is aten.index and any(each.dtype == torch.bool for each in tensors[1:])
        unsized = function is aten.repeat_interleave.Tensor and "output_size" not in kwargs
        self.copies["back"] += kind in _WAITS or masked or unsized

        def unwrapped(value):
            return HOST if isinstance(value, torch.device) else getattr(value, "held", value)

        out = function(*tree_map(unwrapped, args), **tree_map(unwrapped, kwargs))
        if not lands:
            return args[0] if kind is aten.copy_ else out
        out = tree_map(lambda each: Placed(each) if isinstance(each, torch.Tensor) else each, out)
        return return_and_correct_aliasing(function, args, kwargs, out)

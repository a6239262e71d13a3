"""A stand-in for a GPU: its tensors are in main memory, but it refuses what a real one does."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("mps")
ACROSS_DEVICES = {"copy_", "_has_compatible_shallow_copy_type", "__set__"}


def on_device(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "simulated", False)


def placed(result):
    for tensor in (leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)):
        with torch._C.DisableTorchFunction():
            tensor.untyped_storage().simulated = True
    return result


class Scripted(TorchDispatchMode):
    """TorchScript, in which geoopt is written, is seen only at this level."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        there = any(isinstance(leaf, Tensor) and on_device(leaf) for leaf in tree_leaves(args))
        return placed(result) if there and function is not torch.ops.aten.copy_.default else result


class SimulatedDevice(TorchFunctionMode):
    """Within it, "mps" is that stand-in. `operations` counts those that ran there."""

    operations = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu"):
            return self._move(args[0], *(["cpu"] if name == "cpu" else args[1:]), **kwargs)
        if name in ACROSS_DEVICES or name == "_parse_to":
            return function(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        there = any(map(on_device, tensors))
        if there and name in ("numpy", "__array__"):
            raise TypeError("Copy the tensor to the CPU first.")
        if name in ("__getitem__", "__setitem__") and on_device(args[0]):
            tensors = [args[0], *(a for a in args[2:] if isinstance(a, Tensor))]  # Any index does.
        if there and any(tensor.ndim and not on_device(tensor) for tensor in tensors):
            raise RuntimeError(f"{name} got tensors on two devices.")
        if kwargs.get("device") is not None:
            there, kwargs["device"] = torch.device(kwargs["device"]).type == DEVICE.type, "cpu"
        result = function(*args, **kwargs)
        if there and getattr(result, "dtype", None) == torch.float64:
            raise TypeError("The device has no float64.")
        self.operations += there
        return placed(result) if there else result

    def _attribute(self, getter, tensor):
        value = getter(tensor)
        if not on_device(tensor):
            return value
        return DEVICE if isinstance(value, torch.device) else placed(value)

    def _move(self, tensor, *args, **kwargs):
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        there = on_device(tensor) if device is None else device.type == DEVICE.type
        moved = tensor.to(dtype or tensor.dtype, copy=there != on_device(tensor))
        if there and moved.dtype == torch.float64:
            raise TypeError("The device has no float64.")
        moved.untyped_storage().simulated = False
        return placed(moved) if there else moved

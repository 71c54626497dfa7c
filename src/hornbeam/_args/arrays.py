"""Any array, tensor or nested list as a NumPy array, without copying floats."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hornbeam._args.scalars import MAX_VOCABULARY, brief
from hornbeam._core.base.dlpack import relabel_bfloat16

Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_CONVERTED = 2**30
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])  # NumPy has none, so the bits travel under a name
_USUAL = frozenset(map(np.dtype, "efd"))
_HOST_DEVICES = (1, 3, 11)  # DLPack's CPU, and main memory pinned by CUDA or ROCm


class _Exporter:
    """Hands a tensor to NumPy, passing bfloat16 off as uint16."""

    is_bfloat16 = False

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.tensor.__dlpack__(**options)
        self.is_bfloat16 = relabel_bfloat16(capsule)
        return capsule


def _from_torch(name: str, tensor: Any) -> Array:
    """Through `numpy()`, after which torch refuses to move the memory. With DLPack it would."""
    if not tensor.is_cpu:
        raise _elsewhere(name)
    torch = sys.modules["torch"]
    try:
        if tensor.dtype is torch.bfloat16:
            bits = tensor.detach().resolve_neg().view(torch.int16).numpy()
            return np.asarray(bits).view(BFLOAT16)
        return np.asarray(tensor.numpy(force=True))
    except (RuntimeError, TypeError) as error:
        raise TypeError(f"{name} cannot be read as an array: {error}") from error


def _from_unified_memory(name: str, tensor: Any) -> Array:
    """MLX says that its arrays are on the GPU, but they offer a buffer too."""
    try:
        view = memoryview(tensor)
    except (TypeError, BufferError):
        raise _elsewhere(name) from None
    if view.itemsize == 2 and view.format in ("bfloat16", "B"):  # it has no standard code
        bits = view if view.c_contiguous else view.tobytes()
        return np.frombuffer(bits, BFLOAT16).reshape(view.shape or ())
    return np.asarray(view)


def _from_tensor(name: str, tensor: Any) -> Array:
    if hasattr(tensor, "resolve_neg"):
        return _from_torch(name, tensor)
    if tensor.__dlpack_device__()[0] not in _HOST_DEVICES:
        return _from_unified_memory(name, tensor)
    exporter = _Exporter(tensor)
    try:
        array = np.from_dlpack(exporter)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} cannot be read through DLPack: {error}") from error
    return array.view(BFLOAT16) if exporter.is_bfloat16 else array


def _elsewhere(name: str) -> TypeError:
    return TypeError(f"{name} is on another device; move it to the CPU first, as with .cpu()")


def is_array(value: Any) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__array__")


def as_array(name: str, value: Any) -> Array:
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ndarray):
        if hasattr(value, "mask"):
            raise TypeError(f"{name} is a masked array; say what it hides with .filled(value)")
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        return _from_tensor(name, value)
    if isinstance(value, list | tuple) and value and hasattr(value[0], "__dlpack__"):
        value = [as_array(name, part) for part in value]
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length, got {brief(value)}") from error


def as_floats(name: str, value: Any) -> Array:
    """Return an array of a float type that the kernels read."""
    if type(value) is np.ndarray and value.dtype in _USUAL:
        return value
    array = as_array(name, value)
    dtype = array.dtype
    if dtype.char in "fde" or dtype == BFLOAT16:
        return array
    if dtype.name == "bfloat16":  # from ml_dtypes
        return array.view(BFLOAT16)
    if dtype.kind in "iu":
        if array.size > MAX_CONVERTED:
            raise ValueError(
                f"{name} has {array.size:,} integers, past the limit of {MAX_CONVERTED:,} that are "
                "converted; pass floats, which are read in place"
            )
        return array.astype(np.float64)
    found = f"dtype {dtype}" if is_array(value) else brief(value)
    raise TypeError(f"{name} must hold floats of up to 64 bits or integers, got {found}")


def as_float64(array: Array) -> Floats:
    """Return the values of an array from `as_floats`."""
    if array.dtype == BFLOAT16:
        array = (array.view(np.uint16).astype(np.uint32) << np.uint32(16)).view(np.float32)
    with np.errstate(invalid="ignore"):  # a signalling NaN is reported like any other, later
        return array.astype(np.float64, copy=False)


def as_integers(name: str, value: Any, most: int = MAX_VOCABULARY - 1) -> Integers:
    """Return a flat list of integers from 0 to `most`: token ids, unless told otherwise."""
    array = as_array(name, value)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be a flat list of integers, got {brief(value)}")
    if array.size and (array.min() < 0 or array.max() > most):
        at = np.flatnonzero((array < 0) | (array > most))[0]
        raise ValueError(f"{name}[{at}] must be from 0 to {most:,}, got {array[at]}")
    return array.astype(np.int64)

"""The one thing that NumPy's DLPack reader lacks."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t

cdef enum:
    UNSIGNED = 1
    BFLOAT = 4

# The leading fields of DLPack's DLTensor and DLManagedTensorVersioned.
cdef struct Tensor:
    void* data
    int32_t device_type, device_id, ndim
    uint8_t code, bits
    uint16_t lanes

cdef struct Versioned:
    uint32_t major, minor
    void* manager
    void* deleter
    uint64_t flags
    Tensor tensor


def relabel_bfloat16(capsule):
    """If the capsule holds bfloat16, make it say uint16 and return True."""
    cdef Tensor* tensor
    cdef Versioned* versioned
    if PyCapsule_IsValid(capsule, "dltensor"):
        tensor = <Tensor*>PyCapsule_GetPointer(capsule, "dltensor")
    elif PyCapsule_IsValid(capsule, "dltensor_versioned"):
        versioned = <Versioned*>PyCapsule_GetPointer(capsule, "dltensor_versioned")
        if versioned.major != 1:
            return False
        tensor = &versioned.tensor
    else:
        raise BufferError("__dlpack__ did not return a fresh DLPack capsule")
    if tensor.code != BFLOAT or tensor.bits != 16:
        return False
    tensor.code = UNSIGNED
    return True

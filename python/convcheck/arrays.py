"""Arrays of NumPy, PyTorch and JAX, and convcheck's names for their types."""

import sys
from typing import Any

import numpy as np

# NumPy's names, or those of ml_dtypes.
DTYPE_NAMES = {
    "pred": "bool",
    "s8": "int8",
    "u8": "uint8",
    "s32": "int32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}
TYPE_NAMES = {dtype: name for name, dtype in DTYPE_NAMES.items()}
BEYOND_NUMPY = ("bf16", "f8e4m3fn", "f8e5m2")


def dtype(type_name: str) -> np.dtype:
    """The dtype for a name such as "bf16"."""
    if type_name not in BEYOND_NUMPY:
        return np.dtype(DTYPE_NAMES[type_name])
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, DTYPE_NAMES[type_name]))


def to_numpy(array: Any) -> np.ndarray:
    """The same values in the same type, from any device."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(array, torch.Tensor):
        array = np.asarray(array)
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    type_name = TYPE_NAMES.get(str(array.dtype).removeprefix("torch."))
    if type_name not in BEYOND_NUMPY:
        return array.numpy(force=True)
    bits = torch.uint8 if array.element_size() == 1 else torch.int16
    return array.detach().view(bits).numpy(force=True).view(dtype(type_name))

"""NumPy's types by name. Importing ml_dtypes takes longer than a small run, so it waits until one is needed."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

LLVM_NAMES = {"half": "float16", "bfloat": "bfloat16", "float": "float32", "double": "float64"}


def numpy_type(name: str) -> np.dtype[Any]:
    """The type that NumPy, ml_dtypes or LLVM calls `name`."""
    name = LLVM_NAMES.get(name, name)
    if name.startswith(("bfloat", "float8", "float6", "float4")) and name != "float64":
        importlib.import_module("ml_dtypes")  # which teaches NumPy its names
    return np.dtype(name)

from typing import Any

import numpy as np


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        # It teaches NumPy the name, but takes several times as long to import as all the rest.
        import ml_dtypes  # noqa: F401
    return np.dtype(name)

from typing import Any

import numpy as np


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # It takes several times as long to import as all the rest.

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)

"""Factors each matrix of matrices.npz into factors.npz, and prints which library did.

`cuprum accuracy --linalg` runs this. Each key starts with the name of its operation.
"""

import importlib
from typing import Any

numpy: Any = importlib.import_module("numpy")
try:
    xp: Any = importlib.import_module("cupy")
    xp.zeros(1)
    library = f"cuSOLVER, through CuPy {xp.__version__}"
except Exception:  # CuPy is missing, or has no GPU.
    xp, library = numpy, f"LAPACK, through NumPy {numpy.__version__}, which computes f32 in f64"

factors = {}
for key, matrix in numpy.load("matrices.npz").items():
    operation, a = key.split("-")[0], xp.asarray(matrix)
    arguments = [xp.ones((len(a), 1), a.dtype)] if operation == "solve" else []
    found = getattr(xp.linalg, operation)(a, *arguments)
    for number, factor in enumerate(found if isinstance(found, tuple) else [found]):
        factors[f"{key}-{number}"] = factor if xp is numpy else factor.get()
numpy.savez("factors.npz", **factors)
print(library)

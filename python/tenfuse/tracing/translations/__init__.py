"""NumPy's functions as calls of the builder. Importing a module registers its translations."""

from tenfuse.tracing.translations import (
    creation,
    elementwise,
    indexing,
    layout,
    ordering,
    products,
    reductions,
    ufuncs,
)

__all__ = [
    "creation",
    "elementwise",
    "indexing",
    "layout",
    "ordering",
    "products",
    "reductions",
    "ufuncs",
]

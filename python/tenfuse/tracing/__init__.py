"""`tenfuse.jit`: runs a NumPy function on stand-ins for its arguments, which call a NetBuilder."""

from tenfuse.tracing import translations
from tenfuse.tracing.control import cond, while_loop
from tenfuse.tracing.jitted import Jitted, jit

__all__ = ["Jitted", "cond", "jit", "translations", "while_loop"]

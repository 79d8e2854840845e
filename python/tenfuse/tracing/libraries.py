"""Tells the user's code, whose globals are watched, from that of libraries, which is left alone."""

import sys
import sysconfig

_FOLDERS = tuple(sysconfig.get_paths()[key] for key in ("stdlib", "purelib", "platlib"))


def package_of(module: str | None) -> str:
    return (module or "").partition(".")[0]


def is_library(module: str | None, own_package: str) -> bool:
    """The package that the jitted function is in is the user's, even if it is installed."""
    package = package_of(module)
    if package in ("numpy", "tenfuse", *sys.builtin_module_names):
        return True
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    return package != own_package and (path.startswith(_FOLDERS) or "site-packages" in path)

"""Quark/gluon jet taggers from impure samples, with no per-jet labels."""

from importlib import import_module
from typing import Any

import lazy_loader

# The public names are in __init__.pyi. Each loads its module on first use.
_get_public_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    return _get_public_name(name)

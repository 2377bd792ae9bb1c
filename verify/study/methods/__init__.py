"""The analyses that a study can apply. A subclass of `Method` in any file here registers itself."""

from importlib import import_module
from pkgutil import iter_modules

from .base import TREATMENT, Estimate, Method, Setting

for _module in iter_modules(__path__):
    import_module(f".{_module.name}", __name__)

__all__ = ["TREATMENT", "Estimate", "Method", "Setting"]

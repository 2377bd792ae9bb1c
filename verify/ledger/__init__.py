"""The built-in claims: a package for each source document, and a module for each part of it.

A module with `CLAIMS` and a `CHAPTER`, or with `ERRATA`, is found by itself. Modules run and are
reported in the order of their names.
"""

import importlib
import pkgutil
from dataclasses import replace
from functools import cache
from types import ModuleType

from ..claims import Claim
from ..evidence import Erratum


def _modules() -> list[ModuleType]:
    names = [module.name for module in pkgutil.walk_packages(__path__, f"{__name__}.")]
    names.sort(key=lambda name: (".sinha." not in name, name))
    return [importlib.import_module(name) for name in names]


@cache
def built_in_claims() -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    for module in _modules():
        for claim in getattr(module, "CLAIMS", ()):
            if claim.id in claims:
                raise ValueError(f"{module.__name__} declares {claim.id} a second time")
            claims[claim.id] = replace(
                claim, chapter=module.CHAPTER, target=claim.id, built_in=True
            )
    return claims


def errata() -> list[Erratum]:
    return [erratum for module in _modules() for erratum in getattr(module, "ERRATA", ())]

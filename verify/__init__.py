"""Claims, Monte Carlo tests and calibration.

Each name loads on first use, so that a command or a worker imports only the part that it runs.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .analysis import Analysis
    from .assertions import assert_calibrated, assert_follows, check_paths
    from .assumptions import check
    from .bootstrap import bootstrap_test
    from .calibration import calibrate
    from .claims import Claim, check_claim, claim, load_claims
    from .evidence import ClaimResult, Run, Verdict
    from .identifiability import identifiability
    from .predictive import predictive_check
    from .study import run_study
    from .suite import run

__all__ = [
    "Analysis",
    "Claim",
    "ClaimResult",
    "Run",
    "Verdict",
    "assert_calibrated",
    "assert_follows",
    "bootstrap_test",
    "calibrate",
    "check",
    "check_claim",
    "check_paths",
    "claim",
    "identifiability",
    "load_claims",
    "predictive_check",
    "run",
    "run_study",
]
_HOMES = {
    "Analysis": "analysis",
    "assert_calibrated": "assertions",
    "assert_follows": "assertions",
    "check_paths": "assertions",
    "check": "assumptions",
    "bootstrap_test": "bootstrap",
    "calibrate": "calibration",
    "Claim": "claims",
    "check_claim": "claims",
    "claim": "claims",
    "load_claims": "claims",
    "ClaimResult": "evidence",
    "Run": "evidence",
    "Verdict": "evidence",
    "identifiability": "identifiability",
    "predictive_check": "predictive",
    "run_study": "study",
    "run": "suite",
}


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name in _HOMES:
            return getattr(import_module(f".{_HOMES[name]}", __name__), name)
        if name.isidentifier() and find_spec(f".{name}", __name__):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the module `identifiability` must not hide the function of that name.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *__all__})


sys.modules[__name__].__class__ = _Package

"""Figures, PDF and JSON. Each name loads on first use, since matplotlib is slow to import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .assessment import check_document
    from .figures import figure
    from .fit_json import fit_record
    from .fit_report import fit_document
    from .maths import to_typst
    from .notation import to_latex
    from .pdf import write_pdf
    from .records import write_json
    from .study import study_document
    from .verification import run_document

__all__ = [
    "check_document",
    "figure",
    "fit_document",
    "fit_record",
    "run_document",
    "study_document",
    "to_latex",
    "to_typst",
    "write_json",
    "write_pdf",
]
_HOMES = {
    "check_document": "assessment",
    "figure": "figures",
    "fit_document": "fit_report",
    "fit_record": "fit_json",
    "run_document": "verification",
    "study_document": "study",
    "to_latex": "notation",
    "to_typst": "maths",
    "write_json": "records",
    "write_pdf": "pdf",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)

"""A document as a PDF. It reaches the one Typst template as JSON, so no text is read as markup."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib as mpl
import typst
from matplotlib.ft2font import FT2Font

from ..model.files import FilePath, replacing
from ..verify.charts import Chart, ErrorMap
from ..verify.runner import Progress, run_tasks, silent
from .arithmetic import UnknownNodeError
from .document import Document, Math, Span
from .figures import map_key, svg
from .maths import to_typst
from .text import printable

_FONTS = Path(mpl.get_data_path(), "fonts", "ttf")
_PANELS_A_FIGURE = 12
"""A longer chart is drawn in parts, so that it can run over pages."""
_PANELS_A_WORKER = 100
"""With fewer, starting a worker takes longer than it saves."""


def write_pdf(
    document: Document, path: FilePath, jobs: int = 1, progress: Progress = silent
) -> None:
    """Typeset a document. The same document gives the same bytes."""
    parts = [part for b in document.blocks if isinstance(b, Chart) for part in _parts(b)]
    workers = min(jobs, 1 + sum(len(part.panels) for part in parts) // _PANELS_A_WORKER)
    drawings = iter(list(run_tasks(svg, parts, workers, "Drawing figures", progress)))
    progress("Typesetting", 0, 1)
    data = json.dumps(_plain(document, drawings), ensure_ascii=False, allow_nan=False)
    glyphs = FT2Font(str(_FONTS / "DejaVuSans.ttf")).get_charmap()
    content = typst.compile(
        Path(__file__).with_name("template.typ").read_bytes(),
        sys_inputs={"document": data},
        font_paths=[_FONTS],  # pyright: ignore[reportArgumentType]
        # The machine's own fonts are searched only for a script that the bundled ones lack.
        ignore_system_fonts=all(ord(letter) in glyphs for letter in set(data)),
        timestamp=0,
    )
    with replacing(path) as draft:
        draft.write_bytes(content)
    progress("Typesetting", 1, 1)


def _parts(chart: Chart) -> list[Chart]:
    starts = range(0, len(chart.panels), _PANELS_A_FIGURE)
    return [
        Chart("", chart.panels[start : start + _PANELS_A_FIGURE], chart.height) for start in starts
    ]


def _plain(item: Any, drawings: Iterator[str]) -> Any:
    """What the template reads. Charts take their drawings in the order in which they come."""
    match item:
        case str():
            return printable(item)
        case None | int() | float():
            return item
        case Math(formula, lead):
            return _math(formula, lead)
        case Chart(caption, panels):
            return {
                "kind": "Chart",
                "caption": printable(caption),
                "narrow": item.is_narrow,
                "parts": [next(drawings) for _ in _parts(item)],
                "key": map_key() if any(isinstance(panel, ErrorMap) for panel in panels) else [],
            }
    if dataclasses.is_dataclass(item):
        fields = {name: _plain(value, drawings) for name, value in vars(item).items()}
        return {"kind": type(item).__name__, **fields}
    return [_plain(part, drawings) for part in item]


def _math(formula: Any, lead: str) -> Any:
    try:
        sources = {"source": to_typst(formula), "breakable": to_typst(formula, breakable=True)}
    except UnknownNodeError:
        # sympy's own text is less handsome but as true, and a long run keeps its report.
        return _plain([f"{lead} ", Span(str(formula), "code")], iter(()))
    return {"kind": "Math", "lead": printable(lead), **sources}

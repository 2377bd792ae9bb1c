"""Lines and tables for a terminal or a notebook, where users' text stays text."""

import html
from typing import Any

import pandas as pd

from ...model.display import Content
from ..text import printable

_MOST_ROWS = 200


def _number(value: Any) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


_TABLE: dict[str, Any] = {"float_format": _number, "na_rep": "-", "max_rows": _MOST_ROWS}


def as_text(content: Content) -> str:
    parts = [x if isinstance(x, str) else _aligned(x) for x in content if len(x)]
    return printable("\n".join(parts))


def _aligned(frame: pd.DataFrame) -> str:
    """With words set flush left, where pandas sets everything flush right."""
    padded, titles = frame.copy(), {}
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            words = [printable(str(x)) for x in column.astype(object).where(column.notna(), "-")]
            width = max(map(len, [str(name), *words]))
            padded[name], titles[name] = [x.ljust(width) for x in words], str(name).ljust(width)
    text = padded.rename(columns=titles).to_string(**_TABLE)
    return "\n".join(line.rstrip() for line in text.split("\n"))


def as_html(content: Content) -> str:
    def element(at: int, part: str | pd.DataFrame) -> str:
        if not isinstance(part, str):
            return part.to_html(escape=True, **_TABLE)
        style = "white-space: pre-wrap; margin: 0.3em 0" + "; font-weight: bold" * (at == 0)
        return f'<p style="{style}">{html.escape(part)}</p>'

    parts = "".join(element(at, part) for at, part in enumerate(content) if len(part))
    # Notebooks would otherwise set the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{printable(parts)}</div>'

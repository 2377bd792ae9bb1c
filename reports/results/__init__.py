"""Results as text, HTML and figures. Printing a table imports neither `verify` nor matplotlib."""

from typing import TYPE_CHECKING

from ...model.display import Content, Displayed
from .printing import as_html, as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["as_figure", "as_html", "as_reported", "as_text"]


def as_reported(result: Displayed) -> Content:
    from .reported import content

    return content(result)


def as_figure(
    result: Displayed, kind: str | int | None, against: Displayed | None = None
) -> "Figure":
    from .drawing import drawn
    from .kinds import chosen

    return drawn(chosen(result, kind, against))

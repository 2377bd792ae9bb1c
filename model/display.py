"""How every result shows itself: in a terminal, in a notebook and as a figure."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

Content: TypeAlias = Sequence["str | DataFrame"]
"""Lines of plain text, the first a heading, and tables. Empty ones are not shown."""


def forms() -> Any:
    """The module that turns results into text, HTML and figures."""
    from ..reports import results  # the one import against the order of the layers

    return results


class Displayed:
    """A dataclass that builds on this must say `repr=False`."""

    __slots__ = ()

    def _content(self) -> Content:
        """By default, the words that the result's report uses."""
        return forms().as_reported(self)

    def plot(self, kind: str | int | None = None) -> "Figure":
        """The usual figure of this result, or another by name. Save it with `.savefig`."""
        return forms().as_figure(self, kind)

    def _repr_html_(self) -> str:
        return forms().as_html(self._content())

    def __repr__(self) -> str:
        return forms().as_text(self._content())

"""Figures as plain data. Checks say what to show, and `reports` decides how it looks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Series:
    """One curve or set of points. Series of one `group` share a colour."""

    label: str
    x: Sequence[float]
    y: Sequence[float] | None
    style: Literal["line", "thin", "dashed", "step", "points", "cloud"] = "line"
    lower: Sequence[float] | None = None
    """With `upper`, a band around a curve or bars on points. With no `y`, the band alone."""
    upper: Sequence[float] | None = None
    group: int = 0


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_x: bool = False
    log_y: bool = False
    x_names: Sequence[str] = ()
    """Names for the values 0, 1, 2 and so on, in place of numbers."""
    y_names: Sequence[str] = ()
    """As `x_names`, for a chart of one panel."""
    x_range: tuple[float, float] | None = None
    """Values that the axis reaches, whatever the series do."""


@dataclass(frozen=True)
class ErrorMap:
    """A relative error over a grid: `errors[j][i]` belongs to `x[i]` and `y[j]`."""

    title: str
    x_label: str
    y_label: str
    x: Sequence[float]
    y: Sequence[float]
    errors: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Chart:
    """A figure. Titles, labels and the caption are plain text."""

    caption: str
    panels: Sequence[Panel | ErrorMap]
    height: float | None = None
    """Of each panel, in inches. A chart that states it takes a whole line."""

    @property
    def is_narrow(self) -> bool:
        return len(self.panels) == 1 and self.height is None

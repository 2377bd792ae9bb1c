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
    style: Literal["line", "dashed", "step", "points"] = "line"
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

"""Parts that the charts of several results share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...model.symbols import Floats
from ...verify.charts import Chart, Panel, Series
from ..text import number

GREY = 7
MOST_POINTS = 1200
Groups = list[tuple[str, Any]]
"""Each group's label, and the positions of its subjects."""


def setting(name: Any, value: Any) -> str:
    return name and f"{name} = {number(value) if isinstance(value, float) else value}"


def groups_of(covariates: pd.DataFrame) -> Groups:
    """The subjects by the first covariate that has two or three values."""
    for name, column in covariates.items():
        if column.nunique() in (2, 3) and not column.hasnans:
            codes, levels = pd.factorize(column, sort=True)
            return [(setting(name, x), np.flatnonzero(codes == k)) for k, x in enumerate(levels)]
    return [("", np.arange(len(covariates)))]


def spread(items: Any, most: int) -> Any:
    """At most this many, evenly from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def dots(label: str, x: Any, y: Any, group: int = 0, style: Any = "points") -> Series:
    """In a large study, the extremes of y and an even sample between them."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    order = np.argsort(y, kind="stable")
    kept = np.unique(np.concatenate([order[:50], spread(order, MOST_POINTS), order[-50:]]))
    return Series(label, x[kept].tolist(), y[kept].tolist(), style, group=group)


def segments(left: Any, right: Any, y: Floats) -> tuple[list[float], list[float]]:
    """Level lines as one curve with gaps."""
    return np.column_stack([left, right, y * np.nan]).ravel().tolist(), y.repeat(3).tolist()


def level(x: Any, y: float, label: str = "") -> Series:
    return Series(label, [float(np.min(x)), float(np.max(x))], [y, y], "dashed", group=GREY)


def upright(x: float, rows: int, label: str = "") -> Series:
    """A line of reference across a chart that has a row for each name."""
    return Series(label, [x, x], [-0.5, rows - 0.5], "dashed", group=GREY)


def reaching(x: float, *heights: float) -> list[Series]:
    """Lines of one point draw nothing, but stretch the axes."""
    return [Series("", [x], [y]) for y in heights]


def by_name(
    caption: str, x_label: str, names: Sequence[str], series: list[Series], log: bool = False
) -> Chart:
    """A chart with a row for each name, the first at the top. `rows` gives their heights."""
    ends = reaching(next((x for one in series for x in one.x if x > 0), 1), -0.5, len(names) - 0.5)
    panel = Panel("", x_label, "", [*series, *ends], log_x=log, y_names=names[::-1])
    return Chart(caption, [panel], height=0.3 + 0.19 * len(names))


def rows(count: int) -> Floats:
    return np.arange(count, dtype=float)[::-1]


def forest(
    caption: str,
    x_label: str,
    fits: Mapping[str, Any],
    ratios: bool = False,
    absent: str = "no estimate",
) -> Chart:
    """Estimates and intervals from summaries by label; as `ratios`, their exponentials."""
    names = list(dict.fromkeys(name for summary in fits.values() for name in summary.index))
    series, estimated = [upright(1.0 * ratios, len(names))], np.zeros(len(names), bool)
    for k, (label, summary) in enumerate(fits.items()):
        found = summary.reindex(names)[["lower", "estimate", "upper"]].to_numpy(float).T
        with np.errstate(over="ignore"):
            lower, estimate, upper = np.exp(found) if ratios else found
        y = rows(len(names)) + 0.3 * ((len(fits) - 1) / 2 - k)
        series += [Series("", *segments(lower, upper, y), group=k), dots(label, estimate, y, k)]
        estimated |= ~np.isnan(estimate)
    names = [x + f" ({absent})" * (not y) for x, y in zip(names, estimated, strict=True)]
    return by_name(caption, x_label, names, series, ratios)

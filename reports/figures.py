"""Charts as matplotlib figures. Layouts are fixed, because fitting one costs more than drawing."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedFormatter, FixedLocator, LogLocator, MaxNLocator, NullLocator

from ..verify.charts import Chart, ErrorMap, Panel, Series
from .text import number, printable

# Okabe and Ito's colours. Groups differ by marker too, so that they survive a grey print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#666666")
_GREY = -1
_BAND = 0.2
_MARKERS = "os^Dv<>P"
_STYLE: dict[Any, Any] = {
    "font.size": 7,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 2.6,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "recurra",
}
# In inches. A figure is as wide as a report's text, so that its type is never scaled.
_WIDTH, _LEFT, _RIGHT, _BELOW, _ABOVE, _TEXT_LINE = 6.6, 0.56, 0.1, 0.38, 0.1, 0.125
_LETTERS_PER_INCH, _NAME, _KEY = 18, 3.0, 0.46
_ERROR_EDGES = np.array([0.001, 0.02, 0.1, 0.25, 1])


class ChartFigure(Figure):
    def _repr_svg_(self) -> str:
        """Shows the figure in a notebook, whether or not pyplot was imported."""
        buffer = io.StringIO()
        with _styled():
            self.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
        return buffer.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    """Our style alone: a user's matplotlibrc may, for one, send all text through TeX."""
    with mpl.rc_context(), warnings.catch_warnings():
        # SVG keeps text as text, so whoever shows it can take such a glyph from another font.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        dict.update(mpl.rcParams, {**_DEFAULTS, **_STYLE})
        yield


_DEFAULTS = {key: value for key, value in dict.items(mpl.rcParamsDefault) if key != "backend"}


def svg(chart: Chart) -> str:
    """A chart for a report, where one with a single panel takes half a line."""
    inches = _WIDTH / 2 - 0.1 if chart.is_narrow else _WIDTH
    return figure(chart, inches, key=False)._repr_svg_()  # a report has one key for all its parts


def figure(chart: Chart, inches: float = _WIDTH, key: bool = True) -> ChartFigure:
    """The chart's panels on a grid, above one legend. The caption is left to the caller."""
    count = len(chart.panels)
    columns = {0: 1, 1: 1, 2: 2, 4: 2}.get(count, 3)
    rows = math.ceil(count / columns)
    cell = min(inches / columns, inches if chart.height else 4.2)
    width, height = cell - _LEFT - _RIGHT, 1.4 if columns < 3 else 1.3 if rows < 3 else 0.9
    names = [x for panel in chart.panels if isinstance(panel, Panel) for x in panel.y_names]
    indent = min(max(map(len, names), default=0) / _LETTERS_PER_INCH, _NAME) - 0.3 * bool(names)
    width, height = width - indent, chart.height or height
    titles = [_wrapped(panel.title, cell - 0.3 + 0.3 * (columns < 3)) for panel in chart.panels]
    above = _ABOVE + _TEXT_LINE * max((len(title.splitlines()) for title in titles), default=0)
    entries = _legend_entries(chart)
    widths = [len(series.label) / _LETTERS_PER_INCH + 0.4 for series in entries]
    across = max(1, len(entries) if sum(widths) < inches else int(inches / max(widths)))
    key = key and any(isinstance(panel, ErrorMap) for panel in chart.panels)
    legend = 0.15 * math.ceil(len(entries) / across)
    total = 0.02 + legend + _KEY * key + rows * (_BELOW + height + above)
    one_quantity = len({panel.y_label for panel in chart.panels}) == 1
    with _styled():
        drawn = ChartFigure(figsize=(inches, total))
        for index, (panel, title) in enumerate(zip(chart.panels, titles, strict=True)):
            row, column = divmod(index, columns)
            left = (inches - columns * cell) / 2 + column * cell + _LEFT + indent
            bottom = total - (row + 1) * (height + above) - row * _BELOW
            axes = drawn.add_axes((left / inches, bottom / total, width / inches, height / total))
            if isinstance(panel, ErrorMap):
                _draw_map(axes, panel, width, height)
            else:
                _draw_panel(axes, panel, width)
            y_label = "" if one_quantity and column else panel.y_label
            _caption_axes(axes, title, panel.x_label, y_label, width, height)
        if key:
            _draw_key(drawn.add_axes((0.2, (legend + _KEY - 0.1) / total, 0.6, 0.08 / total)))
        if entries:
            drawn.legend(
                [_sample(series) for series in entries],  # pyright: ignore[reportArgumentType]
                [_wrapped(series.label, inches - 0.5, lines=1) for series in entries],
                loc="lower center",
                ncols=across,
                frameon=False,
                borderaxespad=0,
                borderpad=0.1,
                columnspacing=1.2,
                handletextpad=0.4,
            )
    return drawn


def _caption_axes(axes: Axes, title: str, x: str, y: str, width: float, height: float) -> None:
    """Given positions spare matplotlib from measuring every tick label."""
    overhangs = max(map(len, title.split("\n"))) > width * _LETTERS_PER_INCH
    axes.set_title(title, x=0.5 - 0.1 * overhangs / width, y=1, pad=5, fontsize=7)
    axes.set_xlabel(_wrapped(x, width + 0.2, lines=1))
    axes.xaxis.set_label_coords(0.5, -0.19 / height)
    y = _wrapped(y, height + 0.4)
    ticks = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
    half = 0.06 * len(y.splitlines())
    indent = min(0.11 + 0.056 * max(map(len, ticks), default=0) + half, _LEFT - half)
    axes.set_ylabel(y, va="center", linespacing=1)
    axes.yaxis.set_label_coords(-indent / width, 0.5)


def _wrapped(text: str, inches: float, lines: int = 2) -> str:
    letters, joined = int(inches * _LETTERS_PER_INCH), printable(text).replace(" = ", "\0=\0")
    return textwrap.fill(joined, letters, max_lines=lines, placeholder="…").replace("\0", " ")


def _legend_entries(chart: Chart) -> list[Series]:
    """One series for each label. A label that several groups share is shown once, in grey."""
    alike: dict[tuple[str, str], list[Series]] = {}
    for panel in chart.panels:
        for series in panel.series if isinstance(panel, Panel) else ():
            alike.setdefault((series.label, series.style), []).append(series)
    entries = [
        replace(first, group=_GREY) if any(x.group != first.group for x in others) else first
        for first, *others in alike.values()
        if first.label
    ]
    return sorted(entries, key=lambda series: series.group == _GREY)


def _look(series: Series) -> dict[str, Any]:
    styles: dict[str, dict[str, Any]] = {
        "line": {},
        "thin": {"linewidth": 0.4},
        "dashed": {"linestyle": (0, (4, 2))},
        "step": {"drawstyle": "steps-post"},
        "points": {"linestyle": "", "marker": _MARKERS[series.group % len(_MARKERS)]},
    }
    styles["cloud"] = styles["points"] | {"alpha": 0.55, "markeredgewidth": 0}
    return {"color": COLOURS[series.group % len(COLOURS)], **styles[series.style]}


def _sample(series: Series) -> tuple[Artist, ...]:
    look = _look(series)
    band = series.lower is not None and series.style != "points"
    parts: list[Artist] = [Patch(color=look["color"], alpha=_BAND, lw=0)] if band else []
    return (*parts, Line2D([], [], **look)) if series.y is not None or not band else (*parts,)


def _finite(values: Any, log: bool) -> np.ndarray:
    """The values, with a gap at each that the axis cannot show."""
    array = np.asarray(values, dtype=float)
    return np.where(np.isfinite(array) & ((array > 0) | (not log)), array, np.nan)


def _draw_panel(axes: Axes, panel: Panel, width: float) -> None:
    for series in panel.series:
        _draw_series(axes, series, panel)
    if panel.x_range:
        axes.update_datalim([(x, 0) for x in panel.x_range], updatey=False)
    whole = all(float(x).is_integer() for series in panel.series for x in series.x)
    _ticks(axes.xaxis, panel.log_x, 5 if width < 2 else 6, whole)
    _ticks(axes.yaxis, panel.log_y, 5, whole=False)
    across = (width + 0.3) / max(len(panel.x_names), 1)
    for axis, names, room in (
        (axes.xaxis, panel.x_names, across),
        (axes.yaxis, panel.y_names, _NAME),
    ):
        if names and room > 0.2:
            axis.set_major_locator(FixedLocator(range(len(names))))
            axis.set_major_formatter(FixedFormatter([_shortened(name, room) for name in names]))


def _shortened(text: str, inches: float) -> str:
    text, letters = printable(text), int(inches * _LETTERS_PER_INCH)
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _draw_series(axes: Axes, series: Series, panel: Panel) -> None:
    look, x = _look(series), _finite(series.x, panel.log_x)
    if series.lower is not None and series.upper is not None:
        lower, upper = _finite(series.lower, False), _finite(series.upper, panel.log_y)
        if panel.log_y:  # an interval that reaches zero runs off the foot of the axes
            lower = np.maximum(lower, 0)
        if series.style == "points":
            bars = np.column_stack([lower, upper, np.full_like(x, np.nan)]).ravel()
            axes.plot(np.repeat(x, 3), bars, color=look["color"], linewidth=0.7)
        else:
            step = "post" if series.style == "step" else None
            axes.fill_between(x, lower, upper, step=step, color=look["color"], alpha=_BAND, lw=0)
    if series.y is not None:
        axes.plot(x, _finite(series.y, panel.log_y), **look)


def _ticks(axis: Axis, log: bool, most: int, whole: bool) -> None:
    """Few ticks, labelled without mathtext, which is slow to parse."""
    axes, name = axis.axes, axis.axis_name  # pyright: ignore[reportAttributeAccessIssue]
    if log and np.isfinite(axis.get_minpos()):
        axes.set(**{f"{name}scale": "log"})
    low, high = getattr(axes, f"get_{name}lim")()
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=3 - whole)
    if axis.get_scale() == "log" and high > 5 * low:
        locator = LogLocator(subs=(1, 2, 5) if high < 150 * low else (1,), numticks=most + 2)
    places = [place for place in locator.tick_values(low, high) if low <= place <= high]
    _label(axis, places, [number(place, 10) for place in places])
    axis.set_minor_locator(NullLocator())


def _label(axis: Axis, places: list[float], labels: list[str]) -> None:
    axis.set_major_locator(FixedLocator(places))
    axis.set_major_formatter(FixedFormatter([x.replace("-", "\N{MINUS SIGN}") for x in labels]))
    axis.set_tick_params(length=2, width=0.5, pad=2, labelsize=6.5)


def _percent(error: float) -> str:
    if math.isnan(error):
        return ""
    if math.isinf(error):
        return "∞"
    size = abs(100 * error)
    text = f"{size:.1f}" if size < 0.95 else f"{size:.0f}" if size < 9999.5 else number(size, 1)
    return "0" if text == "0.0" else ("\N{MINUS SIGN}" if error < 0 else "+") + text


def _draw_map(axes: Axes, panel: ErrorMap, width: float, height: float) -> None:
    """Equal cells, each shaded by its class of error."""
    errors = np.asarray(panel.errors, dtype=float).reshape(len(panel.y), len(panel.x))
    classes = np.sign(errors) * np.searchsorted(_ERROR_EDGES, np.abs(errors))
    reach = len(_ERROR_EDGES) + 1
    shades = mpl.colormaps["RdBu_r"].with_extremes(bad="#BBBBBB")
    axes.pcolormesh(np.ma.masked_invalid(classes), cmap=shades, vmin=-reach, vmax=reach)
    if width / len(panel.x) > 0.2 and height / len(panel.y) > 0.09:
        for (j, i), error in np.ndenumerate(errors):
            ink = "white" if abs(classes[j, i]) > 3 else "black"
            axes.text(i + 0.5, j + 0.5, _percent(error), size=5.5, c=ink, ha="center", va="center")
    for axis, values, room in (
        (axes.xaxis, panel.x, width / 0.22),
        (axes.yaxis, panel.y, 8 * height),
    ):
        shown = range(0, len(values), math.ceil(len(values) / room))
        _label(axis, [i + 0.5 for i in shown], [number(values[i], 3) for i in shown])


def _draw_key(axes: Axes) -> None:
    colours, edges = zip(*map_key(), strict=True)
    axes.bar(range(len(colours)), 1, width=1, align="edge", color=colours)
    axes.set(xlim=(0, len(colours)), ylim=(0, 1), yticks=[], xlabel="Relative error, %")
    axes.spines[:].set_visible(False)
    _label(axes.xaxis, list(range(1, len(edges))), list(edges[:-1]))


def map_key() -> list[tuple[str, str]]:
    """Each class of an error map, from the most negative: its colour, and its upper edge."""
    reach = len(_ERROR_EDGES) + 1
    edges = [*(-_ERROR_EDGES[::-1]), *_ERROR_EDGES, math.nan]
    shades = mpl.colormaps["RdBu_r"]((np.arange(1 - reach, reach) + reach) / (2 * reach))
    return [(to_hex(shade), _percent(edge)) for shade, edge in zip(shades, edges, strict=True)]

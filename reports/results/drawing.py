"""A chart as a figure that stands alone, which its user may show, change and save."""

import re
import textwrap
from dataclasses import replace

from matplotlib.font_manager import get_font_names
from matplotlib.text import Text

from ...verify.charts import Chart
from ..figures import ChartFigure, figure
from ..text import printable

_WIDTH, _LINE, _LETTERS = 6.0, 0.13, 108
_HEIGHTS = {1: 2.6, 2: 2.0, 4: 1.6}
"""Of a panel, in inches, by the number of panels."""
_ON_SCREEN = 1.4
"""Type that suits a printed page is too small in a notebook."""
_WIDER_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")


class ResultFigure(ChartFigure):
    def _repr_svg_(self) -> str:
        size = re.compile(r'(?<=")[\d.]+(?=pt")')
        return size.sub(lambda x: f"{float(x[0]) * _ON_SCREEN:.0f}", super()._repr_svg_(), 2)


def drawn(chart: Chart) -> ChartFigure:
    made = figure(replace(chart, height=chart.height or _HEIGHTS.get(len(chart.panels))), _WIDTH)
    made.__class__ = ResultFigure
    made.set_dpi(150)
    _caption(made, chart.caption)
    # `savefig` runs under the user's own settings, so each text must carry ours.
    fonts = ["DejaVu Sans", *(name for name in _WIDER_FONTS if name in get_font_names())]
    for text in made.findobj(Text):
        text.set(parse_math=False, usetex=False, fontfamily=fonts)
    return made


def _caption(made: ChartFigure, caption: str) -> None:
    lines, before = textwrap.wrap(printable(caption), _LETTERS), made.get_figheight()
    made.set_figheight(after := before + _LINE * len(lines) + 0.08)
    for axes in made.axes:
        left, bottom, width, height = axes.get_position().bounds
        axes.set_position((left, bottom * before / after, width, height * before / after))
    made.text(0.015, 1 - 0.06 / after, "\n".join(lines), size=7, va="top", color="black")

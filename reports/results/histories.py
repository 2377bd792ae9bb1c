"""The event chart: each subject's history on a line."""

import numpy as np

from ...events import EVENT, EventTable
from ...model.symbols import Floats
from ...verify.charts import Chart, Panel, Series
from ..text import counted
from .shapes import GREY, Groups, dots, segments, spread

_MOST_LINES, _MOST_CAUSES = 50, 5


def event_chart(table: EventTable, groups: Groups, mark: str = "event") -> Chart:
    marked = table.status == EVENT if table.amount is None else table.amount > 0
    mark = mark if table.amount is None else f"visit with a {table.amount_kind} above 0"
    panels, most = [], 0
    for name, members in groups:
        drawn = spread(members[np.argsort(-table.exit[members], kind="stable")], _MOST_LINES)
        line = np.zeros(table.n_subjects)
        line[drawn], most = np.arange(1, len(drawn) + 1), max(most, len(drawn))
        rows = np.flatnonzero(line[table.subject])
        y, events = line[table.subject[rows]], marked[rows]
        xs, ys = segments(table.start[rows], table.stop[rows], y)
        series = [
            Series("under observation", xs, ys, "thin", group=GREY),
            dots(mark * bool(marked.any()), table.stop[rows][events], y[events]),
            *_deaths(table, line),
        ]
        some = f"{len(drawn)} of " * (len(drawn) < len(members))
        title = ": ".join(filter(None, [name, some + counted(len(members), "subject")]))
        panels.append(Panel(title, "time", "subject", series, x_range=(0, table.exit.max())))
    caption = "The event chart: a line for each subject, in order of follow-up."
    return Chart(caption, panels, height=max(1.4, 0.05 * most))


def _deaths(table: EventTable, line: Floats) -> list[Series]:
    kinds = {"death" if table.death_after is None else "death, by this time": table.died}
    if table.cause is not None and 1 < len(table.cause.categories) <= _MOST_CAUSES:
        kinds = {str(x): table.cause.codes == k for k, x in enumerate(table.cause.categories)}
    return [
        dots(label, table.exit[who & (line > 0)], line[who & (line > 0)], k)
        for k, (label, who) in enumerate(kinds.items(), start=1)
        if who.any()
    ]

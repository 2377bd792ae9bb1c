"""The pages of one simulation-based calibration."""

from collections.abc import Iterator
from itertools import groupby

from ..verify.charts import Chart
from ..verify.evidence import CalibrationResult
from .claims import replay_above
from .document import Block, Column, Heading, Note, Paragraph, Span, Table, Text
from .text import number
from .verdicts import TONES, badge

METHOD = (
    "Each replicate draws parameters from the prior, simulates a data set, fits it, and ranks the "
    "true value of each quantity among the posterior draws. A correct sampler gives uniform ranks "
    "(Talts et al. 2018; Säilynoja et al. 2022; Modrák et al. 2023)."
)
_FAILURES_SHOWN = 20
_PANEL_HEIGHT = 0.68
"""In inches: seven rows fill a page."""


def ranked(result: CalibrationResult) -> int:
    return min(map(len, result.ranks.values()), default=0)


def calibration_blocks(result: CalibrationResult, anchor: str) -> Iterator[Block]:
    yield Heading(f"{result.id}: {result.title}", 2, anchor, badge(result.verdict))
    yield Note(result.summary, TONES[result.verdict])
    yield Paragraph([Span("What this run could detect. ", "strong"), result.detectable])
    yield replay_above(result.replay)
    counts = {
        "Replicates requested": result.requested,
        "Data sets rejected and redrawn": result.rejected,
        "Fits failed": len(result.failures),
        "Replicates ranked": ranked(result),
        "Draws in a rank": result.draws,
    }
    yield Table(
        [Column(title, stretch=len(title) + 4) for title in counts],
        [[f"{n:,}" for n in counts.values()]],
    )
    yield Heading("Quantities", 3)
    yield Paragraph(
        f"A p-value below {number(result.threshold, 2)} refutes. Contraction is 1 minus the "
        "posterior variance over the prior variance: near 0 the data say little about a parameter, "
        "and so does its pass.",
        keep_with_next=True,
    )
    columns = [Column("Quantity", 1), Column("Prior", 2.2)]
    columns += [Column("Contraction", align="right"), Column("p-value", align="right")]
    names = dict.fromkeys([*result.priors, *result.contraction, *result.p_values])
    yield Table(columns, [_quantity(result, name) for name in names])
    if result.failures:
        shown = result.failures[:_FAILURES_SHOWN]
        cut = f": the first {len(shown)} (the JSON has all)" * (len(shown) < len(result.failures))
        yield Heading(f"Failed fits{cut}", 3)
        rows = [[str(fit[key]) for key in ("replicate", "seed", "error")] for fit in shown]
        yield Table([Column("Replicate"), Column("Seed"), Column("Error", 1)], rows)
    for caption, charts in groupby(result.charts, lambda chart: chart.caption):
        panels = [panel for chart in charts for panel in chart.panels]
        yield Chart(f"({result.id}) {caption}", panels, _PANEL_HEIGHT)


def _quantity(result: CalibrationResult, name: str) -> list[Text]:
    contraction, p = result.contraction.get(name), result.p_values.get(name)
    return [
        name,
        result.priors.get(name, ""),
        "" if contraction is None else f"{contraction:.2f}",
        "" if p is None else Span(number(p, 2), "bad" if p < result.threshold else "plain"),
    ]

"""The pages of a study's report."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ...verify.study import StudyResult
from ..claims import replay
from ..document import Block, Column, Document, Heading, Note, Paragraph, Span, Table
from ..text import counted, number
from ..versions import versions
from . import wording
from .charts import charts
from .wording import decimal, label, percent

_SCENARIOS_SHOWN = 40
_ROWS_SHOWN = 100
_BADGES = {
    True: Span("off target", "bad"),
    False: Span("none found", "good"),
    None: Span("not judged", "neutral"),
}


def study_document(result: StudyResult) -> Document:
    subtitle = (
        f"A simulation study of {counted(len(result.methods), 'method')} in "
        f"{counted(len(result.scenarios), 'scenario')}, with "
        f"{counted(result.replicates, 'replicate')} each"
    )
    parts = (_sample_sizes, _findings, _design, _figures, _tables, _failures, _record)
    return Document(result.title, subtitle, [block for part in parts for block in part(result)])


def _columns(names: str, *numbers: str) -> list[Column]:
    return [Column(x, 1) for x in names.split("|")] + [Column(x, align="right") for x in numbers]


def _findings(result: StudyResult) -> Iterator[Block]:
    yield Heading("Findings")
    yield Paragraph(
        "Each method is held against its own estimand. It is off target if, in some scenario, "
        f"theory shows that it tends to a value more than {wording.NEGLIGIBLE} away, or it has a "
        "bias or covers too little beyond "
        f"what Monte Carlo error explains (at {wording.FALSE_ALARM:.0%} over the whole table). "
        "A ratio stands as such in this table, and as its logarithm in a bias and elsewhere."
    )
    rows = [[name, _BADGES[wrong], words] for name, wrong, words in wording.findings(result)]
    yield Table([Column("Method", 1), Column("Fault"), Column("What was found", 3.6)], rows)
    yield from (Note(line, "caution") for line in wording.failure_sentences(result))
    yield from (Note(line) for line in result.notes)


def _sample_sizes(result: StudyResult) -> Iterator[Block]:
    if not (sizes := result.sample_sizes):
        return
    yield Heading(f"Sample size for {100 * sizes[0].power:g}% power")
    yield Paragraph(
        f"Subjects in both arms together, for a two-sided test at {100 * (1 - result.level):.4g}%. "
        "The interval shows Monte Carlo error alone. Power means little for a method whose "
        "standard errors are too small, or that is biased where there is no effect."
        + " The CSV file has more rows."
        * (len(sizes) > _ROWS_SHOWN),
        keep_with_next=True,
    )
    rows = [
        [
            wording.size_setting(result, size),
            size.method,
            f"{size.n:,.0f}" if math.isfinite(size.n) else "-",
            wording.size_interval(size),
            size.note,
        ]
        for size in sizes[:_ROWS_SHOWN]
    ]
    columns = [*_columns("Setting|Method", "n", "95% interval"), Column("Note", 1.2)]
    used = [at for at in range(len(columns)) if any(row[at] for row in rows)]
    yield Table([columns[at] for at in used], [[row[at] for at in used] for row in rows])


def _in_words(value: Any) -> str:
    if isinstance(value, Mapping):
        parts = [f"{key} = {_in_words(x)}" for key, x in value.items() if key != "family"]
        return f"{value['family']}({', '.join(parts)})" if "family" in value else ", ".join(parts)
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    return number(value, 6) if isinstance(value, float) else str(value)


def _design(result: StudyResult) -> Iterator[Block]:
    yield Heading("Design")
    rows = []
    for key, value in result.scenarios[0].model.items():
        is_table = isinstance(value, Mapping) and "family" not in value
        entries = {f"{key}.{k}": v for k, v in value.items()} if is_table else {key: value}
        rows += [[name, _in_words(entry)] for name, entry in entries.items()]
    yield Table([Column("Model of scenario 1", 1), Column("Value", 3)], rows)
    grid = {key: [x.point[key] for x in result.scenarios] for key in result.point(1)}
    grid |= {"tau": [x.tau for x in result.scenarios if x.tau], "treatment": [result.treatment]}
    rows = [[key, _in_words(list(dict.fromkeys(values)))] for key, values in grid.items()]
    yield Table([Column("Study", 1), Column("Values", 3)], [row for row in rows if row[1]])
    stretches = {"Method": 2.2, "Estimand": 1.35, "Weights": 1.5, "Ties": 1, "Errors": 1.3}
    yield Table(
        [Column(*column) for column in stretches.items()],
        [
            [
                [Span(x.name, "strong"), f": {x.about}", _adjusted(x.options)],
                x.estimand,
                x.weights,
                x.ties,
                x.errors,
            ]
            for x in result.methods
        ],
    )
    rows = [[estimand.name, estimand.meaning] for estimand in result.estimands]
    yield Table([Column("Estimand", 1), Column("Meaning", 3)], rows)


def _adjusted(options: Mapping[str, Any]) -> str:
    return "".join(f"; {x} {_in_words(options[x])}" for x in ("formula", "fixed") if x in options)


def _figures(result: StudyResult) -> Iterator[Block]:
    if drawn := charts(result).values():
        yield Heading("Figures")
        yield from drawn


def _tables(result: StudyResult) -> Iterator[Block]:
    yield Heading("Results")
    more = len(result.scenarios) - _SCENARIOS_SHOWN
    yield Paragraph(
        "Monte Carlo standard errors are in brackets. The truth and the large-sample limit come "
        "from theory, not from simulation. Failed fits are counted and never redrawn, and the "
        "other columns describe the fits that succeeded."
        + f" The CSV file has {more:,} more scenarios."
        * (more > 0),
        keep_with_next=True,
    )
    own = wording.own_rows(result)
    for scenario in result.scenarios[:_SCENARIOS_SHOWN]:
        yield Heading(wording.scenario_title(result, scenario.number), 2)
        yield Table(
            _columns("Method", "Limit", "Mean", "Empirical SE", "Model SE", "Reject, %", "Failed"),
            [
                [
                    label(x),
                    decimal(x.limit),
                    decimal(x.mean, x.mean_mcse),
                    decimal(x.empirical_se, x.empirical_se_mcse),
                    decimal(x.model_se, x.model_se_mcse),
                    percent(x.rejection, x.rejection_mcse),
                    f"{x.failed:,}",
                ]
                for x in own
                if x.scenario == scenario.number
            ],
        )
        yield Table(
            _columns("Method|Estimand", "Truth", "Bias", "Coverage, %"),
            [
                [
                    label(x),
                    x.estimand,
                    decimal(x.truth),
                    decimal(x.bias, x.bias_mcse),
                    percent(x.coverage, x.coverage_mcse),
                ]
                for x in result.performance
                if x.scenario == scenario.number
            ],
        )


def _failures(result: StudyResult) -> Iterator[Block]:
    if not result.failures:
        return
    yield Heading("Failed fits")
    yield Paragraph(
        "The seed is that of the first such replicate. To draw its data again, run recurra "
        "simulate on models/scenario-S.toml with the scenario's n and this seed."
        + " The JSON file has more rows."
        * (len(result.failures) > _ROWS_SHOWN),
        keep_with_next=True,
    )
    columns = [Column("Scenario"), Column("Method", 1), Column("Fits", align="right")]
    rows = [
        [str(x.scenario), label(x), f"{x.count:,}", str(x.seed), x.reason]
        for x in result.failures[:_ROWS_SHOWN]
    ]
    yield Table([*columns, Column("Seed"), Column("Reason", 2.5)], rows)


def _record(result: StudyResult) -> Iterator[Block]:
    yield Heading("Record")
    yield replay(result.command)
    yield Paragraph(", ".join(f"{name} {version}" for name, version in versions().items()) + ".")

"""The report of `recurra check`."""

from collections.abc import Iterator

from ..verify.assumptions import Assessment, CheckResult
from .document import Block, Column, Document, Heading, Note, Paragraph, Span, Table
from .text import number
from .verification import provenance

_LIMITS = (
    "A check that does not reject confirms nothing: it may only lack the events to see a "
    "departure. Every check takes the formula as right, so a covariate that is missing or of the "
    "wrong form can be what a check detects. Censoring is taken to be unrelated to the frailty.",
    "No data can test coarsening at random (CAR). It is a statement about events after death, and"
    " whatever is observed under a joint frailty model also matches a CAR model whose rates "
    "depend on the count. So a count that predicts death rules out neither.",
    "The two checks that fit models, frailty-law and direct-count-effect, assume the rest of the "
    "GMPP. Where another check has ruled that model out, read them as hints.",
)


def _outcome(check: CheckResult) -> Span:
    tone = "neutral" if check.p_value is None else "bad" if check.rejected else "info"
    return Span(check.outcome, tone)


def _p(value: float | None) -> str:
    return "" if value is None else "< 1e-15" if value < 1e-15 else number(value, 2)


def _summary(found: Assessment) -> Iterator[Block]:
    yield Heading("What the data rule out")
    for name, ids in found.ruled_out.items():
        yield Note([Span(f"Ruled out: {name}", "strong"), f", by {', '.join(ids)}."], "bad")
    yield from map(Paragraph, found.conclusion[len(found.ruled_out) :])
    if advice := dict.fromkeys(check.advice for check in found.checks if check.rejected):
        yield Heading("What to try next", 2)
        yield from (Paragraph(line[0].upper() + line[1:]) for line in advice)
    yield Heading("The checks")
    columns = [Column("Check"), Column("Question", 1), Column("p", align="right")]
    columns += [Column("Adjusted", align="right"), Column("Assumption")]
    rows = [
        [Span(x.id, link=x.id), x.question, _p(x.p_value), _p(x.adjusted_p_value), _outcome(x)]
        for x in found.checks
    ]
    yield Table(columns, rows)
    yield Paragraph(
        "P-values are adjusted by Holm's method for the number of checks made. The chance of "
        f"rejecting any assumption that is true is then about {found.level:.0%} or less."
    )
    yield from map(Paragraph, found.notes)
    yield Heading("What data cannot show")
    yield from map(Paragraph, _LIMITS)


def _section(check: CheckResult) -> Iterator[Block]:
    yield Heading(check.id, 2, check.id, _outcome(check))
    yield Paragraph([Span(f"{check.question} ", "strong"), check.method], keep_with_next=True)
    if check.statistic is None:
        yield Note(check.summary)
    else:
        test = f"Chi-square {check.statistic:.2f} on {check.df} df; "
        test += f"p-value {_p(check.p_value)}, adjusted {_p(check.adjusted_p_value)}. "
        reading = check.summary + " This may be chance." * bool(
            check.summary and not check.rejected
        )
        yield Note([Span(test, "strong"), reading], "bad" if check.rejected else "neutral")
    yield from check.charts


def check_document(found: Assessment, command: str) -> Document:
    blocks = [*_summary(found), Heading("Each check in turn", new_page=True)]
    blocks += [block for check in found.checks for block in _section(check)]
    subtitle = f"{found.data}; covariates: {found.formula or 'none'}"
    return Document("Checks of assumptions", subtitle, [*blocks, *provenance(command)])

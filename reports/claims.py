"""The pages of one claim: statement, derivation, evidence and figures."""

from collections.abc import Iterator, Sequence

from ..verify.evidence import ClaimResult, Display, Evidence, Route, Verdict
from .document import Block, Column, Heading, Math, Note, Paragraph, Span, Table, Text
from .verdicts import TONES, badge, counterexample_text

ROUTES: dict[Route, str] = {
    "symbolic": "symbolic",
    "numeric": "numeric",
    "monte-carlo": "Monte Carlo",
}
_TYPOGRAPHICAL = (
    "The defect may be typographical: it could come from typesetting or from the extraction of "
    "the text, and not from the authors."
)


def replay(command: str) -> Paragraph:
    return Paragraph([Span("Replay: ", "muted"), Span(command, "code")])


def claim_blocks(claim: ClaimResult, anchor: str) -> Iterator[Block]:
    same = claim.title in ("", claim.id)
    yield Heading(
        claim.id if same else f"{claim.id}: {claim.title}", 2, anchor, badge(claim.verdict)
    )
    yield from _displays(claim.statements)
    if claim.finding:
        yield Note([Span("Finding. ", "strong"), claim.finding], TONES[claim.verdict])
    if claim.typographical:
        yield Paragraph(Span(_TYPOGRAPHICAL, "emphasis"))
    for problem in claim.problems:
        yield Note([Span("This check is at fault. ", "strong"), problem], "bad")
    if claim.derivation:
        yield Heading("Derivation", 3)
        yield from _displays(claim.derivation)
    if claim.evidence:
        yield Heading("Evidence", 3)
        yield _evidence_table(claim.evidence)
    yield replay(claim.replay)
    yield from claim.charts


def _displays(displays: Sequence[Display]) -> Iterator[Block]:
    for display in displays:
        if display.text:
            yield Paragraph(display.text, keep_with_next=display.formula is not None)
        if display.formula is not None:
            yield Math(display.formula)


def _evidence_table(evidence: Sequence[Evidence]) -> Table:
    rows: list[list[Text]] = []
    for part in dict.fromkeys(item.part for item in evidence):
        for index, item in enumerate(item for item in evidence if item.part == part):
            found: list[Text] = [item.summary]
            if item.counterexample:
                found += [
                    Span("\nCounterexample. ", "strong"),
                    counterexample_text(item.counterexample),
                ]
            rows.append(["" if index else part, ROUTES[item.route], _outcome(item), found])
    columns = [Column("Part", 1), Column("Route"), Column("Outcome"), Column("What was found", 4.6)]
    return Table(columns, rows)


def _outcome(item: Evidence) -> Span:
    proved = item.route == "symbolic" and item.verdict == Verdict.HOLDS
    return Span("proved", "good") if proved else badge(item.verdict)

"""The pages of one claim: statement, derivation, evidence and figures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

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
    if claim.finding:
        doubt = [Span(f" {_TYPOGRAPHICAL}", "emphasis")] * claim.typographical
        yield Note([claim.finding, *doubt], TONES[claim.verdict])
    elif claim.typographical:
        yield Note(Span(_TYPOGRAPHICAL, "emphasis"))
    for problem in claim.problems:
        yield Note([Span("This check is at fault. ", "strong"), problem], "bad")
    yield from _displays("Statement", claim.statements)
    yield from _displays("Derivation", claim.derivation)
    if claim.evidence:
        yield Heading("Evidence", 3)
    for part in dict.fromkeys(item.part for item in claim.evidence):
        title = part[:1].upper() + part[1:]
        columns = [Column("Route", 1), Column("Outcome", 1.1), Column(title, 6.6)]
        yield Table(columns, [_row(item) for item in claim.evidence if item.part == part])
    yield replay(claim.replay)
    # A figure may land on the next page, away from its claim.
    yield from (replace(x, caption=f"({claim.id}) {x.caption}") for x in claim.charts)


def _displays(title: str, displays: Sequence[Display]) -> Iterator[Block]:
    if displays:
        yield Heading(title, 3)
    for display in displays:
        if display.formula is None:
            yield Paragraph(display.text)
        elif display.text in ("", "where", "and", "so"):
            yield Math(display.formula, lead=display.text)
        else:
            yield Paragraph(display.text, keep_with_next=True)
            yield Math(display.formula)


def _row(item: Evidence) -> list[Text]:
    found: list[Text] = [item.summary]
    if item.counterexample:
        found += [Span("\nCounterexample. ", "strong"), counterexample_text(item.counterexample)]
    proved = item.route == "symbolic" and item.verdict == Verdict.HOLDS
    return [ROUTES[item.route], Span("proved", "good") if proved else badge(item.verdict), found]

"""The pages of one claim: statement, derivation, evidence and figures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from ..verify.claims.engine import CONDITION, CORRECTED, EXACT_CASES, PRINTED, STATED
from ..verify.claims.wording import equations
from ..verify.evidence import ClaimResult, Display, Evidence, Route, Verdict
from . import prose
from .document import Block, Column, Heading, Math, Note, Paragraph, Span, Style, Table, Text
from .verdicts import TONES, badge, counterexample_text

ROUTES: dict[Route, str] = {
    "symbolic": "symbolic",
    "numeric": "numeric",
    "monte-carlo": "Monte Carlo",
}
_TYPOGRAPHICAL = "The defect may be typographical: it could come from typesetting or extraction."
_PARTS = "|".join(x.capitalize() for x in (PRINTED, STATED, CONDITION, EXACT_CASES, CORRECTED))
_OPENING = re.compile(rf"((?:{_PARTS}|Condition)(?: \d+)?:?)( \([^()]*\)\.?)?(.*)", re.DOTALL)
_DEFINITIONS_IN_LINE = 3


def is_built_in(claim: ClaimResult) -> bool:
    return any(item.part.startswith(PRINTED) for item in claim.evidence)


def words(claim: ClaimResult, text: str, style: Style = "plain") -> Text:
    """Text of a claim. A user's stays exactly as it was written."""
    return prose.typeset(text, style) if is_built_in(claim) else Span(text, style)


def replay(command: str) -> Paragraph:
    return Paragraph([Span("Replay: ", "muted"), Span(command, "code")])


def replay_above(command: str) -> Paragraph:
    """Above what it replays, where it cannot be left alone on a page."""
    return replace(replay(command), keep_with_next=True)


def claim_blocks(claim: ClaimResult, anchor: str) -> Iterator[Block]:
    title = [": ", words(claim, claim.title)] if claim.title not in ("", claim.id) else []
    yield Heading([claim.id, *title], 2, anchor, badge(claim.verdict))
    doubt = [Span(f" {_TYPOGRAPHICAL}", "emphasis")] * claim.typographical
    if claim.finding or doubt:
        yield Note([words(claim, claim.finding), *doubt], TONES[claim.verdict])
    for problem in claim.problems:
        yield Note([Span("This check is at fault. ", "strong"), problem], "bad")
    yield from _displays(claim, "Statement", claim.statements)
    yield from _displays(claim, "Derivation", claim.derivation)
    yield Heading("Evidence", 3)
    yield replay_above(claim.replay)
    columns = [Column("Route", 1), Column("Outcome", 1.15), Column("What was found", 7)]
    yield Table(columns, list(_evidence(claim)))
    # A figure may land on the next page, away from its claim.
    yield from (replace(x, caption=f"({claim.id}) {x.caption}") for x in claim.charts)


def _displays(claim: ClaimResult, title: str, displays: Sequence[Display]) -> Iterator[Block]:
    if displays:
        yield Heading(title, 3)
    for display in displays:
        if display.formula is None:
            yield Paragraph(_introduction(claim, display.text))
        elif display.text == "where":
            yield from _definitions(sp.And.make_args(display.formula))
        elif display.text in ("", "and", "so"):
            yield Math(display.formula, lead=display.text)
        else:
            yield Paragraph(_introduction(claim, display.text), keep_with_next=True)
            yield Math(display.formula)


def _introduction(claim: ClaimResult, text: str) -> Text:
    """The part's name stands out, and its ranges recede."""
    found = _OPENING.fullmatch(text)
    part, scope, rest = found.groups("") if found else ("", "", text)
    return [Span(part, "strong"), words(claim, scope, "muted"), words(claim, rest)]


def _definitions(definitions: Sequence[sp.Basic] | frozenset[sp.Basic]) -> Iterator[Block]:
    ordered = sorted(definitions, key=lambda equation: (len(str(equation)), str(equation)))
    for start in range(0, len(ordered), _DEFINITIONS_IN_LINE):
        line = sp.Tuple(*ordered[start : start + _DEFINITIONS_IN_LINE])
        yield Math(line, lead="and" if start else "where")


def _evidence(claim: ClaimResult) -> Iterator[list[Text]]:
    parts = dict.fromkeys(item.part for item in claim.evidence)
    for part in parts:
        items = [item for item in claim.evidence if item.part == part]
        if len(parts) > 1:
            yield [part[:1].upper() + part[1:]]
        refuted = any(item.verdict == Verdict.REFUTED for item in items)
        for item in items:
            # That a false statement found no proof is no news.
            if not (refuted and (item.route, item.verdict) == ("symbolic", Verdict.INCONCLUSIVE)):
                yield _row(claim, item)


def _row(claim: ClaimResult, item: Evidence) -> list[Text]:
    found = [words(claim, item.summary)]
    if item.counterexample:
        example = words(claim, counterexample_text(item.counterexample))
        found = [Span("Counterexample ", "strong"), example, " ", *found]
        if (held := item.details.get("held")) and is_built_in(claim):
            found.append(words(claim, f" The model also has {equations(held)}.", "muted"))
    proved = item.route == "symbolic" and item.verdict == Verdict.HOLDS
    return [ROUTES[item.route], Span("proved", "good") if proved else badge(item.verdict), found]

"""The ledger writes mathematics in ASCII, for terminals and JSON. A page can do better."""

import re

from .document import Span, Style, Text
from .notation import GREEK

# "gamma" is mostly the name of a law, and "chi-square" that of another.
_LETTER = re.compile(
    r"(?:(?<![\w.])|(?<=\bd))"
    rf"({'|'.join(name for name in GREEK if name.lower() != 'gamma')}|gamma(?=[(_])|(?<=d)gamma)"
    r"(?![A-Za-z]|-square|_[a-z]{4})"
)
_SYMBOL = "[A-Za-z\N{GREEK CAPITAL LETTER ALPHA}-\N{GREEK PHI SYMBOL}]"
_GREEK_SYMBOL = f"[{''.join(GREEK.values())}]"
_SIGNS = {
    ">=": "≥",
    "<=": "≤",
    r"\*\*": "^",
    r"(?<= )-(?= )|(?<![\w)])-(?=[\w(])|(?<=\(t)-(?=\))": "\N{MINUS SIGN}",
    rf"({_GREEK_SYMBOL}|\b[Hh])0\b": r"\1_0",
    rf"({_GREEK_SYMBOL}(?:_\w+)?|\b[nMSk])'(?!s\b)": "\\1\N{PRIME}",
    r"(?<=\w)'": "\N{RIGHT SINGLE QUOTATION MARK}",
}
_SCRIPT = re.compile(
    rf"(?:(?<=\b{_SYMBOL})|(?<=\bd{_GREEK_SYMBOL}))_(\w{{1,3}}\b|\([^()]*\))|\^(\w|\([^()]*\))"
)


def typeset(text: str, style: Style = "plain") -> Text:
    """The text with Greek letters, signs, subscripts and powers. Never for a user's words."""
    text = _LETTER.sub(lambda found: GREEK[found[1]], text)
    for pattern, sign in _SIGNS.items():
        text = re.sub(pattern, sign, text)
    styles: tuple[Style, ...] = (style, "sub", "super")
    return [
        Span(piece.strip("()") if index % 3 else piece, styles[index % 3])
        for index, piece in enumerate(_SCRIPT.split(text))
        if piece
    ]

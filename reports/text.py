"""Text and numbers, as every report and the terminal show them. Light to import."""

import math
import re

# Controls drive a terminal and break XML, direction overrides reorder what a reader sees, and
# surrogates, which stand for the undecodable bytes of a file name, cannot be encoded.
_UNPRINTABLE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """The text, with each character that would act in place of showing written as its escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return "infinite" if value > 0 else "minus infinite"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value + 0.0:.{digits}g}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

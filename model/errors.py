"""The one error type for bad input, and helpers for its messages."""

import difflib
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, table or argument that cannot be used. The message names the cause."""


@contextmanager
def concerning(place: object) -> Iterator[None]:
    """Start each line of a complaint with the place that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError("\n".join(f"{place}: {x}" for x in str(error).splitlines())) from None


def suggestion(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, and the choices."""
    choices = sorted(known)
    lowered = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(word).strip().lower()[:100], lowered, n=1)
    guess = f"did you mean {lowered[close[0]]!r}? " if close else ""
    return f"{guess}Allowed: {', '.join(choices) or 'none'}"


def shown(value: object) -> str:
    """A user's value, quoted and cut short enough for a message."""
    short = reprlib.Repr()
    short.maxstring = short.maxother = 70
    return short.repr(value)


def whole_number(name: str, value: object, least: int = 0, most: int | None = None) -> int:
    """Check an argument that counts something."""
    index = None if isinstance(value, bool) else getattr(value, "__index__", None)
    if index is None or index() < least or (most is not None and index() > most):
        allowed = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise InputError(f"{name} = {shown(value)}: must be a whole number {allowed}")
    return index()

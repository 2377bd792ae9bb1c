"""How much a simulation may draw. Past a limit it is refused, never cut short."""

from dataclasses import dataclass

from ..model.errors import InputError

MAX_ROWS = 100_000_000
BLOCK = 16_384
"""Subjects who share a random stream. Their arrays fit in the processor's cache."""
MAX_STEPPED = 20_000_000
"""Points drawn for one block where their number cannot be foreseen."""
MAX_SITES = 1e15
"""Up to here a double counts sites exactly."""

_ADVICE = "Lower n, the rates or their effects, or set a shorter design.horizon"


class SizeError(InputError):
    """A simulation that would be too large."""


def too_many_rows() -> InputError:
    return SizeError(f"this simulation would pass the limit of {MAX_ROWS:,} rows. {_ADVICE}")


def endless() -> InputError:
    return InputError(
        "a subject never dies and would be followed for ever: set design.horizon or design.dropout"
    )


@dataclass
class Allowance:
    """What one block may still draw."""

    rows: float
    stepped: float = MAX_STEPPED

    @classmethod
    def for_share(cls, share: float) -> "Allowance":
        # The margin keeps one outlying subject from refusing a run that fits as a whole.
        return cls(min(MAX_ROWS, share * MAX_ROWS + MAX_STEPPED))

    def spend(self, points: float, foreseen: bool) -> None:
        self.rows -= points
        self.stepped -= 0 if foreseen else points
        if not self.rows >= 0:
            raise too_many_rows()
        if self.stepped < 0:
            raise SizeError(
                f"the events explode or subjects never die: a block of up to {BLOCK:,} subjects "
                f"passed the limit of {MAX_STEPPED:,} points drawn step by step. {_ADVICE}"
            )

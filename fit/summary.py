"""What the summaries of all fits share."""

from numbers import Real

from ..model.errors import InputError, shown


def check_level(level: float) -> float:
    """The probability that an interval is meant to hold."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level = {shown(level)}: must be between 0 and 1, such as 0.95")
    return float(level)

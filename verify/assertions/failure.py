"""What the assertions share: their checked chances, and the message of a failure."""

from numbers import Real

from ...model.errors import InputError, shown

FALSE_ALARM = 1e-6


def fraction(name: str, value: object, least: float) -> float:
    if not isinstance(value, Real) or not least <= float(value) < 1:
        raise InputError(f"{name} = {shown(value)}: must be at least {least:g} and below 1")
    return float(value)


def name_of(function: object, otherwise: str) -> str:
    name = getattr(function, "__name__", "")
    return name if isinstance(name, str) and name.isidentifier() else otherwise


def failure(finding: str, statistic: str, seed: int, replay: str) -> AssertionError:
    return AssertionError(
        f"{finding}\n  statistic: {statistic}\n  seed: {seed}\n  replay: {replay}"
    )

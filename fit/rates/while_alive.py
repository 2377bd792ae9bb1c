"""The while-alive rate of two groups: the mean count over the restricted mean lifetime."""

import numpy as np

from ... import events
from ...events import EVENT, EventTable
from ...model.domains import POSITIVE
from ...model.errors import InputError, shown
from ...model.symbols import Floats
from ..nonparametric.risk import grouping
from .proportional import sums_before, sums_from
from .result import RateFit, check_followed_from_zero, sandwich

NAMES = ("while-alive-ratio", "mean-count-ratio", "rmst-ratio")


def while_alive(table: EventTable, group: str, tau: float) -> RateFit:
    """Log ratios, of the second group to the first, of E[N(min(tau, T))] / E[min(tau, T)].

    Those of its numerator and denominator come with it, and `details` has each group's own values.
    Nothing is assumed but censoring that is independent within a group.
    """
    table = events.read(table)
    check_followed_from_zero(table, "the while-alive rate")
    try:
        tau = POSITIVE.check(tau)
    except ValueError as error:
        raise InputError(f"tau = {shown(tau)}: {error}") from None
    arm, labels = grouping(table, group)
    if len(labels) != 2:
        raise InputError(f"{shown(group)} must make two groups, not {len(labels):,}")
    title = f"While-alive rate to time {tau:g}: log ratios of {labels[1]} to {labels[0]}"
    logs, influence, details = np.zeros(2), np.zeros((len(arm), 2)), {}
    for code, (label, sign) in enumerate(zip(labels, (-1, 1), strict=True)):
        values, own = _count_and_time(table.take(arm == code), tau, label)
        if not values[0]:
            message = f"No finite estimate exists: {label} has no events by time {tau:g}."
            return RateFit.failed(title, table, NAMES, message)
        logs += sign * np.log(values)
        influence[arm == code] = sign * own / values
        found = {"rate": values[0] / values[1], "mean count": values[0], "rmst": values[1]}
        details |= {f"{name} [{label}]": float(value) for name, value in found.items()}
    contrasts = np.array([[1, 1, 0], [-1, 0, 1]])
    covariance = contrasts.T @ sandwich(table, influence) @ contrasts
    return RateFit(title, table, NAMES, logs @ contrasts, covariance, details=details)


def _count_and_time(table: EventTable, tau: float, label: str) -> tuple[Floats, Floats]:
    """The mean count and the restricted mean, and each subject's influence on both."""
    exit, last = table.exit, table.exit.max()
    if last < tau and not table.died[exit == last].all():
        raise InputError(f"nobody of {label} is followed to tau = {tau:g}")
    happened, died = (table.status == EVENT) & (table.stop <= tau), table.died & (exit <= tau)
    times = np.unique(np.concatenate([table.stop[happened], exit[died]]))
    event_at, death_at = times.searchsorted(table.stop[happened]), times.searchsorted(exit[died])
    at_risk = len(exit) - np.sort(exit).searchsorted(times)
    rate, hazard = (np.bincount(at, minlength=len(times)) / at_risk for at in (event_at, death_at))
    survival = np.append(1, np.cumprod(1 - hazard))
    gains = survival[:, None] * np.column_stack(
        [np.append(rate, 0), np.diff(times, prepend=0, append=tau)]
    )
    # What a death at each time takes away, and what an event there adds.
    loss = sums_from(gains)[1:-1] / np.maximum(at_risk * (1 - hazard), 1)[:, None]
    gain = np.column_stack([survival[:-1] / at_risk, 0 * rate])
    expected = sums_before(gain * rate[:, None] - loss * hazard[:, None])
    influence = -expected[times.searchsorted(exit, "right")]
    influence[died] -= loss[death_at]
    influence[:, 0] += np.bincount(table.subject[happened], gain[event_at, 0], len(exit))
    return gains.sum(axis=0), influence

"""What a model expects of each stretch of a history, given all that was seen before it.

With m events so far, and cumulative rates A and B at frailty 1, the chance that nothing happens
over a stretch is the ratio of K(m, A, B) at its two ends. So the integral of the two rates
together is a difference of logarithms, and no integral over time is needed.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from ... import theory
from ...events.table import CENSORED, DEATH, EVENT, EventTable
from ...model import Cost, HSMSite, InputError, Model
from ...model.process import Process
from ...model.symbols import COUNT, Floats, compute

Indices = NDArray[np.intp]
_ROUNDED_UP = 1e-100
"""A rate may underflow at a time below this, so an occurrence there is never called impossible."""


class Stretches(NamedTuple):
    """A table's rows, cut at the edges of the periods."""

    row: Indices
    period: Indices
    m: Indices
    status: NDArray[np.int8]
    exposure: Floats
    """The integral of the rates of events and death together."""
    since_event: Floats
    """That integral from the last event to the start of the stretch."""
    fatal: Floats
    """The chance that what ends the stretch is a death; 0 if nothing does."""
    impossible: NDArray[np.bool_]
    """Whether it ends in an occurrence whose rate is 0."""


def check_model(model: Model) -> None:
    """Refuse a model whose rates given the observed history are not at hand."""
    if isinstance(model, Cost):
        raise InputError("a cost model has no events, so it has no rates to check paths against")
    if isinstance(model, HSMSite):
        raise InputError("the rates of an hs-msite model given its history are not available")
    if model.design.visits:
        raise InputError("design.visits hides the times of events, which the check of paths needs")
    if model.definition.events.time_power != 0:
        recurrent = model.to_mapping()["recurrent"]
        power = recurrent["baseline"]["family"] in ("weibull", "exponential")
        if not power or model.definition.events.clock == "gap":
            raise InputError(
                "the paths of an accelerated model can be checked only with a weibull or "
                "exponential recurrent.baseline, on the calendar clock"
            )


def covariates_of(model: Model, table: EventTable) -> dict[str, Floats]:
    """The model's covariates by row, once the table is known to hold whole, exact histories."""
    if table.amount is not None or table.death_after is not None:
        raise InputError("panel counts, costs and interval-censored deaths have no exact times")
    follows_on = np.roll(table.stop, 1)
    follows_on[table.offsets[:-1]] = 0
    if np.any(table.start != follows_on):
        raise InputError("with delayed entry or gaps, part of the history is not known")
    if table.excluded:
        raise InputError(f"the check needs every row, but some were {table.notes[0]}")
    if table.varying is not None and model.definition.events.time_power != 0:
        raise InputError("an accelerated model cannot be checked with a covariate that changes")
    given, found = table.row_covariates(), {}
    for name in model.covariates:
        if name in given:
            found[name] = np.asarray(pd.to_numeric(given[name], errors="coerce"), dtype=float)
            if not np.isfinite(found[name]).all():
                raise InputError(f"the covariate {name!r} must be a number for every subject")
        elif model.design.covariates or table.covariate_names:
            raise InputError(f"the paths have no column for the covariate {name!r}")
    return found


def stretches(
    model: Model, table: EventTable, covariates: Mapping[str, Floats], edges: Floats
) -> Stretches:
    last = np.searchsorted(edges, table.stop)
    first = np.minimum(np.searchsorted(edges, table.start, side="right"), last)
    row = np.repeat(np.arange(table.n_rows), last - first + 1)
    period = first[row] + np.arange(len(row)) - _starts(row)
    bounds = np.array([0, *edges, np.inf])
    times = np.clip([table.start[row], table.stop[row]], bounds[period], bounds[period + 1])
    status = np.where(period == last[row], table.status[row], CENSORED).astype(np.int8)
    count, subject = table.earlier_events[row], table.subject[row]
    born = _starts(subject)
    renewed = np.maximum(born, _starts(count))
    point = {"m": count} | {name: values[row] for name, values in covariates.items()}
    ends = status != CENSORED

    if model.definition.events.time_power != 0:
        logs, rates = _accelerated(model, times, point, ends)
    else:
        logs, rates = _mixed(model, times, point, ends, born, renewed)
    exposure = np.maximum(logs[0] - logs[1], 0)
    fatal, impossible = np.zeros(len(row)), np.zeros(len(row), dtype=bool)
    with np.errstate(invalid="ignore"):
        odds = rates[1] - rates[0]
    # Where the odds are undefined, the kind of the occurrence is no evidence either way.
    fatal[ends] = np.where(np.isnan(odds), status[ends] == DEATH, expit(odds))
    impossible[ends] = np.where(status[ends] == EVENT, *rates) == -np.inf
    impossible &= times[1] - times[0] > _ROUNDED_UP
    since_event = _running(exposure, renewed) - exposure
    return Stretches(row, period, count, status, exposure, since_event, fatal, impossible)


def _starts(labels: Indices) -> Indices:
    """For each item, where its run of equal labels begins."""
    positions = np.arange(len(labels))
    return np.maximum.accumulate(np.where(labels != np.roll(labels, 1), positions, 0))


def _running(values: Floats, runs: Indices) -> Floats:
    """Running totals within each run. One total over all runs would lose the small values."""
    return pd.Series(values).groupby(runs, sort=False).cumsum().to_numpy()


def _mixed(
    model: Model,
    times: Floats,
    point: Mapping[str, NDArray],
    ends: NDArray[np.bool_],
    born: Indices,
    renewed: Indices,
) -> tuple[Floats, Floats]:
    """log K at both ends of each stretch, and the two log rates at each occurrence."""
    at_ends = {name: values[ends] for name, values in point.items()}

    def at_frailty_1(process: Process | None, total: str, rate: str) -> tuple[Floats, Floats]:
        if process is None:
            return np.zeros(times.shape), np.full(ends.sum(), -np.inf)
        t = times - times[0, renewed] if process.clock == "gap" else times
        factor = compute(process.count_factor, model.values | {str(COUNT): point["m"]})
        factor = np.broadcast_to(factor, len(ends))
        added = factor * np.diff(theory.evaluate(model, total, t=t, **point), axis=0)[0]
        after = _running(np.maximum(added, 0), born)
        before = np.where(born == np.arange(len(born)), 0, np.roll(after, 1))
        log_rate = theory.evaluate(model, rate, t=t[1, ends], **at_ends) + np.log(factor[ends])
        return np.array([before, after]), log_rate

    a, events = at_frailty_1(model.definition.events, "mu(t)", "log(dmu(t))")
    b, death = at_frailty_1(model.definition.death, "H(t)", "log(h(t))")
    # Covariates are the language's free names, so two more of them carry A and B.
    free = {name: {"family": "constant", "value": 0} for name in "AB"}
    carrier = model.replace(design={"covariates": free})
    logs = theory.evaluate(carrier, "log(K(m, A, B))", m=point["m"], A=a, B=b)
    reached = {"m": at_ends["m"], "A": a[1, ends], "B": b[1, ends]}
    tilt = theory.evaluate(carrier, "log(K(m + alpha, A, B) / K(m + 1, A, B))", **reached)
    with np.errstate(invalid="ignore"):
        return logs, np.array([events, np.where(death == -np.inf, death, death + tilt)])


def _accelerated(
    model: Model, times: Floats, point: Mapping[str, NDArray], ends: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """As `_mixed`. Under a power baseline, the times of past events say nothing of the frailty."""
    begun = times > 0
    inside = {name: np.broadcast_to(values, times.shape)[begun] for name, values in point.items()}
    logs, text = np.zeros(times.shape), "log(survival(t) * count_pmf(t, m) / mu(t)**m)"
    logs[begun] = theory.evaluate(model, text, t=times[begun], **inside)
    at_ends = {name: values[ends] for name, values in point.items()}
    odds = theory.evaluate(
        model, "log(hazard(t, m) / intensity(t, m))", t=times[1, ends], **at_ends
    )
    return logs, np.array([np.zeros(len(odds)), odds])

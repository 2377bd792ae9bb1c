"""Predictions with the uncertainty of the parameters."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...events import DEATH
from ...model.errors import InputError, shown
from ...model.symbols import Floats
from ..diagnostics.pieces import Parametric, parametric
from ..diagnostics.subjects import Fitted, free_baselines, in_stratum, size_of, spaced
from ..gradients import Values
from ..likelihood.parts import parts_of
from ..likelihood.risk import spans
from ..problem import Problem
from ..summary import check_level
from .future import Future, clock_origin, defined
from .patient import described, times_of

DRAWS = 1000
MAX_TIMES = 200
_LOST = 0.01
"""The share of draws that may be too extreme to compute. They widen the interval."""
Profiles = Mapping[str, Any] | pd.DataFrame | None


def predict(fit: Fitted, patient: Problem, times: ArrayLike, level: float) -> pd.DataFrame:
    times, now = times_of("times", times), patient.table.exit[0]
    if not 0 < len(times) <= MAX_TIMES or times.min() < now or times.max() == now:
        raise InputError(
            f"give 1 to {MAX_TIMES} times after {now:g}, when the patient was last seen alive: "
            "times count from the start of follow-up"
        )
    if not defined(patient):
        raise InputError("with earlier_events as a term, this model predicts nothing")
    plain = parametric(fit, DRAWS, _knots(fit.problem, patient, times))
    future = Future(plain.patient(patient), times)
    frames = _summaries(plain, future, level, [name != "events" for name in future.defined])
    index = pd.MultiIndex.from_product([future.defined, times], names=["quantity", "time"])
    return pd.concat(frames).set_axis(index)


def _knots(problem: Problem, patient: Problem, times: Floats) -> list[Floats]:
    """For each outcome, the times at which a baseline with no parameters must be exact."""
    if not any(free_baselines(problem)):
        return []
    if times.max() > (last := problem.table.exit.max()):
        raise InputError(f"a baseline with no set form is known only until time {last:g}")
    knots = []
    for part in parts_of(patient):
        past = spans(patient.table, part.process, part.covariates, part.status == DEATH)[0].time
        wanted = np.unique([*past, *(times - clock_origin(patient, part))])
        knots.append(wanted[::-1][spaced(len(wanted), 100)])
    return knots


def expected_events(
    fit: Fitted, horizon: ArrayLike | None, covariates: Profiles, level: float
) -> pd.DataFrame:
    frames = []
    for profile in _profiles(covariates):
        patient = described(fit.problem, profile, (), 0)
        if "events" not in defined(patient):
            raise InputError(
                "the mean count needs a model of events on the calendar clock, without "
                "earlier_events as a term"
            )
        if horizon is None or np.array_equal(horizon, np.inf):
            frame = _lifetime(fit, patient, level)
        else:
            frame = predict(fit, patient, horizon, level).loc["events"].reset_index()
        frame.index = pd.RangeIndex(len(frame))
        own = pd.DataFrame(profile, frame.index)
        frames.append(pd.concat([own, frame.rename(columns={"time": "horizon"})], axis=1))
    return pd.concat(frames, ignore_index=True)


def _profiles(covariates: Profiles) -> list[dict[str, Any]]:
    """The rows of a frame, or every combination of a mapping's values."""
    if isinstance(covariates, pd.DataFrame) and len(covariates):
        return covariates.to_dict("records")  # pyright: ignore[reportReturnType]
    if not isinstance(covariates, Mapping | None) or any(
        np.size(x) == 0 for x in (covariates or {}).values()
    ):
        raise InputError(f"{shown(covariates)}: give values by name, such as {{'x': [0, 1]}}")
    profiles: list[dict[str, Any]] = [{}]
    for name, values in (covariates or {}).items():
        profiles = [x | {name: y} for x in profiles for y in np.array(values, object, ndmin=1)]
    return profiles


def _lifetime(fit: Fitted, patient: Problem, level: float) -> pd.DataFrame:
    """E[N(T)] of (2.16), by quantiles: its posterior mean is infinite if any draw's value is."""
    from ...theory import evaluate

    if any(free_baselines(fit.problem)):
        raise InputError("a baseline with no set form is not known past the data: give a horizon")
    designs = patient.event_covariates, patient.death_covariates
    terms = {
        x: y for design in designs for x, y in zip(design.names, design.matrix[0], strict=True)
    }
    stratum = "" if patient.stratum is None else patient.strata[patient.stratum[0]]
    infinite = []

    def lifetime(values: Values) -> Floats:
        own = in_stratum(patient, values, stratum)
        found = evaluate(patient.model, "lifetime_count()", **own, **terms)
        infinite.append(np.mean(found == np.inf))
        return np.broadcast_to(found, size_of(values))[None, :, None]

    (frame,) = _summaries(parametric(fit, DRAWS), lifetime, level, [False])
    frame.insert(0, "time", np.inf)
    return frame.assign(p_infinite=infinite[0])


def _summaries(
    fit: Parametric, function: Callable[[Values], Floats], level: float, bounded: list[bool]
) -> list[pd.DataFrame]:
    """For each quantity: its value at the estimates, or else its posterior mean or median."""
    tail = (1 - check_level(level)) / 2
    draws, point = function(fit.draws), fit.point and function(fit.point)
    lost = np.isnan(draws if fit.point is None else point).mean(axis=1).max()  # pyright: ignore
    if lost > _LOST:
        raise InputError(
            "the prediction cannot be computed accurately: the count may grow into the thousands, "
            "or a rate is extreme. Ask for earlier times"
        )
    frames = []
    for at, (drawn, is_chance) in enumerate(zip(draws, bounded, strict=True)):
        low, high = (np.where(np.isnan(drawn), x, drawn) for x in (0, 1 if is_chance else np.inf))
        middle = np.nanmean(drawn, axis=0) if is_chance and not fit.point else _quantile(high, 0.5)
        columns = {
            "estimate": point[at, 0] if isinstance(point, np.ndarray) else middle,
            "lower": _quantile(low, tail),
            "upper": _quantile(high, 1 - tail),
        }
        if len(drawn) == 1:
            columns |= {"lower": np.nan, "upper": np.nan}
        frames.append(pd.DataFrame(columns))
    return frames


def _quantile(draws: Floats, level: float) -> Floats:
    return np.quantile(draws, level, axis=0, method="inverted_cdf")  # never subtracts infinities

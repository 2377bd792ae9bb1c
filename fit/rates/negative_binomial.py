"""Negative binomial regression of the count of events, with the time at risk as its offset."""

from functools import partial

import numpy as np
from scipy.optimize import brentq

from ... import events
from ...events import EventTable, Terms
from ...model.symbols import Floats
from .proportional import NoMaximum, maximise
from .result import RateFit, baseline_terms, sandwich

_LEAST_DISPERSION = 1e-8


def negative_binomial(table: EventTable, formula: Terms, *, robust: bool | None = None) -> RateFit:
    """Counts with mean m = time * exp(a + b x) and variance m + k m**2, by maximum likelihood.

    `details` has the `rate` exp(a) and the `dispersion` k, which is 0 for counts that vary no more
    than Poisson ones. Errors are from the expected information, or `robust`, which is the default
    for clusters. Warns if there is no finite estimate.
    """
    table = events.read(table)
    design = baseline_terms(table, formula, "negative binomial regression")
    robust = table.cluster is not None if robust is None else robust
    title = "Negative binomial: log rate ratios" + ", robust errors" * robust
    lengths = table.stop - table.start
    if table.amount is not None:
        lengths = np.where(np.isnan(table.amount), 0, lengths)
    time, count = np.add.reduceat(lengths, table.offsets[:-1]), table.counts.astype(float)
    centre, scale = design.matrix.mean(axis=0), design.matrix.std(axis=0)
    x = np.column_stack([(design.matrix - centre) / scale, np.ones(len(time))])
    beta = np.append(0 * centre, np.log(count.sum() / time.sum()))
    beyond = (len(count) - np.bincount(table.counts).cumsum())[:-1]
    k = 0.0
    try:
        # The coefficients and k are orthogonal, so that taking them in turn converges fast.
        for _ in range(200):
            beta = maximise(partial(_objective, x, time, count, k), beta, design.names)
            mean = time * np.exp(x @ beta)
            k, last = _dispersion(mean, count, beyond), k
            if abs(k - last) <= 1e-7 * (1 + k):
                break
        else:
            raise NoMaximum("No maximum was reached: the dispersion does not settle.")
    except NoMaximum as error:
        return RateFit.failed(title, table, design.names, str(error))
    if robust:
        inverse = np.linalg.inv(_objective(x, time, count, k, beta)[2])[:, :-1]
        covariance = sandwich(table, x * ((count - mean) / (1 + k * mean))[:, None] @ inverse)
    else:
        covariance = np.linalg.inv((x.T * (mean / (1 + k * mean))) @ x)[:-1, :-1]
    estimates, covariance = beta[:-1] / scale, covariance / np.outer(scale, scale)
    with np.errstate(over="ignore"):
        details = {"rate": float(np.exp(beta[-1] - estimates @ centre)), "dispersion": k}
    return RateFit(title, table, design.names, estimates, covariance, details=details)


def _objective(
    x: Floats, time: Floats, count: Floats, k: float, beta: Floats
) -> tuple[float, Floats, Floats]:
    predictor = x @ beta
    mean = time * np.exp(predictor)
    value = count @ predictor - ((count + 1 / k) @ np.log1p(k * mean) if k else mean.sum())
    spread = 1 + k * mean
    information = (x.T * (mean * (1 + k * count) / spread**2)) @ x
    return float(value), (count - mean) / spread @ x, information


def _dispersion(mean: Floats, count: Floats, beyond: Floats) -> float:
    """The best k at these means. `beyond[j]` subjects have more than j events."""
    j = np.arange(len(beyond))

    def slope(log_k: float) -> float:
        k = np.exp(log_k)
        z = k * mean
        share = z / (1 + z)
        return beyond @ (j * k / (1 + j * k)) + (np.log1p(z) - share).sum() / k - count @ share

    low, high = np.log(_LEAST_DISPERSION), np.log(1e12)
    if slope(low) <= 0:
        return 0.0
    return float(np.exp(brentq(slope, low, high, xtol=1e-9)))  # pyright: ignore[reportArgumentType, reportCallIssue]

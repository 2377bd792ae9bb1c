"""Cox regression on plain arrays."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...events.matrix import dependent_terms, redundancies
from ...events.problems import listed
from ...model.errors import InputError, shown, suggestion
from ...model.symbols import Floats
from .likelihood import WIDEST, PartialLikelihood, Ties
from .newton import ascend
from .result import CoxFit, Source
from .risk_sets import Ints, arrange


def cox_arrays(
    x: ArrayLike,
    stop: ArrayLike,
    events: ArrayLike,
    *,
    start: ArrayLike | None = None,
    ties: Ties = "efron",
    strata: ArrayLike | None = None,
    robust: bool = False,
    cluster: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    names: Sequence[str] | None = None,
) -> CoxFit:
    """`cox` for studies: row i has x[i] over (start[i], stop[i]], and ends in events[i] events.

    It does not warn: look at `converged`.
    """
    x = _numbers("x", x, None)
    x = x[:, None] if x.ndim == 1 else x
    names = tuple(f"x{j}" for j in range(x.shape[-1])) if names is None else tuple(names)
    if x.ndim != 2 or len(names) != x.shape[1]:
        raise InputError(f"x has shape {x.shape}: it needs a column for each of {len(names)} names")
    size = len(x)
    stop, count = _numbers("stop", stop, size), _numbers("events", events, size)
    _refuse("events is not a count", (count < 0) | (count != np.floor(count)) | (count > 1e6))
    if start is not None:
        start = _numbers("start", start, size)
        _refuse("stop is not after start", stop <= start)
    stratum, labels = (None, ()) if strata is None else _labels("strata", strata, size)
    source = Source(
        stop,
        stratum,
        tuple(map(str, labels)),
        cluster=None if cluster is None else _labels("cluster", cluster, size)[0],
    )
    return estimate(
        names,
        x,
        start,
        count.astype(np.int64),
        source,
        None if weights is None else check_weights(weights, size),
        None if offset is None else _numbers("offset", offset, size),
        ties,
        robust,
    )


def _refuse(problem: str, where: Any) -> None:
    if where.any():
        raise InputError(f"{problem} at position {listed(np.unique(where.nonzero()[0]))}")


def _numbers(name: str, values: ArrayLike, size: int | None) -> Floats:
    try:
        array = np.ascontiguousarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} = {shown(values)}: must be an array of numbers") from None
    if size is not None and array.shape != (size,):
        raise InputError(f"{name} has shape {array.shape}, but must have {size:,} values")
    _refuse(f"{name} is not finite", ~np.isfinite(array))
    return array


def _labels(name: str, values: ArrayLike, size: int) -> tuple[Ints, Any]:
    if np.shape(values) != (size,):
        raise InputError(f"{name} has shape {np.shape(values)}, but must have {size:,} values")
    codes, labels = pd.factorize(np.asarray(values), sort=True)
    _refuse(f"{name} is missing", codes < 0)
    return codes, labels


def check_weights(weights: ArrayLike, size: int) -> Floats:
    weights = _numbers("weights", weights, size)
    _refuse("weights is negative", weights < 0)
    return weights


def estimate(
    names: tuple[str, ...],
    x: Floats,
    start: Floats | None,
    count: Ints,
    source: Source,
    weight: Floats | None,
    offset: Floats | None,
    ties: Ties,
    robust: bool,
    no_events: str = "there are no events",
) -> CoxFit:
    """The fit to checked rows."""
    if ties not in get_args(Ties):
        raise InputError(f"ties = {shown(ties)}: {suggestion(ties, get_args(Ties))}")
    if not (count if weight is None else count * weight).any():
        raise InputError("\n".join([no_events, *(redundancies(names, x) if len(x) else [])]))
    if ties == "exact" and count.max() > 1:
        raise InputError("exact ties allow a subject one event at a time: use ties='breslow'")
    kept = slice(None) if weight is None or weight.all() else np.flatnonzero(weight)
    sets, order = arrange(
        None if start is None else start[kept],
        source.stop[kept],
        count[kept],
        None if source.stratum is None else source.stratum[kept],
    )
    order = order if isinstance(kept, slice) else kept[order]
    likelihood = PartialLikelihood(sets, order, x, weight, offset, ties)
    null = likelihood.at(np.zeros(len(names)))
    if null is None:
        raise InputError(f"the offset spans more than {WIDEST:g}: it must be on the log scale")
    if names:
        # The information is a difference of sums of squares, so a constant leaves their rounding.
        varies = null.information.diagonal() > 1e-11 * likelihood.squares
        if faults := dependent_terms(names, null.information * (varies[:, None] & varies)):
            raise InputError("\n".join(["among those at risk at each event time:", *faults]))
    return CoxFit(names, likelihood, null, ascend(likelihood, null), source, ties, robust)

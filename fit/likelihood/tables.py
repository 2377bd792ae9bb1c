"""Costly functions of one argument that varies by row, read from a Chebyshev series.

The incomplete gamma and beta functions behind the laws of log time are then called at a few dozen
points for each member of a batch, however many rows there are.
"""

from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.polynomial import chebyshev
from scipy import fft

from ...model.compiled import compiled
from ...model.log_time import LogCumulative, LogHazard
from ...model.special import Special
from ...model.symbols import Floats, Formula, compute

_FEWEST, _MOST = 40, 320
_TOLERANCE = 1e-13
"""For the last terms of a series, relative to the first ones."""
_STENCIL = np.array([[-2, -1, 1, 2], [1 / 12, -8 / 12, 8 / 12, -1 / 12]])
"""The steps and weights of a fourth-order difference."""


def tabulated(formula: Formula, data: set[Formula]) -> Formula:
    """The same formula, for values that are columns of a batch and `data` that are rows."""

    def is_costly(x: Formula) -> bool:
        if not isinstance(x, LogCumulative | LogHazard) or len(x.args) == 1:
            return False
        return x.args[0].has(*data) and not any(shape.has(*data) for shape in x.args[1:])

    return formula.replace(is_costly, lambda x: _stand_in(type(x), None)(*x.args))


@cache
def _stand_in(function: type[Special], by: int | None) -> Any:
    """A sympy function for `function`, or for its derivative `by` one argument."""

    def doubles(w: Floats, *shapes: Floats) -> Floats:
        found = _interpolated(function, by, w, shapes) if w.ndim == 2 else None
        if found is not None:
            return found
        names = {f"argument {k}": x for k, x in enumerate((w, *shapes))}
        return compute(_exactly(function, by, tuple(names)), names)

    members = {
        "_imp_": staticmethod(doubles),
        "fdiff": lambda call, argindex=1: _stand_in(function, argindex - 1)(*call.args),
        "is_real": True,
    }
    return type(sp.Function)(f"{function.__name__}_table_{by}", (sp.Function,), members)


@cache
def _exactly(function: type[Special], by: int | None, names: tuple[str, ...]) -> Formula:
    call: Formula = function(*(sp.Symbol(name, real=True) for name in names))
    return call if by is None else call.fdiff(by + 1)


def _interpolated(
    function: type[Special], by: int | None, w: Floats, shapes: tuple[Floats, ...]
) -> Floats | None:
    """None where no series is both accurate and quicker than the function itself."""
    w = np.broadcast_to(w, np.broadcast_shapes(w.shape, *map(np.shape, shapes)))
    count = _FEWEST
    if w.shape[1] < 2 * count:
        return None
    # Most members of a batch of differences have the same shapes, and so can share a series.
    columns = np.hstack([shape + np.zeros((len(w), 1)) for shape in shapes])
    distinct, kind = np.unique(columns, axis=0, return_inverse=True)
    shapes, kind = tuple(distinct.T[..., None]), kind.ravel()
    low, high = np.full((2, len(distinct), 1), [[[np.inf]], [[-np.inf]]])
    np.minimum.at(low[:, 0], kind, w.min(axis=1))
    np.maximum.at(high[:, 0], kind, w.max(axis=1))
    middle, half = (low + high) / 2, (high - low) / 2 + 1e-2
    while count <= min(_MOST, w.shape[1] / 2):
        points = [middle + half * np.cos(np.pi * (np.arange(count) + 0.5) / count), *shapes]
        step = 1.0
        if by:
            step = function.step(by, np.abs(middle) + half, *shapes)
            points[by] = points[by] + _STENCIL[0, :, None, None] * step
        series = np.asarray(fft.dct(function.doubles(*points))) / count
        series[..., 0] /= 2
        sizes = np.abs(series)
        if (sizes[..., -3:].max(axis=-1) <= _TOLERANCE * (1 + sizes.max(axis=-1))).all():
            if by:
                series = np.tensordot(_STENCIL[1], series, 1) / step
            elif by == 0:
                series = series @ _differentiation(count) / half
            return _clenshaw(np.ascontiguousarray(series[kind]), (w - middle[kind]) / half[kind])
        count *= 2
    return None


@cache
def _differentiation(count: int) -> Floats:
    return chebyshev.chebder(np.eye(count), axis=1)


@compiled()
def _clenshaw(series: Floats, x: Floats) -> Floats:
    """`chebyshev.chebval` for each row, with no array for each term."""
    out, later = np.zeros(x.shape), np.empty(x.shape[1])
    for member in range(len(x)):
        own, at = out[member], x[member]
        later[:] = 0.0
        for k in range(series.shape[1] - 1, -1, -1):
            term, factor = series[member, k], 2.0 if k else 1.0
            for i in range(len(at)):
                own[i], later[i] = factor * at[i] * own[i] + (term - later[i]), own[i]
    return out

"""A fit whose baselines have no parameters, as a parametric one with piecewise rates."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from ...events import DEATH, EventTable
from ...model import Piecewise
from ...model.symbols import Floats
from ..gradients import Values
from ..likelihood.parts import Part, parts_of
from ..likelihood.risk import occurrences, spans
from ..problem import Problem
from .subjects import Fitted, free_baselines, size_of, spaced

_PIECES = 16
_NAMES = (("recurrent", "events"), ("terminal", "death"))


class Parametric(NamedTuple):
    problem: Problem
    point: Values | None
    draws: Values
    """The point alone if its uncertainty is not known, as with Breslow's baselines."""

    def patient(self, own: Problem) -> Problem:
        """A patient of the original fit, under this model."""
        return _with_model(own, self.problem.model)


def _with_model(problem: Problem, model: Any) -> Problem:
    own = {field.name: getattr(problem, field.name) for field in fields(Problem)}
    return Problem(**own | {"model": model})


def _own_knots(table: EventTable, part: Part) -> Floats:
    """Close where much happens, and where the last few at risk make the jumps large."""
    seen = occurrences(table, part.status, part.process).time
    ends = np.sort(spans(table, part.process, part.covariates, part.status == DEATH)[0].time)
    shares = np.arange(1, _PIECES + 1) / _PIECES
    busy = np.quantile(seen if len(seen) else ends, shares, method="inverted_cdf")
    late = ends[-np.geomspace(1, len(ends), _PIECES).astype(int)]
    return np.unique([0, *busy, *late])


def parametric(fit: Fitted, draws: int, knots: Sequence[Any] = ((), ())) -> Parametric:
    """The fit itself, unless it has free baselines.

    Those are exact at the `knots` of each outcome and some 30 more, and straight between.
    """
    problem, point = fit.problem, fit.point
    if not any(free := free_baselines(problem)):
        return Parametric(problem, point, fit.plausible(draws))
    values = dict(point or fit.plausible(draws))
    mapping: dict[str, Any] = problem.model.to_mapping() | {"priors": {}}
    for is_free, part, own, (key, outcome) in zip(
        free, parts_of(problem), knots, _NAMES, strict=False
    ):
        if is_free:
            times = np.union1d(own, _own_knots(problem.table, part))
            curves = fit.cumulative(times, outcome).reshape(-1, len(times))  # pyright: ignore
            rates = np.diff(curves[spaced(len(curves), size_of(values))]) / np.diff(times)
            pieces = Piecewise(cuts=tuple(times[1:-1].tolist()), rates=(1,) * rates.shape[1])
            mapping[key]["baseline"] = pieces.to_mapping()
            values |= {f"{key}.baseline.rates[{j}]": x for j, x in enumerate(rates.clip(0).T)}
    model = problem.model.from_mapping(mapping)
    return Parametric(_with_model(problem, model), point and values, values)

"""The compiled integral for events at a power of w, for costs, and for deaths in intervals."""

import numpy as np
from numpy.typing import NDArray

from ...model.symbols import Floats, Formula
from ...theory import kernel_loops as loops
from ...theory.kernel_costs import scratch
from ..gradients import Gradient, Values, pull_back, stacked
from .costs import Costs
from .mixing import Gaps, Histories, Mixed, StandardMixing
from .nodes import NodeMixing


class ExtendedMixing(StandardMixing):
    """The `general` route takes the draws, and the rare integrals that the compiled one leaves."""

    def __init__(
        self,
        form: tuple[Formula, ...],
        alpha: Formula,
        events: Formula | Costs,
        general: NodeMixing,
        depth: float,
    ) -> None:
        """`events` is their costs, or the power of w in their rate."""
        super().__init__(form, alpha, depth)
        self._events, self._general = events, general

    def mix(
        self,
        values: Values,
        histories: Histories,
        weights: Floats,
        gradient: Gradient | None = None,
    ) -> Mixed:
        none = Gaps(np.zeros(0, np.int64), histories.log_h[:, :0])
        return self.mix_between(values, histories, none, weights, gradient)[0]

    def mix_between(
        self,
        values: Values,
        histories: Histories,
        gaps: Gaps,
        weights: Floats,
        gradient: Gradient | None = None,
    ) -> tuple[Mixed, Floats | None]:
        laws, alpha, power = self._inputs(values, histories)
        events, kappa, spending = self._events, np.ones(len(laws)), None
        if isinstance(events, Costs):
            assert histories.subject is not None
            spending = events.spending(values, histories.subject, weights)
        else:
            kappa = stacked((events,), values, len(laws))[:, 0]
            kappa[kappa <= 0] = np.nan
            power += (kappa[:, None] - 1) * histories.events
        log_gaps = np.full(power.shape, np.inf)
        log_gaps[:, gaps.units] = gaps.log_h
        out = np.empty((1 if gradient is None else loops.BY_LOG_GAP + 1, *power.shape))
        given = map(np.ascontiguousarray, (laws, alpha, power, histories.log_mu, histories.log_h))
        more = kappa, log_gaps, spending, spending and scratch(spending)
        loops.integrate_extended(*given, float(self._depth), out, *more)  # pyright: ignore[reportCallIssue]
        left = ~np.isfinite(out[loops.VALUE])
        if left.any():
            # Where the inputs are at fault, the general route would only take long to agree.
            left &= np.isfinite(laws.sum(axis=1, keepdims=True) + power) & (log_gaps > -np.inf)
            left &= (histories.log_mu < loops.LARGEST) & (histories.log_h < np.inf)
            if spending:
                left &= (spending.log_shape < loops.LARGEST).all(axis=1, keepdims=True)
            out[:, left] = 0
        own = weights * ~left
        mixed = self._mixed(values, histories, laws, out, own, gradient)
        if gradient and isinstance(events, Costs) and spending:
            events.collect(values, spending, gradient)
        elif gradient:
            by_kappa = out[loops.BY_KAPPA] + out[loops.BY_POWER] * histories.events
            pull_back((events,), values, [(by_kappa * own).sum(axis=1)], gradient)
        by_log_gaps = None if gradient is None else out[loops.BY_LOG_GAP]
        if left.any():
            found = self._generally(left, values, histories, log_gaps, weights * left, gradient)
            for whole, part in zip((*mixed, by_log_gaps), found, strict=False):
                if whole is not None:
                    whole[left] = part
        return mixed, None if by_log_gaps is None else by_log_gaps[:, gaps.units]

    def _generally(
        self,
        left: NDArray[np.bool_],
        values: Values,
        histories: Histories,
        log_gaps: Floats,
        weights: Floats,
        gradient: Gradient | None,
    ) -> list[Floats]:
        """log K at the cells that were `left`, and for a gradient its three derivatives there."""
        members, units = np.flatnonzero(left.any(axis=1)), np.flatnonzero(left.any(axis=0))
        cells = np.ix_(members, units)
        own = histories.take(units)
        own = own._replace(log_mu=own.log_mu[members], log_h=own.log_h[members])
        at = np.flatnonzero((log_gaps[cells] < np.inf).any(axis=0))
        slopes = gradient and {name: np.zeros(len(members)) for name in gradient}
        given = {name: value[members] for name, value in values.items()}
        gaps, by_log_gaps = Gaps(at, log_gaps[cells][:, at]), np.zeros(own.log_h.shape)
        mixed, by_gap = self._general.mix_between(given, own, gaps, weights[cells], slopes)
        if not (gradient and slopes):
            return [mixed.log_k[left[cells]]]
        by_log_gaps[:, at] = by_gap
        for name, slope in slopes.items():
            gradient[name][members] += slope
        return [x[left[cells]] for x in (*mixed, by_log_gaps) if x is not None]

    def draw(self, values: Values, histories: Histories, rng: np.random.Generator) -> Floats:
        return (super() if self._events == 1 else self._general).draw(values, histories, rng)

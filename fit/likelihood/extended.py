"""The compiled integral for events at a power of w, and for costs."""

import numpy as np

from ...model.symbols import Floats, Formula
from ...theory import kernel_loops as loops
from ...theory.kernel import log_integrals
from ..gradients import Gradient, Values, pull_back, stacked
from .costs import Costs
from .mixing import Histories, Mixed, StandardMixing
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
        laws, alpha, power = self._inputs(values, histories)
        events, kappa, spending = self._events, None, None
        if isinstance(events, Costs):
            assert histories.subject is not None
            spending = events.spending(values, histories.subject, weights)
        else:
            kappa = stacked((events,), values, len(laws))[:, 0]
            kappa[kappa <= 0] = np.nan
            power += (kappa[:, None] - 1) * histories.events
        given = laws, alpha, power, histories.log_mu, histories.log_h
        out = log_integrals(*given, self._depth, gradient is not None, kappa, spending)
        left = ~np.isfinite(out[loops.VALUE])
        if left.any():
            # Where the inputs are at fault, the general route would only take long to agree.
            left &= np.isfinite(laws.sum(axis=1, keepdims=True) + power)
            left &= (histories.log_mu < loops.LARGEST) & (histories.log_h < np.inf)
            if spending is not None:
                left &= (spending.log_shape < loops.LARGEST).all(axis=1, keepdims=True)
            out[:, left] = 0
        own = weights * ~left
        mixed = self._mixed(values, histories, laws, out, own, gradient)
        if gradient and isinstance(events, Costs) and spending is not None:
            events.collect(values, spending, gradient)
        elif gradient:
            by_kappa = out[loops.BY_KAPPA] + out[loops.BY_POWER] * histories.events
            pull_back((events,), values, [(by_kappa * own).sum(axis=1)], gradient)
        if left.any():
            self._fill(mixed, left, values, histories, weights * left, gradient)
        return mixed

    def _fill(
        self,
        mixed: Mixed,
        left: Floats,
        values: Values,
        histories: Histories,
        weights: Floats,
        gradient: Gradient | None,
    ) -> None:
        members, units = np.flatnonzero(left.any(axis=1)), np.flatnonzero(left.any(axis=0))
        cells = np.ix_(members, units)
        slopes = gradient and {name: np.zeros(len(members)) for name in gradient}
        own = histories.take(units)
        own = own._replace(log_mu=own.log_mu[members], log_h=own.log_h[members])
        given = {name: value[members] for name, value in values.items()}
        found = self._general.mix(given, own, weights[cells], slopes)
        for whole, part in zip(mixed, found, strict=True):
            if whole is not None:
                whole[left] = part[left[cells]]  # pyright: ignore[reportOptionalSubscript]
        if gradient and slopes:
            for name, slope in slopes.items():
                gradient[name][members] += slope

    def draw(self, values: Values, histories: Histories, rng: np.random.Generator) -> Floats:
        return self._general.draw(values, histories, rng)

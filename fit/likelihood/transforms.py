"""The frailty integral for a law that is known by its Laplace transform."""

import numpy as np
import sympy as sp

from ...model.power_laws import draw_power
from ...model.symbols import Floats, Formula
from ...theory import transforms
from ..gradients import Gradient, Values, pull_back, stacked
from .mixing import Histories, Mixed, Unmixed


class TransformMixing(Unmixed):
    """Events share the frailty, and so does death if `mortal`; else death is free of it."""

    def __init__(self, form: tuple[Formula, ...], mortal: bool) -> None:
        decay, level, base, spread = form
        self._formulas = (decay, sp.log(level), sp.log(spread))
        self._base, self._mortal = float(base), mortal

    def _given(self, values: Values, histories: Histories) -> tuple[transforms.Law, Floats, Floats]:
        columns = stacked(self._formulas, values, len(histories.log_mu)).T[..., None]
        law = transforms.Law(columns[0], columns[1], columns[2], self._base)
        if not self._mortal:
            return law, histories.events, histories.log_mu
        log_u = np.logaddexp(histories.log_mu, histories.log_h)
        return law, histories.events + histories.deaths, log_u

    def mix(
        self,
        values: Values,
        histories: Histories,
        weights: Floats,
        gradient: Gradient | None = None,
    ) -> Mixed:
        law, n, log_u = self._given(values, histories)
        apart = 0 if self._mortal else np.exp(histories.log_h)
        if gradient is None:
            return Mixed(transforms.log_tilted(law, n, log_u) - apart)
        log_k, by_log_u, *by_law = transforms.tilted_slopes(law, n, log_u)
        pull_back(self._formulas, values, [(x * weights).sum(axis=1) for x in by_law], gradient)
        by_log_mu, by_log_h = (
            np.where(x > -np.inf, by_log_u * np.exp(x - log_u), 0)
            for x in (histories.log_mu, histories.log_h)
        )
        return Mixed(log_k - apart, by_log_mu, by_log_h if self._mortal else -np.asarray(apart))

    def draw(self, values: Values, histories: Histories, rng: np.random.Generator) -> Floats:
        """Given n points, w is its law tilted by u, plus k gamma jumps that hold those points."""
        law, n, log_u = self._given(values, histories)
        _, _, log_mean, log_r = law.at(np.maximum(log_u, -300))
        jumps = n + np.zeros_like(log_u)
        for at, terms, _ in transforms.expansion(law.decay, n, log_mean, log_r):
            jumps[at] = 1 + (terms + rng.gumbel(size=terms.shape)).argmax(axis=1)
        decay = np.maximum(law.decay, 1e-12) + np.zeros_like(log_u)
        variance = decay * np.exp(log_r - log_mean)
        unit = draw_power(rng, decay.ravel(), variance.ravel(), decay.size).reshape(decay.shape)
        held = rng.standard_gamma(n - jumps + jumps * law.decay)
        return unit * np.exp(log_mean) + held * np.exp(log_r)

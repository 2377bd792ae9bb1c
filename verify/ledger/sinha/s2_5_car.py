"""Coarsening at random: the partial likelihood, and which frailty models satisfy CAR."""

from functools import partial

import numpy as np

from .... import fit, sim, theory
from ....events.table import DEATH as DIED
from ....events.table import EVENT
from ....model import Model
from ....model.symbols import Floats
from ...claims import Check, Claim, Estimated, Mean, Numbers, Shown, together, without_chart
from ...evidence import Verdict
from .setting import DEATH, EVENTS, gmpp, model, says

CHAPTER = "Coarsening at random"

CAR = model(
    "car",
    alpha=1.5,
    recurrent={"baseline": EVENTS["baseline"] | {"rate": 0.5}, "effects": {"x": 1}},
    terminal={"baseline": DEATH["baseline"] | {"rate": 0.2}, "effects": {"x": 1.5}},
).replace(design={"covariates": {"x": {"family": "uniform", "low": -2, "high": 2}}, "horizon": 2})
_COEFFICIENTS = {"beta_1": 1, "the power in (2.17)": 1, "beta_2": 1.5, "alpha": 1.5}
_DIGITS = 7
"""To which the forward equations are trusted."""


def _limit_of_bias(t: Floats, alpha: Floats) -> tuple[Floats, Floats]:
    """At time t the partial likelihood divides each arm's rate by its mean of the count's factor.

    The ratio of two arms is the limit of the estimated exp(beta_2). Both of its terms use the law
    of the count among the living, which is the risk set that the paper calls biased.
    """
    x, m = np.array([-1, 0])[:, None, None], np.arange(25)[:, None]
    at = {"t": t, "alpha": alpha, "x": x}
    weights = theory.evaluate(CAR, "count_pmf(t, m) * (1 + m*variance)**alpha", m=m, **at)
    arms = theory.evaluate(CAR, "marginal_hazard(t)", **at)[:, 0] / weights.sum(axis=1)
    bias = arms[1] / arms[0] / np.exp(CAR.values["terminal.effects.x"])
    return np.maximum(bias, 1 / bias).round(_DIGITS), np.ones_like(bias)


def _cox_estimates(of: Model, n: int, seed: int) -> tuple[Floats, Floats, Floats]:
    table = sim.simulate(of, n, seed)
    growth = np.log1p(table.earlier_events * CAR.values["frailty.variance"])
    at_risk = table.stop > table.start
    terms = np.column_stack([table.fixed["x"].to_numpy()[table.subject], growth])[at_risk]
    start, stop, status = (x[at_risk] for x in (table.start, table.stop, table.status))
    fits = [fit.cox_arrays(terms, stop, status == k, start=start) for k in (EVENT, DIED)]
    estimates, errors = np.concatenate([(each.estimates, each.se) for each in fits], axis=1)
    return estimates, errors, np.repeat([each.n_events for each in fits], 2)


def consistent(of: Model) -> Check:
    """Unweighted Cox fits of events and of death, on x and log(1 + m / eta)."""
    names, truth = zip(*_COEFFICIENTS.items(), strict=True)
    text = "Cox estimates against the truth"
    return Estimated(text, partial(_cox_estimates, of), lambda: truth, names, effort=0.1)


def _future_matters(of: Model) -> Check:
    """P(T > 1) given N(1) = 1 and k later events, which K gives as it gives G."""

    def alive(n: int, seed: int) -> list[Floats]:
        table = sim.simulate(of, n, seed, latent=True)
        paths, survives = table.unstopped, table.latent["death_time"].to_numpy() > 1
        past = np.add.reduceat(
            (paths.status == EVENT) & (paths.stop <= 1), paths.offsets[:-1], dtype=int
        )
        return [np.where((past == 1) & (paths.counts == 1 + k), survives, np.nan) for k in (0, 2)]

    def chances() -> Floats:
        return theory.evaluate(of, "K(m, mu(2), H(1)) / K(m, mu(2), 0)", m=[1, 3])

    text = f"alpha = {of.values['alpha']:g}; P(T > 1) given one event by 1, and k more by 2"
    return Mean(text, alive, chances, ["k = 0", "k = 2"], effort=0.75)


_POSITIVE, _NEGATIVE = {"alpha": (0.05, 3)}, {"alpha": (-2, -0.05)}
_LATER = {"G(k)": "h(t) * K(k + alpha, mu(2*t), H(t)) / K(k, mu(2*t), H(t))"}
_SWAPPED = {"G(k)": "h(t) * K(k*alpha + 1, H(t), mu(2*t)) / K(k*alpha, H(t), mu(2*t))"}
_G = "G(k) is the hazard at t given k events by 2t. Under CAR, a later event cannot change it."
_SWAPPED_G = f"Here the hazard is w h and the intensity w^alpha mu'. {_G}"
_RISES, _FALLS = "G(m + 1) > G(m)", "G(m + 1) < G(m)"
_ONE = [gmpp(1)]

CLAIMS = [
    Claim(
        "sinha/2.18-partial",
        "The plain partial likelihood cannot be used for the CAR model",
        [
            Shown(
                "the risk sets are a biased sample, so in large samples the estimate of "
                "exp(beta_2) is off by a factor above 1.",
                None,
                Numbers("CAR, x = 0 against -1", _limit_of_bias, {"t": 1, "alpha": 1.5}, ">"),
            )
        ],
        corrected=[
            Shown(
                "the Andersen-Gill partial likelihood, with no weights, estimates the effects "
                "of x and of log(1 + m / eta) on events and on death.",
                None,
                consistent(CAR),
            )
        ],
        finding="(2.17) and (2.18) are rates given the observed past, so selection into the risk "
        "set cancels from the partial likelihood. Plain Cox fits show no bias.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/2.5-not-car",
        "A GMPP with alpha other than 0 does not satisfy CAR",
        [says(_RISES, _ONE, _POSITIVE | {"frailty.variance": (0, 4)}, _LATER, note=_G)],
        condition="the frailty varies, and events run on after death with the same frailty.",
        under_condition=[
            together(says(_RISES, _ONE, _POSITIVE, _LATER), _future_matters(gmpp(1))),
            says(_FALLS, _ONE, _NEGATIVE, _LATER),
        ],
        corrected=[
            without_chart(
                says(
                    "hazard(t, m) == eta * h(t) / (eta + M) * (1 + m/eta)",
                    _ONE,
                    {"alpha": 1},
                    note="What is observed cannot show the failure: this is (2.18).",
                )
            )
        ],
        finding="Events after t change the hazard at t only if the frailty varies. They must also "
        "be imagined after death: at alpha = 1 the observed rates are those of the CAR model.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/2.5-car-converse",
        "CAR holds only if the hazard of death is free of the frailty",
        [says(_RISES, _ONE, {"alpha": (0, 2), "m": (0, 10)}, _SWAPPED, note=_SWAPPED_G)],
        condition="the frailty also drives the events, those after death included.",
        under_condition=[
            together(
                says(_RISES, _ONE, {"alpha": (0.05, 2), "m": (0, 10)}, _SWAPPED),
                _future_matters(gmpp(1, variance=1)),
            )
        ],
        finding="If the intensity is free of w, later events say nothing of it, and CAR holds "
        "though the hazard uses w. The paper's next sentence, on a shared frailty, is right.",
        expected=Verdict.CONDITIONAL,
    ),
]

"""The conditional predictive ordinate, and the way that section 5 computes it."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc, gammainccinv, gammaincinv, softmax

from .... import sim, theory
from ....model.seeds import stream
from ....model.symbols import Floats, Formula, compute, compute_all
from ...charts import Chart, Panel, Series
from ...claims import Check, Claim, Mean, Numbers, Shown, in_words, together
from ...evidence import Verdict
from ..fitted import log_likelihoods
from .draws import designed
from .joint import (
    ANYONE,
    GMPP,
    algebra,
    alpha,
    eta,
    exact_death,
    frailty,
    gamma_kernel,
    joint,
    total_count,
)

CHAPTER = "The application and its diagnostics"

_SUBJECTS, _LEFT_OUT = 21, 4
_ALPHAS, _RATES = (x.ravel() for x in np.meshgrid(np.linspace(0, 2, 9), np.geomspace(0.7, 3, 9)))
DRAWS = 500_000
"""The paper ran ten chains of 50,000."""
_MILD = {"eta": 10, "m": 1, "delta": 1, "mu_0": 1, "H_0": 0.5, "h_0": 1}


@cache
def _study() -> tuple[Floats, Floats, Floats]:
    """On a grid with a flat prior: the posterior, some subjects' likelihoods, and their CPO.

    Each CPO comes from a posterior that was built without that subject's rows.
    """
    table = sim.simulate(designed(GMPP), _SUBJECTS)
    grid = {"alpha": _ALPHAS, "recurrent.baseline.rate": _RATES}
    logs = log_likelihoods(GMPP, table, grid)
    own = np.exp(logs.T[:_LEFT_OUT])
    others = (table.take(np.arange(_SUBJECTS) != i) for i in range(_LEFT_OUT))
    left_out = np.array([softmax(log_likelihoods(GMPP, x, grid).sum(axis=1)) for x in others])
    return softmax(logs.sum(axis=1)), own, (left_out * own).sum(axis=1)


def _harmonic_mean(subject: Floats) -> tuple[Floats, Floats]:
    posterior, own, cpo = _study()
    return cpo[subject.astype(int)], (1 / ((1 / own) @ posterior))[subject.astype(int)]


def _sampled(n: int, seed: int) -> Floats:
    posterior, own, _ = _study()
    return 1 / own[:, stream(seed).choice(len(posterior), n, p=posterior)]


@cache
def _given_frailty() -> Formula:
    """The log of a subject's likelihood given w, at alpha = 1 and x = 0."""
    return joint([total_count, exact_death], [ANYONE]).subs({alpha: 1, ANYONE.x: 0})


@cache
def _weighted(power: int) -> tuple[Formula, Formula]:
    """The gamma kernel of the frailty's posterior, times the node to this power."""
    return gamma_kernel(frailty(ANYONE) + (1 - power) * _given_frailty(), ANYONE.w)


def share_reached(**point: ArrayLike) -> Floats:
    """The part of the node's mean that lies between the posterior's 1/DRAWS quantiles."""
    shape, rate, node_shape, node_rate = compute_all((*_weighted(0), *_weighted(1)), point)
    low, high = (invert(shape, 1 / DRAWS) / rate for invert in (gammaincinv, gammainccinv))
    return gammainc(node_shape, node_rate * high) - gammainc(node_shape, node_rate * low)


def _reaches(**where: tuple[float, float] | range) -> Check:
    ranges = {"delta": range(2), "mu_0": (0.5, 3), "H_0": (0.1, 1), **where}
    return Shown(
        f"the range of w that {DRAWS:,} posterior draws cover holds at least 98% of the mean of "
        f"the node 1 / f(y | theta, w), at alpha = 1 and eta from {ranges['eta'][0]} to "
        f"{ranges['eta'][1]}, for up to {ranges['m'][-1]} events.",
        None,
        Numbers("gamma frailty", lambda **x: (share_reached(**x), 0.98), ranges, ">="),
    )


def _nodes(n: int, seed: int) -> Floats:
    shape, rate = compute_all(_weighted(0), _MILD)
    return np.exp(-compute(_given_frailty(), _MILD | {"w": stream(seed).gamma(shape, 1 / rate, n)}))


def _inverse_cpo() -> Floats:
    return theory.evaluate(GMPP, "1 / K(2, 1, 0.5)", variance=1 / _MILD["eta"])


def _overstatement() -> list[Chart]:
    m, series = np.arange(8), []
    for group, precision in enumerate((0.6, 1.3, 2.9)):
        share = share_reached(eta=precision, m=m, delta=1, mu_0=3, H_0=1)
        series.append(Series(f"eta = {precision}", m.tolist(), (1 / share).tolist(), group=group))
    caption = (
        f"The CPO from the range of w that {DRAWS:,} exact posterior draws cover, over the true "
        "CPO, for a death at mu = 3, H = 1 and alpha = 1. The paper's patients have 0 to 7 events."
    )
    return [Chart(caption, [Panel("The CPO is overstated", "events", "ratio", series)])]


CLAIMS = [
    Claim(
        "sinha/5.1",
        "The CPO is the harmonic mean of a subject's likelihood over the posterior",
        [
            Shown(
                "the predictive density of subject i given the others is 1 / E[1 / f(y_i | theta)] "
                f"over the full posterior. Tested on {_SUBJECTS} simulated subjects, with a prior "
                "on a grid of alpha and the event rate.",
                None,
                together(
                    Numbers("GMPP", _harmonic_mean, {"subject": range(_LEFT_OUT)}, accuracy=1e-7),
                    Mean(
                        "1 / f over posterior draws, against 1 / CPO",
                        _sampled,
                        lambda: 1 / _study()[2],
                        [f"subject {i}" for i in range(_LEFT_OUT)],
                    ),
                ),
            )
        ],
        finding="Refitting without the subject gives the same number as the harmonic mean.",
    ),
    Claim(
        "sinha/5.1-conditional",
        "The CPO can be computed by averaging 1 / f(y | theta, w) over the sampler's draws",
        [_reaches(eta=(0.6, 2.9), m=range(8))],
        condition="the node has a finite variance. At alpha = 1 that needs eta > m + delta and "
        "eta > mu + H.",
        under_condition=[
            _reaches(eta=(5, 20), m=range(4)),
            algebra(
                "the posterior times the squared node is a gamma kernel with this shape",
                lambda: (_weighted(2)[0], eta - ANYONE.m - ANYONE.delta),
            ),
            algebra(
                "that kernel has this rate, and has a finite integral only if both are positive",
                lambda: (_weighted(2)[1], eta - ANYONE.mu - ANYONE.H),
            ),
            in_words(
                "the average over exact draws is then 1 / CPO.",
                Mean(
                    "the node at eta = 10, for a death after one event",
                    _nodes,
                    _inverse_cpo,
                    effort=1,
                ),
            ),
        ],
        finding="The identity is exact, but much of the node's mean lies at frailties that no run "
        "draws, so the CPO of a patient with many events is overstated. Integrate w out instead.",
        expected=Verdict.CONDITIONAL,
        charts=_overstatement,
    ),
]

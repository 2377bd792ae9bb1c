import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import stats

from recurra import model
from recurra.model import Baseline, InputError
from recurra.model.log_time import LogCumulative, LogHazard
from recurra.model.symbols import compute

WEIBULL = {"family": "weibull", "rate": 4, "shape": 2}
LOGNORMAL = {"family": "lognormal", "meanlog": 1, "sdlog": 0.3}


def prentice(mu, sigma, q):
    return stats.gengamma(q**-2, q / sigma, scale=np.exp(mu) * (q * q) ** (sigma / q))


def curve(family, **keys):
    return Baseline.from_mapping({"family": family, **keys}).curve()


PEERS = [
    ("gamma", {"rate": 2, "shape": 0.4}, stats.gamma(0.4, scale=0.5)),
    ("gamma", {"rate": 2, "shape": 30}, stats.gamma(30, scale=0.5)),
    ("linear", {"intercept": 0, "slope": 4}, stats.rayleigh(scale=0.5)),
    ("polynomial", {"coefficients": [0, 0, 3]}, stats.weibull_min(3)),
    ("lognormal", {"meanlog": 1, "sdlog": 0.7}, stats.lognorm(0.7, scale=np.e)),
    ("loglogistic", {"scale": 2, "shape": 1.5}, stats.burr12(1.5, 1, scale=2)),
    ("pareto", {"scale": 2, "shape": 1.5}, stats.lomax(1.5, scale=2)),
    ("gompertz", {"rate": 0.2, "growth": 0.5}, stats.gompertz(0.4, scale=2)),
    ("gompertz", {"rate": 0.2, "growth": 0}, stats.expon(scale=5)),
    ("generalised_gamma", {"mu": 1, "sigma": 0.5, "q": 0.7}, prentice(1, 0.5, 0.7)),
    ("generalised_gamma", {"mu": 1, "sigma": 0.5, "q": -2}, prentice(1, 0.5, -2)),
    ("generalised_gamma", {"mu": 1, "sigma": 0.5, "q": 0}, stats.lognorm(0.5, scale=np.e)),
    ("generalised_f", {"mu": 1, "sigma": 0.5, "q": 0.7, "p": 0}, prentice(1, 0.5, 0.7)),
    ("generalised_f", {"mu": 0, "sigma": 2, "q": 1, "p": 1.5}, stats.f(2 / 3, 2)),
    ("generalised_f", {"mu": 0, "sigma": 2, "q": -1, "p": 1.5}, stats.f(2, 2 / 3)),
]


@pytest.mark.parametrize(("family", "keys", "peer"), PEERS)
def test_families_match_scipy(family, keys, peer):
    ours = curve(family, **keys)
    t = np.append(peer.ppf([1e-30, 1e-6, 0.1, 0.5]), peer.isf([0.2, 1e-4, 1e-12]))
    cumulative = np.where(peer.cdf(t) < 0.5, -np.log1p(-peer.cdf(t)), -peer.logsf(t))
    assert ours.cumulative(t) == pytest.approx(cumulative, rel=1e-11, abs=0)
    assert ours.rate(t) == pytest.approx(peer.pdf(t) * np.exp(cumulative), rel=1e-10, abs=0)
    assert ours.inverse(cumulative) == pytest.approx(t, rel=1e-9, abs=0)
    assert ours.cumulative(0) == 0 and ours.total() == np.inf


def exact_logs(w, q, p):
    """log H and log h by integrating the density outwards, in high precision."""
    w, q, p = map(mp.mpf, (w, q, p))

    def log_density(x):
        if p:
            d = mp.sqrt(q * q + 2 * p)
            a, b = 2 / (d * (d + q)), 2 / (d * (d - q))
            odds = a / b * mp.exp(d * x)
            return mp.log(d / mp.beta(a, b)) + a * mp.log(odds) - (a + b) * mp.log1p(odds)
        a = 1 / q**2
        return mp.log(abs(q)) + a * (mp.log(a) + q * x - mp.exp(q * x)) - mp.loggamma(a)

    top, unit = (
        log_density(w),
        mp.sign(w) / (abs(mp.diff(log_density, w)) + min(1, 1 / abs(q or 1))),
    )
    tail = mp.quad(
        lambda s: mp.exp(log_density(w + unit * s) - top), [0, 1, 8, 60, 400, 4000], maxdegree=4
    )
    outer = top + mp.log(abs(unit) * tail)
    log_survival = outer if w > 0 else mp.log1p(-mp.exp(outer))
    return mp.log(-log_survival), top - log_survival


@pytest.mark.parametrize(
    "shapes",
    [(1e-7, 0), (-0.009, 0), (0.02, 0), (0.6, 0), (-3, 0), (0.5, 1e-11), (0, 1e-6), (-2, 5)],
)
def test_log_time_laws_keep_their_digits_in_both_tails(shapes):
    for w in (-12 if shapes[0] < -1 else -900, -6, 0.3, 5, 45):
        with mp.workdps(32):
            expected = [float(x) for x in exact_logs(w, *shapes)]
        found = [f.doubles(w, *shapes) for f in (LogCumulative, LogHazard)]
        assert found == pytest.approx(expected, rel=1e-10, abs=1e-10), w


@pytest.mark.parametrize("function", [LogCumulative, LogHazard])
@pytest.mark.parametrize("point", [(-2,), (1.5, 0.4), (-3, -1.5), (6, 0.05), (2, -0.3, 0.7)])
def test_derivatives_match_those_of_the_textbook_formula(function, point):
    symbols = sp.symbols("w q p", real=True)[: len(point)]
    values = {s.name: x for s, x in zip(symbols, point, strict=True)}
    for k, symbol in enumerate(symbols):
        with mp.workdps(30):
            step = mp.mpf(10) ** -10
            ends = [[x + s * step * (j == k) for j, x in enumerate(point)] for s in (1, -1)]
            expected = (function.precise(*ends[0]) - function.precise(*ends[1])) / (2 * step)
        found = compute(function(*symbols).diff(symbol), values)
        assert found == pytest.approx(float(expected), rel=1e-8)


def test_cure_and_mixture_match_their_definitions():
    t, first, second = (
        np.array([0.05, 1, 4]),
        stats.weibull_min(2, scale=0.5),
        stats.lognorm(0.3, scale=np.e),
    )
    cure = {"family": "cure", "cured": 0.25, "lifetime": LOGNORMAL}
    mixed = curve("mixture", components=[WEIBULL, cure], shares=[0.4])
    survival = 0.4 * first.sf(t) + 0.15 + 0.45 * second.sf(t)
    assert np.exp(-mixed.cumulative(t)) == pytest.approx(survival, rel=1e-13)
    assert mixed.rate(t) * survival == pytest.approx(0.4 * first.pdf(t) + 0.45 * second.pdf(t))
    assert mixed.cumulative(1e-100) == pytest.approx(1.6e-200, rel=1e-13, abs=0)
    assert mixed.total() == pytest.approx(-np.log(0.15)) and mixed.inverse([2.0]) == np.inf
    three = curve("mixture", components=[WEIBULL, LOGNORMAL, WEIBULL], shares=[0.2, 0.5])
    assert three.cumulative(1e9) == pytest.approx(-np.log(0.4) - second.logsf(1e9), rel=1e-13)


def test_a_change_point_keeps_the_clock_running():
    ours = curve(
        "change_point", cuts=[1], pieces=[WEIBULL, {"family": "linear", "intercept": 1, "slope": 2}]
    )
    assert ours.rate([0.5, 1, 2]) == pytest.approx([4, 8, 5])
    assert ours.cumulative([0.5, 1, 2]) == pytest.approx([1, 4, 8])
    assert ours.inverse([1, 8]) == pytest.approx([0.5, 2])


@pytest.mark.parametrize(
    ("terminal", "message"),
    [
        (
            {"baseline": {"family": "mixture", "components": [WEIBULL] * 2, "shares": [0.5] * 2}},
            "takes the rest",
        ),
        ({"baseline": {"family": "cure", "cured": 1, "lifetime": WEIBULL}}, "cured = 1"),
        (
            {"baseline": {"family": "change_point", "cuts": [1, 2], "pieces": [WEIBULL] * 2}},
            "need 3 pieces",
        ),
        (
            {
                "baseline": {"family": "piecewise", "cuts": [1], "rates": [1, 2]},
                "regression": "accelerated",
            },
            "fixed cuts",
        ),
    ],
)
def test_bad_lifetimes_are_named(terminal, message):
    with pytest.raises(InputError, match=message):
        model.load({"kind": "survival", "terminal": terminal})


def test_a_lifetime_without_frailty_has_no_parameter_for_it():
    plain = model.Survival.named("lognormal-aft")
    assert list(plain.parameters) == ["terminal.baseline.meanlog", "terminal.baseline.sdlog"]
    assert model.load(plain.to_mapping()) == plain == plain.replace(design={})
    assert "frailty.variance" in model.Survival.named("weibull", frailty="gamma").parameters

"""The checks of printed densities must refute a wrong one by each of their routes."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from scipy import stats

from recurra import verify
from recurra.model.symbols import compute
from recurra.verify.claims import Claim
from recurra.verify.ledger.sinha import checks, draws, joint, printed, s2_5_car
from recurra.verify.ledger.sinha.event_times import simulated_times
from recurra.verify.ledger.sinha.gamma_process import baseline_is_gamma, gamma
from recurra.verify.ledger.sinha.joint import ANYONE, STUDY, alpha, beta_1, c, eta


def refuting_routes(check):
    result = verify.check_claim(Claim("planted", "A planted fault", [check]), "standard")
    assert not result.problems
    return {item.route for item in result.evidence if item.verdict == "refuted"}


def without_power(s):
    return printed.l_2(s).subs(alpha, 1)


def one_more_event(s):
    return printed.complete(s) * s.w


def prior_alone():
    return c * gamma[1], c


FAULTS = {
    "no exposure": checks.likelihood(
        "",
        lambda s: printed.l_1(replace(s, mu=0)),
        joint.event_times,
        draws.exact,
        {"": {beta_1: beta_1 - 1}},
    ),
    "no power in the exponent": checks.conditional(
        "",
        lambda s: s.w ** (alpha * s.delta) * without_power(s),
        joint.EXACT,
        draws.exact,
        alpha,
        2 * alpha,
    ),
    "one more event": checks.conditional(
        "", one_more_event, joint.EXACT, draws.exact, ANYONE.w, 6 * ANYONE.w / 5
    ),
    "no gamma function": checks.conditional(
        "", lambda s: printed.g(s) * sp.gamma(eta), joint.PANEL, draws.panel, eta, 2 * eta
    ),
    "the prior for the posterior": baseline_is_gamma("", prior_alone),
}


@pytest.mark.parametrize("name", FAULTS)
def test_wrong_density_is_refuted_by_search_and_by_simulation(name):
    assert refuting_routes(FAULTS[name]) == {"numeric", "monte-carlo"}


def test_cox_check_sees_a_coefficient_that_is_off():
    other = s2_5_car.CAR.with_values({"alpha": 1.2})
    assert refuting_routes(s2_5_car.consistent(other)) == {"monte-carlo"}


def test_event_times_of_another_clock_are_refuted():
    other = joint.GMPP.with_values({"recurrent.baseline.shape": 1})
    check = simulated_times(other, 2, {"the first": (lambda u: u[0], 1 / 3)}, "")
    assert refuting_routes(check) == {"monte-carlo"}


def test_fates_of_a_panel_have_chances_that_sum_to_one():
    fates = [replace(ANYONE, V=s.V, delta=s.delta) for s in STUDY]
    point = {"w": 1.7, "x": 1, "alpha": -0.6, "beta_2": 0.4, "h_01": 0.8, "h_02": 0.55}
    chances = [np.exp(compute(joint.grouped_death(s), point)) for s in fates]
    assert sum(chances) == pytest.approx(1)
    assert chances[1] == pytest.approx((0.8 * 0.55) ** (1.7**-0.6 * np.exp(0.4)))


def test_frailty_density_and_its_kernel():
    density = joint.frailty(ANYONE)
    expected = stats.gamma.logpdf(0.7, 2.5, scale=1 / 2.5)
    assert compute(density, {"w": 0.7, "eta": 2.5}) == pytest.approx(expected)
    assert joint.gamma_kernel(density, ANYONE.w) == (eta, eta)
    assert joint.gamma_kernel(density - ANYONE.w**2, ANYONE.w)[0].has(ANYONE.w)

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

from recurra import theory
from recurra.model import InputError
from recurra.model.symbols import COUNT, TIME
from recurra.theory import derive, evaluate, laplace, precise, prove

V = "m + 1/variance, mu(t) + 1/variance"
V_NEXT = f"1 + {V}"
NESTED = ("cost_rate", "lifetime_pmf", "lifetime_tail")
OF_PAIRS = ("joint_survival", "cross_ratio", "kendall_tau")


def test_closed_forms_are_exact(build):
    assert sp.cancel(derive(build(), "hazard(t, m)") - (COUNT + 2) / (3 * TIME + 4)) == 0
    assert derive(build(), "lifetime_count()", alpha=1.5) == sp.sqrt(2 * sp.pi)
    assert derive(build(), "lifetime_count()", alpha=3) == sp.oo
    assert derive(build(variance=0), "hazard(t, m)", alpha=1.7) == sp.Rational(1, 2)
    assert derive(build(family="inverse_gaussian"), "hazard(t, m)").has(sp.besselk)
    assert not derive(build(family="inverse_gaussian"), "hazard(t, 2)").has(sp.besselk, sp.Integral)


def test_what_stays_a_symbol(gmpp):
    def names(**options):
        return {symbol.name for symbol in derive(gmpp, "hazard(t, m)", **options).free_symbols}

    assert names() == {"t", "m"}
    assert names(symbolic=True) == {"t", "m", "x", *gmpp.values}
    assert names(symbolic=True, abstract=True, alpha=1) == {"t", "m", "frailty.variance"}


@pytest.mark.parametrize("family", ["gamma", "lognormal", "inverse_gaussian"])
def test_sympy_gets_the_same_number_from_a_derived_integral(build, family):
    law = build(family=family, alpha=1.3)
    formula = derive(law, "intensity(t, m)", x=1).subs({TIME: 2, COUNT: 3})
    assert_allclose(float(formula.evalf(10)), evaluate(law, "intensity(2, 3)", x=1), 1e-8)


def test_long_decimals_start_no_long_arithmetic(build):
    law, text = (
        build(variance=0.123456789),
        "survival(0.7) * 12**0.123456789 * K(0.987654321, 10, 0)",
    )
    assert_allclose(float(derive(law, text)), evaluate(law, text), 1e-12)
    assert_allclose(float(derive(law, "hazard(1, 1000000)")), evaluate(law, "hazard(1, 1e6)"), 1e-7)


@pytest.mark.parametrize("kind", ["gmpp", "li-msite", "transformation"])
def test_every_quantity_agrees_between_doubles_and_mpmath(build, gmpp, kind):
    sites = {"sites": 1.4, "promotion": {"family": "exponential", "rate": 1}}
    tables = {"recurrent": sites, "terminal": {"ratio": 0.4}} if kind == "li-msite" else {}
    law = gmpp if kind == "gmpp" else build(kind, **tables)
    for name, quantity in theory.QUANTITIES.items():
        if name not in OF_PAIRS and (kind != "gmpp" or name not in NESTED):
            text = f"{name}({', '.join('2' if x == COUNT else '0.7' for x in quantity.arguments)})"
            assert_allclose(
                float(precise(law, text, digits=12)), evaluate(law, text), 1e-10, 0, err_msg=text
            )


def test_precise_has_its_digits_and_knows_its_error(build):
    # At alpha = 2 the integral is an error function, which no rule here knows.
    with mp.workdps(60):
        exact = 4 - 8 * mp.sqrt(mp.pi / 2) * mp.exp(2) * mp.erfc(mp.sqrt(2))
        assert abs(precise(build(), "survival(1)", {"alpha": 2}, digits=40) - exact) < 1e-40
    zero = "hazard(1, 2) - h(1) * K(2 + alpha, 1, 0.5) / K(2, 1, 0.5)"
    value, error = theory.precise_with_error(build(), zero, {"alpha": 1.3})
    assert abs(value) <= error < 1e-28
    assert precise(build(), "lifetime_variance()", {"alpha": 3.5}) == mp.inf
    assert precise(build(), "2**2**2**2**2**2**2") == mp.inf


@pytest.mark.parametrize(
    ("statement", "fixed", "answer"),
    [
        (f"hazard(t, m) == h(t)*gamma_mean({V}, alpha, H(t))/gamma_mean({V}, 0, H(t))", {}, True),
        (f"hazard(t, m) == h(t)*gamma_mean({V}, 1, H(t))/gamma_mean({V}, 0, H(t))", {}, None),
        (
            "intensity(t, m) == dmu(t)*(1 + m*variance)/(1 + mu(t)*variance)"
            f"*gamma_mean({V_NEXT}, 0, H(t))/gamma_mean({V}, 0, H(t))",
            {},
            True,
        ),
        (
            "count_pmf_at_death(t, m)/count_pmf(t, m) == hazard(t, m)/marginal_hazard(t)",
            {},
            True,
        ),
        ("hazard(t, m) == (1 + m*variance)*hazard(t, 0)", {"alpha": 1}, True),
        ("hazard(t, m) == (1 + m*variance)*hazard(t, 0)", {}, None),
        ("hazard(t, m) == 1.001*(1 + m*variance)*hazard(t, 0)", {"alpha": 1}, False),
        ("hazard(t, m + 1) > hazard(t, m)", {"alpha": 1}, True),
        ("hazard(t, m + 1) > hazard(t, m)", {"alpha": 1, "variance": 0}, False),
        ("hazard(t, m) > hazard(t, 0)", {"alpha": 1}, None),
        ("mean_count_alive(t) < mean_count_at_death(t)", {"alpha": 1}, True),
        ("lifetime_count() < lifetime_count() + 1", {}, None),
        ("lifetime_count() == 2*lifetime_count()", {"alpha": 3, "variance": 0.5}, None),
        ("sqrt((t - 1)**2) == t - 1", {}, None),
        ("(x**2)**alpha == x**(2*alpha)", {}, None),
        ("m*(m - 1) == 0", {}, None),
        ("(t + m + x + alpha + variance)**900 == 1", {}, None),
    ],
)
def test_proofs(gmpp, statement, fixed, answer):
    assert prove(gmpp, statement, fixed) is answer


@pytest.mark.parametrize("family", ["gamma", "lognormal", "inverse_gaussian"])
def test_proofs_for_every_law(build, family):
    li = build("li", family, terminal={"ratio": 0.4})
    assert prove(li, "lifetime_pmf(m) == terminal.ratio/(1 + terminal.ratio)**(m + 1)", {"x": 0})
    assert prove(li, "hazard(t, m) == terminal.ratio*intensity(t, m)", {"x": 0})
    assert prove(li, "d2psi(0) == 1 + variance")
    assert prove(li, "dpsi(0) == 1") is False


def test_ranges_give_signs_and_keep_their_ends(gmpp):
    assert prove(gmpp, "alpha*hazard(t, m) > 0", ranges={"alpha": (0.1, 2)})
    assert prove(gmpp, "alpha*hazard(t, m) > 0", ranges={"alpha": (0, 2)}) is None
    strict = "hazard(t, m) > hazard(t, 0)"
    assert prove(gmpp, strict, {"alpha": 1}, {"m": (1, 5)})
    assert prove(gmpp, strict, {"alpha": 1}, {"m": (1, 5), "variance": (0, 1)}) is None


def test_a_derivation_ends_in_the_derived_formula(gmpp):
    steps = theory.derivation(gmpp, "hazard(t, m)", alpha=1)
    assert any("cancels" in step.text and step.formula.has(sp.Product) for step in steps)
    assert steps[-1].formula.rhs == derive(gmpp, "hazard(t, m)", True, True, alpha=1)


def test_event_times_are_not_said_to_cancel_where_they_do_not(build):
    steps = theory.derivation(build("accelerated"), "hazard(t, m)")
    assert not any("cancels" in step.text for step in steps)


def test_the_identifying_equation_is_derived():
    u, v, psi, chi = laplace.U, laplace.V, laplace.psi(laplace.U), laplace.chi(laplace.V)
    assert laplace.hazard_ratio().formula == psi.diff(u, 2) * psi / psi.diff(u) ** 2
    assert laplace.differential_equation().formula == -v * chi.diff(v, 2) / chi.diff(v)
    slope = laplace.solution().formula
    assert sp.simplify(-v * slope.diff(v) / slope) == laplace.zeta(v)


@pytest.mark.parametrize("family", ["gamma", "inverse_gaussian"])
def test_psi_comes_back_in_closed_form(build, family):
    law = build(family=family)
    truth = derive(law, "psi(t)", symbolic=True).subs(TIME, laplace.U)
    assert (
        sp.simplify(sp.expand_log(sp.log(laplace.recovered(law).formula / truth), force=True)) == 0
    )


@pytest.mark.parametrize("family", ["gamma", "lognormal", "inverse_gaussian"])
def test_psi_comes_back_from_a_table(build, family):
    law, u = build(family=family), np.linspace(0, 5, 200)
    v, zeta = (evaluate(law, text, t=u) for text in ("psi(t)", "psi(t)*d2psi(t)/dpsi(t)**2"))
    found = laplace.invert(v, [zeta, np.ones(200)], [0, 1, 2, 9])
    assert_allclose(found[0], [*evaluate(law, "psi(t)", t=[0, 1, 2]), np.nan], 1e-6)
    assert_allclose(found[1, :3], np.exp([0, -1, -2]))
    with pytest.raises(InputError, match="chances"):
        laplace.invert([0.5, 2], [1, 1], 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mean_count(2)", 2),
        ("lifetime_count()", np.inf),
        ("lifetime_count_dead()", 0),
        ("never_dies()", 1),
    ],
)
def test_every_route_when_no_point_is_fatal(build, text, expected):
    law = build("li", terminal={"ratio": 0})
    assert_allclose([float(route(law, text)) for route in (evaluate, derive, precise)], expected)


def test_precise_handles_an_integral_within_an_integral(gmpp):
    value = precise(gmpp, "lifetime_pmf(2)", digits=11)
    assert_allclose(float(value), evaluate(gmpp, "lifetime_pmf(2)"), 1e-10)


@pytest.mark.parametrize("family", ["gamma", "lognormal", "inverse_gaussian"])
def test_the_sign_of_alpha_orders_the_hazards(build, family):
    law, rising = build(family=family), "hazard(t, m + 1) > hazard(t, m)"
    for statement in (rising, "mean_count_alive(t) < mean_count_at_death(t)"):
        assert prove(law, statement, ranges={"alpha": (0.1, 3)}) is True
        assert prove(law, statement, ranges={"alpha": (-3, -0.1)}) is False
        assert prove(law, statement) is None
    assert prove(law, "intensity(t, m + 1) > intensity(t, m)") is True
    assert prove(law, f"0.9 * {rising}", ranges={"alpha": (0.1, 3)}) is None


@pytest.mark.parametrize("text", ["hazard(2*t, m + 1)", "count_pmf(t + 1, 2*m)", "K(m, t, 2*t)"])
def test_an_argument_is_put_in_once(build, text):
    gmpp = build()
    formula = theory.derive(gmpp, text)
    value = formula.subs(dict.fromkeys(formula.free_symbols, 2))
    assert float(value) == pytest.approx(theory.evaluate(gmpp, text, t=2, m=2))


@pytest.mark.parametrize("text", ["hazard(t, log(9))", "survival(-sqrt(2))", "survival(log(-1))"])
def test_irrational_arguments_are_checked_too(gmpp, text):
    with pytest.raises(ValueError, match="must be"):
        theory.derive(gmpp, text)


def test_a_rate_that_starts_infinite_is_plus_infinity(gmpp):
    assert theory.derive(gmpp, "intensity(0, 1)") == sp.oo

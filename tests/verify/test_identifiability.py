"""Null and weak directions, against invariances that are known in closed form."""

import numpy as np
import pytest

from recurra import model, theory, verify

FREE_GAMMA = {
    "family": "custom",
    "density": "b**a * w**(a - 1) * exp(-b*w) / gamma(a)",
    "parameters": {"a": 2, "b": 2},
}


def msite(promotion):
    recurrent = {"sites": 5, "promotion": promotion}
    frailty = {"family": "gamma", "variance": 0.5}
    return {"kind": "msite", "frailty": frailty, "recurrent": recurrent, "design": {"horizon": 2}}


def test_the_example_is_identified(gmpp):
    found = verify.identifiability(gmpp, subjects=4000)
    assert (found.identified, found.rank, found.weak) == (True, 8, ())
    small = verify.identifiability(gmpp, n=10, subjects=4000)
    assert small.identified
    assert "alpha" in small.weak[0].changes


def test_the_information_of_a_poisson_rate_is_time_over_rate():
    recurrent = {"baseline": {"family": "exponential", "rate": 2}}
    poisson = {"kind": "mpp", "recurrent": recurrent, "design": {"horizon": 3}}
    found = verify.identifiability(poisson, n=100, known="frailty.variance")
    relative_error = ((2 + 1 / 6) / 20_000) ** 0.5  # of a mean square, from the Poisson kurtosis
    assert found.information.iloc[0, 0] == pytest.approx(3 / 2, rel=4.9 * relative_error)
    assert found.se.item() == pytest.approx((100 * found.information.iloc[0, 0]) ** -0.5)


def test_a_frailty_of_free_mean_trades_its_scale_with_both_rates(gmpp):
    free = gmpp.replace(frailty=FREE_GAMMA)
    found = verify.identifiability(free, subjects=2000)
    (direction,) = found.null
    rates = ["recurrent.baseline.rate", "terminal.baseline.rate"]
    assert list(direction.changes) == ["frailty.parameters.b", *rates]
    assert found.se.isna().sum() == 3
    twin = direction.twin.model
    factor = twin.values["frailty.parameters.b"] / 2
    assert abs(np.log(factor)) > 0.05
    assert [twin.values[x] for x in rates] == pytest.approx([1.5 * factor, 0.15 * factor**1.3])
    hazards = [theory.evaluate(x, "hazard(t, m)", t=1.0, m=[0, 3]) for x in (free, twin)]
    np.testing.assert_allclose(*hazards, rtol=1e-8)
    assert verify.identifiability(free, known="frailty.parameters.b", subjects=2000).identified


def test_alpha_is_null_at_zero_variance_and_weak_near_it(gmpp):
    found = verify.identifiability(gmpp.with_values({"frailty.variance": 0}), subjects=2000)
    (direction,) = found.null
    assert list(direction.changes) == ["alpha"]
    assert direction.twin.model.alpha != gmpp.alpha
    assert found.se["frailty.variance"] < np.inf
    assert "Null: alpha" in repr(found)
    near = verify.identifiability(gmpp.with_values({"frailty.variance": 1e-3}), subjects=2000)
    assert near.identified
    assert "alpha" in near.weak[0].changes


def test_sites_trade_with_a_piecewise_density_that_has_mass_beyond_the_horizon():
    first, both = (f"(t + {cut} - sqrt((t - {cut})**2))/2" for cut in (1, 2))  # min(t, cut)
    cumulative = f"-log(1 - p*{first} - q*({both} - {first}))"
    promotion = {"family": "custom", "cumulative": cumulative, "parameters": {"p": 0.2, "q": 0.3}}
    (direction,) = verify.identifiability(msite(promotion), subjects=2000).null
    recurrent = direction.twin.model.recurrent
    assert abs(recurrent.sites - 5) > 0.1
    products = [recurrent.sites * x for x in recurrent.promotion.parameters.values()]
    assert products == pytest.approx([1, 1.5])


def test_a_piecewise_hazard_leaves_the_sites_only_weak():
    found = verify.identifiability(
        msite({"family": "piecewise", "cuts": [1, 2], "rates": [0.2, 0.3, 0.5]}), 200, (), 4000
    )
    assert [list(x.changes) for x in found.null] == [["recurrent.promotion.rates[2]"]]
    assert "recurrent.sites" in found.weak[0].changes


def test_singular_information_alone_gives_no_twin():
    baseline = {"family": "custom", "cumulative": "(1 + c**3) * t", "parameters": {"c": 0}}
    cubic = {"kind": "mpp", "recurrent": {"baseline": baseline}, "design": {"horizon": 1}}
    found = verify.identifiability(cubic, subjects=1000)
    assert [x.twin for x in found.null] == [None]
    assert "No second model" in repr(found)


def test_an_unknown_name_is_refused(gmpp):
    with pytest.raises(model.InputError, match="did you mean 'alpha'"):
        verify.identifiability(gmpp, known=["alfa"])

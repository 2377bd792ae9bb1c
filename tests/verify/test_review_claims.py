"""The review's claims: the figures in their findings, and that their checks can fail."""

from dataclasses import replace

import numpy as np
import pytest

from recurra import verify
from recurra.verify.ledger import built_in_claims
from recurra.verify.ledger.review import single_event

CLAIMS = built_in_claims()
OF_A_LAW = "2.4 2.5 2.6 2.4.2-exponential 2.4.3-weibull 2.7 2.8 2.9 2.11 2.16 2.24 2.25 2.5.4-km"


def routes(name):
    evidence = verify.check_claim(CLAIMS[f"review/{name}"], "quick").evidence
    return {item.route for item in evidence if item.verdict == "refuted"}


@pytest.mark.parametrize("name", [*OF_A_LAW.split(), "2.5.3-reduced", "2.5.3-product"])
def test_simulation_alone_catches_lifetimes_that_are_too_short(name, monkeypatch):
    honest = single_event.Law.simulate

    def hasty(*arguments, **design):
        table = honest(*arguments, **design)
        return replace(table, stop=np.minimum(table.stop, table.stop[::-1]))

    monkeypatch.setattr(single_event.Law, "simulate", hasty)
    assert routes(name) == {"monte-carlo"}


@pytest.mark.parametrize(
    "name", ["2.3-censoring", "2.4.2-exponential", "2.4.3-weibull", "2.7", "2.8", "2.9", "2.11"]
)
def test_search_catches_a_derivation_that_is_slightly_wrong(name, monkeypatch):
    honest = single_event._derived
    monkeypatch.setattr(single_event, "_derived", lambda *given: honest(*given) ** 1.0001)
    assert "numeric" in routes(name)


@pytest.mark.parametrize(
    ("name", "panel", "x", "y", "value", "truth"),
    [
        ("2.3", 0, 0.1, 1, 1.051, 1),
        ("2.3", 0, 1, 1, 1.582, 1),
        ("2.4.9-tests", 0, 5, 0.05, 0.132, 0.05),
        ("2.4.9-tests", 1, 5, 0.05, 0.054, 0.05),
        ("2.4.9-tests", 2, 5, 0.05, 0.044, 0.05),
        ("2.5.3-half", 0, 1, 1, 0.448, np.exp(-1)),
        ("2.5.3-half", 0, 10, 1, 0.369, np.exp(-1)),
        ("2.6.1-ties", 0, 50, 1, 0.528, 1),
        ("2.6.1-ties", 1, 50, 1, 0.894, 1),
        ("2.6.1-ties", 2, 50, 1, 1.000, 1),
    ],
)
def test_error_maps_have_the_figures_of_the_findings(name, panel, x, y, value, truth):
    (chart,) = CLAIMS[f"review/{name}"].charts()
    found = chart.panels[panel]
    error = found.errors[found.y.index(y)][found.x.index(x)]
    assert truth * (1 + error) == pytest.approx(value, abs=1e-3)

"""The verdict follows from the evidence, here supplied by checks that say what they are told."""

import threading

import numpy as np
import pytest

from recurra.verify import check_claim
from recurra.verify.charts import Chart, ErrorMap
from recurra.verify.claims import Claim, Estimated, Numbers, together
from recurra.verify.claims.time_limit import within
from recurra.verify.evidence import Evidence, Verdict
from recurra.verify.levels import CLAIM_FALSE_ALARM

ROUTES = {"s": "symbolic", "n": "numeric", "m": "monte-carlo"}
SIGNS = {"+": Verdict.HOLDS, "-": Verdict.REFUTED, "?": Verdict.INCONCLUSIVE}


def saying(words):
    """'n+ m?' is a check whose search holds and whose simulation is inconclusive."""
    said = [(ROUTES[word[0]], SIGNS[word[1]]) for word in words.split()]
    return [lambda trial: [Evidence(*item, trial.part, "") for item in said]]


def result(stated, **fields):
    return check_claim(Claim("id", "title", saying(stated), **fields), "quick")


def mapped():
    return [Chart("", [ErrorMap("", "", "", [0], [0], [[0]])])]


@pytest.mark.parametrize(
    ("stated", "verdict"),
    [
        ("s+", "holds"),
        ("s? n+ m?", "holds"),
        ("m+", "holds"),
        ("m?", "inconclusive"),
        ("", "inconclusive"),
        ("s+ n? m+", "inconclusive"),
        ("s? n- m+", "refuted"),
        ("m+ m-", "refuted"),
    ],
)
def test_exact_claim(stated, verdict):
    found = result(stated, expected=Verdict.APPROXIMATE)
    assert (found.verdict, list(found.problems)) == (verdict, [])


@pytest.mark.parametrize(
    ("stated", "narrower", "conditional", "approximate"),
    [
        ("n-", "n+", "conditional", "approximate"),
        ("n-", "n-", "refuted", "refuted"),
        ("n-", "n?", "inconclusive", "inconclusive"),
        ("n+", "n+", "holds", "holds"),
        ("n?", "n+", "inconclusive", "inconclusive"),
        ("n+", "n-", "refuted", "refuted"),
    ],
)
def test_narrower_forms(stated, narrower, conditional, approximate):
    assert result(stated, condition="c", under_condition=saying(narrower)).verdict == conditional
    assert result(stated, exact_cases=saying(narrower), charts=mapped).verdict == approximate


@pytest.mark.parametrize("stated", ["s+ n-", "n+ m-", "s- n+"])
def test_contradiction_fails_even_an_expected_refutation(stated):
    found = result(stated, expected=Verdict.REFUTED)
    assert found.verdict == "refuted"
    assert not found.passed
    assert "contradict" in found.problems[0]


def test_only_routes_to_one_statement_can_contradict():
    checks = saying("s+") + saying("m-")
    assert not check_claim(Claim("id", "", checks)).problems
    assert check_claim(Claim("id", "", [together(*checks)])).problems


@pytest.mark.parametrize(("corrected", "passed"), [("n+", True), ("n-", False), ("m?", False)])
def test_corrected_form_must_hold(corrected, passed):
    assert result("n-", corrected=saying(corrected), expected=Verdict.REFUTED).passed == passed


def test_approximation_needs_a_map():
    assert not result("n-", exact_cases=saying("n+"), expected=Verdict.APPROXIMATE).passed


@pytest.mark.parametrize("stated", ["n+ m?", "n?"])
def test_built_in_checks_must_settle(stated):
    assert result(stated, built_in=True).problems


def test_prepared_finding_is_dropped_when_the_evidence_disagrees():
    assert result("n+", finding="It holds.").finding == "It holds."
    assert result("n-", finding="It holds.").finding != "It holds."


def test_checks_share_the_claims_false_alarms():
    shares = []

    def check(trial):
        shares.append(trial.false_alarm)
        return []

    check_claim(Claim("id", "", [check, together(check, check)], corrected=[check]))
    assert sum(shares) == pytest.approx(CLAIM_FALSE_ALARM)


def test_time_limit_stops_stubborn_work_in_any_thread():
    def stubborn():
        while True:
            try:
                sum(range(1000))
            except Exception:
                continue

    results = []
    thread = threading.Thread(target=lambda: results.append(within(0.05, stubborn)), daemon=True)
    thread.start()
    thread.join(60)
    assert results == [None]
    assert within(10, lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        within(10, lambda: 1 / 0)


def test_small_box_of_whole_numbers_is_tried_in_full():
    def evidence(wrong):
        check = Numbers("", lambda k, x: (k != wrong, x), {"k": range(300), "x": 1})
        return check_claim(Claim("mine", "", [check]), "quick").evidence[0]

    assert evidence(-1).details["points"] == 300
    assert evidence(173).counterexample.point == {"k": 173, "x": 1}


@pytest.mark.parametrize(("claimed", "verdict"), [(1, "holds"), (1.15, "refuted")])
def test_estimator_is_judged_by_its_own_errors(claimed, verdict):
    def mean(n, seed):
        return np.random.default_rng(seed).exponential(size=n).mean(), n**-0.5, n

    check = Estimated("the mean", mean, lambda: claimed)
    assert check_claim(Claim("mine", "", [check]), "quick").verdict == verdict

import pickle
import re

import pytest

from recurra import model, verify
from recurra.reports.maths import to_typst
from recurra.verify import suite
from recurra.verify.ledger import built_in_claims, sinha
from recurra.verify.levels import MAX_CLAIMS

CLAIMS = built_in_claims()


@pytest.mark.parametrize("name", CLAIMS)
def test_claim_gets_its_expected_verdict(name):
    result = verify.check_claim(CLAIMS[name], "quick")
    assert (result.verdict, list(result.problems)) == (result.expected, [])
    shown = [display.text.lower() for display in result.statements]
    assert all(any(text.startswith(x.part) for text in shown) for x in result.evidence)
    for display in (*result.statements, *result.derivation):
        assert display.formula is None or to_typst(display.formula)
    if result.verdict != "holds":
        assert any(item.counterexample for item in result.evidence)
    assert all(x.statistic is not None for x in result.evidence if x.route == "monte-carlo")
    # Without headroom a simulation would be inconclusive for some seeds, outside the budget.
    assert all(x.details.get("headroom", 2) > 1 for x in result.evidence if x.verdict == "holds")
    assert pickle.loads(pickle.dumps(result.evidence)) == result.evidence


def test_claims_fit_the_false_alarm_budget():
    assert len(CLAIMS) <= MAX_CLAIMS


def test_the_ledger_says_which_defects_may_be_typographical(shared):
    lines = (shared / "ledger.md").read_text(encoding="utf-8").splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in lines]
    marked = {row[0]: row[3] == "T" for row in rows if row and row[0] in CLAIMS}
    assert {name: CLAIMS[name].typographical for name in marked} == marked


def test_the_manuals_module_becomes_a_built_in_claim(examples, tmp_path, monkeypatch):
    page = (examples.parent / "docs/claims.md").read_text(encoding="utf-8")
    (module,) = re.findall(r"^```python\n(# verify/ledger/.*?)^```", page, re.M | re.S)
    (tmp_path / "s9_survival.py").write_text(module, encoding="utf-8")
    monkeypatch.setattr(sinha, "__path__", [*sinha.__path__, str(tmp_path)])
    monkeypatch.setattr(suite, "_built_in", built_in_claims.__wrapped__)
    (result,) = verify.run(["sinha/mean-*"], "quick").claims
    assert (result.verdict, result.passed) == ("conditional", True)
    assert result.replay.startswith("recurra verify sinha/mean-frailty")


def test_result_depends_neither_on_other_claims_nor_on_workers():
    together = verify.run(["sinha/2.9", "sinha/2.4-gamma", "sinha/2.12"], "quick", 3, jobs=2)
    (alone,) = verify.run(["sinha/2.12"], "quick", seed=3).claims
    assert together.claims[-1].evidence == alone.evidence
    assert alone.replay == "recurra verify sinha/2.12 --level quick --seed 3"
    assert verify.check_claim(CLAIMS["sinha/2.12"], "quick", 4).evidence != alone.evidence


def test_full_run_adds_faults_and_calibration(monkeypatch):
    asked = []

    def calibrations(level, seed, jobs, progress):
        asked.append((level, seed))
        return [], []

    monkeypatch.setattr("recurra.verify.calibration.run_calibrations", calibrations)
    monkeypatch.setattr(suite, "_built_in", lambda: {"sinha/2.12": CLAIMS["sinha/2.12"]})
    run = verify.run(level="quick", seed=2)
    assert run.passed
    assert {fault.target for fault in run.faults} == {"simulator", "formula"}
    assert asked == [("quick", 2)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"targets": ["2.13"]}, "did you mean 'sinha/2.13'"),
        ({"targets": ["sinha/thm2.2"]}, "did you mean 'sinha/thm-2.2'"),
        ({"targets": ["absent.toml"]}, "absent.toml"),
        ({"level": "quik"}, "did you mean 'quick'"),
        ({"seed": -1}, "seed"),
        ({"jobs": 0}, "jobs"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(model.InputError, match=message):
        verify.run(**arguments)

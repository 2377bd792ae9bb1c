import json
import shlex

import pypdf
import pytest
import sympy as sp

from recurra import events, sim, theory, verify
from recurra.cli import options
from recurra.model import load
from recurra.model.seeds import DEFAULT_SEED
from recurra.verify.evidence import Run

QUICK = ("--level", "quick", "--jobs", 1)


def test_the_default_seed_is_the_librarys():
    assert options.SEED == DEFAULT_SEED


def test_simulate_writes_what_the_library_draws(recurra):
    result = recurra("simulate", "gmpp.toml", "-n", 50, "-o", "events.csv", "--seed", 4)
    table = sim.simulate(load("gmpp.toml"), n=50, seed=4)
    assert result.status == 0
    assert f"50 subjects, {table.counts.sum()} events" in result.out
    assert list(events.read("events.csv").stop) == list(table.stop)


def test_derive_prints_text_or_latex(recurra):
    formula = theory.derive(load("gmpp.toml"), "H(t)")
    assert recurra("derive", "gmpp.toml", "H(t)").out == f"{formula}\n"
    assert recurra("derive", "gmpp.toml", "-H(t)", "--latex").out == f"{sp.latex(-formula)}\n"
    assert r"\lambda_{2}" in recurra("derive", "gmpp.toml", "H(t)", "--latex", "--symbolic").out


def test_a_refuted_claim_fails_with_its_evidence_and_a_replay(recurra, project):
    result = recurra("verify", "claims.toml", *QUICK, "--json", "a.json", "--report", "a.pdf")
    claims = json.loads((project / "a.json").read_text())["claims"]
    assert result.status == 1
    assert [claim["verdict"] for claim in claims] == ["holds", "refuted"]
    assert "mine/[red]flaté: refuted" in result.out
    assert "Counterexample" in result.out
    assert "1 refuted, 1 holds" in pypdf.PdfReader("a.pdf").pages[0].extract_text()
    assert not (project / "recurra-report.pdf").exists()

    recurra(*shlex.split(claims[1]["replay"])[1:], "--jobs", 1, "--json", "b.json")
    assert json.loads((project / "b.json").read_text())["claims"][-1] == claims[1]


def test_a_built_in_claim_that_is_known_to_be_false_passes(recurra):
    result = recurra("verify", "sinha/2.13", *QUICK)
    assert result.status == 0
    assert "Counterexample" in result.out


@pytest.mark.parametrize("more", [(), ("--report", "a.pdf"), ("--report", "./recurra-report.pdf")])
def test_the_whole_run_always_writes_its_report(recurra, project, monkeypatch, more):
    monkeypatch.setattr(verify, "run", lambda *_, **__: Run("quick", 1, "recurra verify"))
    assert recurra("verify", *QUICK, "--json", "a.json", *more).status == 0
    for name in ("recurra-report.pdf", *more[1:]):
        assert (project / name).read_bytes().startswith(b"%PDF")


def test_calibrate_reports_its_ranks(recurra, project):
    files = ("--json", "a.json", "--report", "a.pdf")
    result = recurra("calibrate", "gmpp.toml", "--replicates", 8, "--jobs", 1, *files)
    record = json.loads((project / "a.json").read_text())
    (calibration,) = record["calibration"]
    assert result.status == (calibration["verdict"] != "holds")
    assert len(calibration["ranks"]["alpha"]) + len(calibration["failures"]) == 8
    options = "--replicates 8 -n 100 --tolerance 0.5 --seed 1"
    assert record["command"] == f"recurra calibrate gmpp.toml {options}"
    assert "Calibration report" in pypdf.PdfReader("a.pdf").pages[0].extract_text()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("verfy", "verify"),
        ("verify --level fast", "quick"),
        ("verify --seed -1", "--seed"),
        ("verify --jobs 0", "--jobs"),
        ("verify absent.toml", "absent.toml"),
        ("verify sinha/none", "sinha/none"),
        ("verify gmpp.toml", "gmpp.toml"),
        ("verify --json absent/a.json", "cannot write absent/a.json: there is no folder absent"),
        ("verify --report .", "not a regular file"),
        ("verify --json recurra-report.pdf", "two outputs"),
        ("verify claims.toml --json ./claims.toml", "is an input"),
        ("verify claims.toml --report gmpp.toml", "is an input"),
        ("verify --checkpoint . --json checkpoint.sqlite", "is an input"),
        ("study study.toml --out new --json gmpp.toml", "is an input"),
        ("study study.toml --out new --report new", "the study writes its results there"),
        ("study study.toml --out gmpp.toml/new", "gmpp.toml is not a folder"),
        ("check absent.csv --require frailty", "did you mean 'frailty-law'"),
        ("simulate gmpp.toml -n 5", "--out"),
        ("simulate gmpp.toml -n many -o a.csv", "many"),
        ("simulate gmpp.toml -n -5 -o a.csv", "-5"),
        ("simulate gmpp.toml -n 5 -o gmpp.toml", "is an input"),
        ("simulate claims.toml -n 5 -o a.csv", "claims.toml"),
        ("simulate '[/red]\x1b.toml' -n 5 -o a.csv", r"[/red]\x1b.toml"),
        ("derive gmpp.toml 'hazrd(t, m)'", "did you mean 'hazard'"),
        ("calibrate gmpp.toml --replicates 0", "replicates"),
        ("calibrate gmpp.toml --report gmpp.toml", "is an input"),
    ],
)
def test_bad_input_names_its_cause_and_touches_no_file(recurra, project, command, cause):
    before = {path: path.read_bytes() for path in project.iterdir()}
    result = recurra(*shlex.split(command))
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert {path: path.read_bytes() for path in project.iterdir()} == before


def test_an_input_is_known_under_another_name(recurra, project):
    (project / "link.csv").hardlink_to(project / "gmpp.toml")
    assert "is an input" in recurra("simulate", "gmpp.toml", "-n", 5, "-o", "link.csv").err


def test_an_interrupt_keeps_the_earlier_report(recurra, project, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(verify, "run", interrupted)
    (project / "recurra-report.pdf").write_text("earlier")
    result = recurra("verify")
    assert (result.status, result.err) == (130, "Interrupted.\n")
    assert (project / "recurra-report.pdf").read_text() == "earlier"


def test_a_study_fails_if_a_method_never_gives_an_estimate(recurra, project):
    (project / "broken.py").write_text("def fit(table): return 1 / 0")
    path = project / "study.toml"
    path.write_text(path.read_text().replace('"lwyy"', '"lwyy", { function = "broken:fit" }'))
    assert "is an input" in recurra("study", path, "--out", "new", "--json", "broken.py").err
    result = recurra("study", path, "--out", "new", "--jobs", 1)
    assert result.status == 1
    assert result.out.count("Failed: ") == result.out.count("Failed: broken:fit gave no") == 1
    assert (project / "new" / "report.pdf").exists()


def test_check_fails_only_on_what_is_required(recurra, project):
    recurra("simulate", "gmpp.toml", "-n", 300, "-o", "a.csv")
    recurra("simulate", "gmpp.toml", "-n", 15, "-o", "few.csv")
    check = ("check", "--formula", "x", "--require")
    assert recurra(*check[:-1], "a.csv", "--json", "a.json").status == 0
    found = json.loads((project / "a.json").read_text())["checks"]
    kept = ",".join(one["id"] for one in found if one["p_value"] and not one["rejected"])
    assert recurra(*check, kept, "a.csv").status == 0
    for required, data, why in [
        ("all", "a.csv", "was rejected"),
        ("informative-termination", "few.csv", "could not be checked"),
    ]:
        result = recurra(*check, required, data)
        assert result.status == 1
        assert f"Failed: informative-termination {why}" in result.out

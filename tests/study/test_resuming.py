import json
from functools import partial

import pandas as pd
import pytest

from recurra import model, verify
from recurra.verify import checkpoint, suite


def test_more_replicates_extend_a_run(study_file, tmp_path, calls):
    path = study_file()
    verify.run_study(path, tmp_path / "parts", replicates=5)
    verify.run_study(path, tmp_path / "parts", replicates=3)
    verify.run_study(study_file(title="New", estimands=["rmst-ratio"]), tmp_path / "parts")
    assert len(calls()) == len(set(calls())) == 8
    verify.run_study(path, tmp_path / "whole")
    parts, whole = (tmp_path / name / "replicates.csv" for name in ("parts", "whole"))
    assert parts.read_bytes() == whole.read_bytes()
    assert pd.read_csv(whole).estimate.nunique() == 16


@pytest.mark.parametrize(
    ("changes", "named"),
    [({"seed": 12}, "seed"), ({"n": 41}, "grid or n"), ({"level": 0.9}, "level"), ({}, "methods")],
)
def test_a_changed_study_is_refused(study_file, tmp_path, changes, named):
    verify.run_study(study_file(replicates=2), tmp_path / "o")
    before = (tmp_path / "o" / "replicates.csv").read_bytes()
    if not changes:
        (tmp_path / "own.py").write_text("def logged(table): return 0")
    with pytest.raises(model.InputError, match=f"different study. Changed: {named}"):
        verify.run_study(study_file(**changes), tmp_path / "o")
    assert (tmp_path / "o" / "replicates.csv").read_bytes() == before


def test_another_version_adds_only_if_it_gives_the_same_estimates(study_file, tmp_path):
    path, out = study_file(), tmp_path / "o"
    assert not verify.run_study(path, out, replicates=2).notes
    with checkpoint.opened(out) as saved:
        saved["code"] = b"earlier"
    for _ in range(2):
        assert "Some replicates were" in verify.run_study(path, out, replicates=3).notes[-1]
    true = (out / "replicates.csv").read_text()
    with checkpoint.opened(out) as saved:
        outcomes = json.loads(saved.get("1/2"))
        outcomes[0][0] += 0.001
        saved["code"], saved["1/2"] = b"earlier", json.dumps(outcomes).encode()
    assert "by another version" in verify.run_study(path, out, replicates=3).notes[-1]
    earlier = (out / "replicates.csv").read_text()
    (note,) = verify.run_study(path, out, replicates=4).notes
    assert "gives other estimates" in note
    assert (out / "replicates.csv").read_text().startswith(true)
    verify.run_study(path, out / "earlier-1", replicates=3)
    assert (out / "earlier-1" / "replicates.csv").read_text() == earlier != true


def test_an_interruption_is_never_saved_as_a_failed_fit(study_file, tmp_path, ctrl_c):
    path = study_file(methods=[{"function": "own:interrupted"}], replicates=2)
    (tmp_path / "kill").touch()
    with pytest.raises(KeyboardInterrupt):
        verify.run_study(path, tmp_path / "o")
    assert not verify.run_study(path, tmp_path / "o").failures


def test_a_folder_in_use_or_of_other_files_is_refused(study_file, tmp_path):
    with checkpoint.opened(tmp_path / "o"), pytest.raises(model.InputError, match="another run"):
        verify.run_study(study_file(), tmp_path / "o")
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(model.InputError, match=r"has a summary\.csv"):
        verify.run_study(study_file(), tmp_path)


def failing(table, model, seed, log):
    with log.open("a") as file:
        print(seed, file=file)
    raise RuntimeError(seed)


def test_a_calibration_resumes_unless_it_has_changed(gmpp, tmp_path, calls):
    sampler = partial(failing, log=tmp_path / "calls")
    run = partial(verify.calibrate, gmpp, sampler=sampler, checkpoint=tmp_path / "o")
    run(2)
    resumed = run(4)
    assert len(calls()) == 4
    assert resumed.failures == run(4, checkpoint=None).failures
    run(4, n=50)
    assert len(calls()) == 12


def test_verification_resumes_unless_it_has_changed(tmp_path, monkeypatch):
    run = partial(verify.run, ["sinha/2.5-proportional"], "quick", checkpoint=tmp_path)
    (first,) = run().claims
    monkeypatch.setattr(suite, "check_claim", lambda *arguments: "checked again")
    assert run().claims[0].evidence == first.evidence
    assert run(seed=2).claims == ["checked again"]

"""Each folder here holds files that one release wrote or read. They are never written again."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recurra import events, model, verify
from recurra.cli import main

RELEASES = sorted(path.name for path in Path(__file__).parent.glob("*.*.*/"))


@pytest.fixture(autouse=True, params=RELEASES)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "copy"))


def keys(item, above=""):
    """The paths of a JSON record. Below `details` and `charts` they depend on the data."""
    if isinstance(item, list):
        return {key for part in item for key in keys(part, above)}
    if not isinstance(item, dict) or above.endswith(("details", "charts")):
        return set()
    return {x for k, v in item.items() for x in (f"{above}/{k}", *keys(v, f"{above}/{k}"))}


def test_models_open_whole():
    stored = tomllib.loads(Path("models.toml").read_text())
    assert {k: tomllib.loads(model.dumps(model.load(v))) for k, v in stored.items()} == stored


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_events_open_whole(suffix):
    frame = events.read(f"events.{suffix}").to_frame()
    np.testing.assert_array_equal(frame.pop("dose"), [1.5, -2, np.nan])
    assert frame.to_dict("list") == {
        "id": ["007", "007", "=b"],
        "start": [0, 2.5, 1],
        "stop": [0.1 + 0.2, 4, 6],
        "status": [1, 2, 0],
        "stage": ["1", "1", "2"],
    }


def test_a_finished_study_opens_unchanged():
    before = Path("finished/replicates.csv").read_bytes()
    result = verify.run_study("study.toml", "finished")
    assert Path("finished/replicates.csv").read_bytes() == before
    assert "another version" in result.notes[-1]


def test_an_interrupted_study_ends_as_a_fresh_one_does():
    resumed = verify.run_study("study.toml", "interrupted")
    verify.run_study("study.toml", "fresh")
    frames = [pd.read_csv(f"{name}/replicates.csv") for name in ("interrupted", "fresh")]
    pd.testing.assert_frame_equal(frames[0], frames[1], rtol=1e-5)
    assert "version of recurra" in resumed.notes[-1]


@pytest.mark.parametrize(
    ("command", "stored"),
    [
        ("fit trial.csv --formula x", "fit.json"),
        ("check trial.csv --formula x", "check.json"),
        ("verify claims.toml --level quick --jobs 1", "verify.json"),
        ("study study.toml --out new --jobs 1", "finished/summary.json"),
    ],
)
def test_json_keeps_its_keys(command, stored):
    main([*command.split(), "--json", "new.json"])
    old, new = (json.loads(Path(name).read_text()) for name in (stored, "new.json"))
    assert new["format_version"] == old["format_version"]
    assert keys(old) - keys(new) == set()

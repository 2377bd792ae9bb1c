import tomllib

import pytest
import tomli_w

OWN = """
import os, random, signal
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def logged(table, seed):
    '''Notes each call, and kills its process once if a file asks for that.'''
    with (HERE / "calls").open("a") as file:
        print(seed, file=file)
    if len((HERE / "calls").read_text().split()) >= 6 and (HERE / "kill").exists():
        (HERE / "kill").rename(HERE / "killed")
        os.kill(os.getpid(), signal.SIGKILL)
    return table.stop.sum() + random.Random(seed).random(), 1.0


def interrupted(table):
    '''As numba does, turns Ctrl-C into another error.'''
    if (HERE / "kill").exists():
        (HERE / "kill").unlink()
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt as error:
            raise SystemError from error
    return 1.0


def careless(table):
    return random.random() + np.random.random()


def normal(table, seed, sd=1):
    return np.random.default_rng(seed).normal(0.5, sd), 1.0


def moody(table, seed):
    table.stop[:] = 0
    if seed % 2:
        raise SystemExit(f"odd\\n{object()}")
    return {"estimate": 1, "p_value": 0.01}


def wordy(table):
    return "=1+1"
"""


@pytest.fixture(scope="session")
def heart_failure(examples):
    return tomllib.loads((examples / "heart-failure.toml").read_text())


@pytest.fixture
def study_file(tmp_path, heart_failure, monkeypatch):
    """Writes a small study beside the module `own`. A key set to None is left out."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own.py").write_text(OWN)

    def write(**changes):
        usual = {
            "n": 40,
            "replicates": 8,
            "seed": 11,
            "methods": ["lwyy", {"function": "own:logged"}],
        }
        keys = {"model": heart_failure["model"]} | usual | changes
        path = tmp_path / "study.toml"
        path.write_text(tomli_w.dumps({k: v for k, v in keys.items() if v is not None}))
        return path

    return write


@pytest.fixture
def calls(tmp_path):
    return lambda: (tmp_path / "calls").read_text().split()

import signal
from pathlib import Path

import pytest
from hypothesis import settings

from recurra import model

ROOT = Path(__file__).parents[1]

# Our own plugin would run the claims files kept there, which are data and hold a false claim.
collect_ignore_glob = ["stored/*.*.*"]

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def shared():
    """The folder of trial data and reference values that is kept beside the repository."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def gmpp(examples):
    return model.load(examples / "gmpp.toml")


@pytest.fixture
def ctrl_c():
    """Heed it, even in a run that was started in the background."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)

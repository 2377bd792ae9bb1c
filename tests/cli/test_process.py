"""What shows only in a process of its own: imports, pipes and encodings."""

import os
import re
import subprocess
import sys

import pytest

HEAVY = {"numpy", "sympy", "matplotlib", "pydantic", "numba"}
MAIN = "import sys; from recurra.cli import main; sys.exit(main())"


def python(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, *arguments], check=False, **options)


def imported(result):
    return set(re.findall(r"\| +(\w+)", result.stderr))


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [(["--help"], "calibrate"), (["verify", "--help"], "--level"), (["--version"], r"\d+\.\d+")],
)
def test_help_loads_no_numerical_library(arguments, shown):
    result = python("-X", "importtime", "-c", MAIN, *arguments)
    assert re.search(shown, result.stdout)
    assert imported(result) & {*HEAVY, "cyclopts"} == {"cyclopts"}


def test_the_plugin_loads_nothing_but_pytest():
    result = python("-X", "importtime", "-c", "import recurra.cli.pytest_plugin")
    assert imported(result) & {*HEAVY, "cyclopts", "rich", "pytest"} == {"pytest"}


def test_a_closed_pipe_costs_neither_the_file_nor_the_status(project):
    reading, writing = os.pipe()
    os.close(reading)
    command = ["simulate", "gmpp.toml", "-n", "5", "-o", "a.csv"]
    result = python("-c", MAIN, *command, stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (0, "")
    assert (project / "a.csv").exists()


def test_an_ascii_console_shows_escapes(project):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert python("-c", MAIN, "--help", env=ascii_only).stdout.isascii()
    result = python("-c", MAIN, "simulate", "gmpp.toml", "-n", "5", "-o", "é.csv", env=ascii_only)
    assert result.stdout.startswith(r"Wrote \xe9.csv")


INTERRUPTED_AT_START = """
import os, signal, sys, time
from joblib.externals.loky.backend import popen_loky_posix as loky
from recurra.verify.runner import run_tasks

def launch(self, process, launch=loky.Popen._launch):
    launch(self, process)
    time.sleep(0.2)
    os.killpg(0, signal.SIGINT)

os.cpu_count, loky.Popen._launch = lambda: 2, launch
try:
    list(run_tasks(time.sleep, [100] * 4, jobs=2))
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_ctrl_c_while_workers_start_prints_nothing():
    result = python("-c", INTERRUPTED_AT_START, start_new_session=True, timeout=90)
    assert (result.returncode, result.stdout, result.stderr) == (130, "", "")


DEAF_THREAD = """
import signal, time
from concurrent.futures import ThreadPoolExecutor
from recurra.cli.interrupts import interruptible
from recurra.model.files import replacing

def command():
    with replacing("a.csv"), ThreadPoolExecutor() as pool:
        pool.submit(time.sleep, 1000)
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
interruptible(command, last=True)
"""


def test_ctrl_c_waits_for_no_thread_and_leaves_no_draft(project):
    before = set(project.iterdir())
    result = python("-c", DEAF_THREAD, timeout=90)
    assert (result.returncode, result.stderr) == (130, "Interrupted.\n")
    assert set(project.iterdir()) == before


ONE_PART = """
import sys
from recurra import verify

verify.load_claims
assert not {"recurra.verify.study", "recurra.verify.calibration"} & set(sys.modules)
import recurra.verify.identifiability
assert all(callable(getattr(verify, name)) for name in verify.__all__)
"""


def test_verify_loads_only_the_part_in_use():
    result = python("-c", ONE_PART)
    assert result.returncode == 0, result.stderr

"""Real processes, killed for real. Every address is 127.0.0.1, and every wait has a limit."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from recurra import model, verify
from recurra.verify.runner import Runner, run_tasks

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")

SECONDS = 300
OWN_ALONE = [{"function": "own:logged"}]
LOCAL = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
GUARD = """
import os, sys

def guard(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments[1] if event in ("socket.bind", "socket.connect") else arguments
        if isinstance(address, tuple) and address[0] != "127.0.0.1":
            with open(os.path.join(os.path.dirname(__file__), "outside"), "a") as file:
                print(event, address, file=file)
            raise PermissionError(address)

sys.addaudithook(guard)
"""
DRIVERS = """
import os, resource, signal, sys
from recurra import verify

def driver(out, limit, **options):
    '''The kernel kills a process in the middle of the write that passes its limit on file size.'''
    if not os.fork():
        signal.alarm(250)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        verify.run_study("study.toml", out, **options)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), len(open("calls").readlines()), flush=True)

verify.run_study("study.toml", "whole")
os.remove("calls")
driver("here", 150_001)
driver("here", 10**9)
driver("here", 20_000)
driver("there", 150_001, scheduler=sys.argv[1])
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers. A guard in each process blocks and notes any other address."""
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "sitecustomize.py").write_text(GUARD)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    with ExitStack() as stack:

        def start(role, *options):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *options, *LOCAL]
            process = stack.enter_context(subprocess.Popen(command, env=environment, cwd=folder))
            stack.callback(process.kill)

        start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        file, deadline = folder / "scheduler.json", time.monotonic() + SECONDS
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        for _ in range(2):
            start("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        yield address, environment
    assert not (folder / "outside").exists(), (folder / "outside").read_text()


@pytest.fixture(autouse=True)
def time_limit():
    def stop(*_):
        pytest.fail(f"no end within {SECONDS} seconds")

    earlier = signal.signal(signal.SIGALRM, stop)
    signal.alarm(SECONDS)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, earlier)


def replicates(folder):
    return (folder / "replicates.csv").read_bytes()


def test_a_driver_killed_mid_write_loses_nothing(cluster, study_file, tmp_path):
    (address, environment), path = cluster, study_file(replicates=200, n=10, methods=OWN_ALONE)
    command = [sys.executable, "-c", DRIVERS, address]
    lines = subprocess.check_output(command, cwd=tmp_path, env=environment, timeout=SECONDS)
    saving, resumed, writing, remote = ([*map(int, x.split())] for x in lines.splitlines())
    assert saving[0] == writing[0] == remote[0] == -signal.SIGXFSZ
    assert 1 < saving[1] < 200
    assert resumed == [0, 201]  # only the one that was being saved is run again
    assert replicates(tmp_path / "here") == replicates(tmp_path / "whole")
    assert list((tmp_path / "here").glob(".*replicates.csv"))
    verify.run_study(path, tmp_path / "here")
    assert not list((tmp_path / "here").glob(".*"))
    verify.run_study(path, tmp_path / "there", scheduler=address)
    assert replicates(tmp_path / "there") == replicates(tmp_path / "whole")


def test_tasks_come_back_from_a_cluster_in_order(cluster):
    tasks = [(n, n + 1) for n in range(40)]
    found = run_tasks(lambda pair: pair[::-1], tasks, Runner(scheduler=cluster[0]))
    assert list(found) == [(b, a) for a, b in tasks]


def test_a_killed_worker_changes_nothing(cluster, study_file, tmp_path):
    path = study_file(replicates=30)
    (tmp_path / "kill").touch()
    verify.run_study(path, tmp_path / "cluster", scheduler=cluster[0])
    assert (tmp_path / "killed").exists()
    verify.run_study(path, tmp_path / "alone")
    assert replicates(tmp_path / "cluster") == replicates(tmp_path / "alone")


def test_local_workers_change_nothing(study_file, tmp_path):
    path = study_file(methods=["lwyy", {"function": "own:logged"}, {"function": "own:careless"}])
    for jobs in (1, 3):
        verify.run_study(path, tmp_path / str(jobs), jobs=jobs)
    assert replicates(tmp_path / "1") == replicates(tmp_path / "3")


@pytest.mark.parametrize("address", ["", "inproc://a/1", "tcp://127.0.0.1", "my cluster"])
def test_only_a_full_address_reaches_dask(address):
    with pytest.raises(model.InputError, match="must be like tcp://host:8786"):
        Runner(scheduler=address)

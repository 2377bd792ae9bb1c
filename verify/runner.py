"""Running independent tasks. Each carries its own seed, so workers never change a result."""

import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from ..model.errors import InputError, whole_number
from ..model.files import FilePath
from .checkpoint import code_digest, digest, opened
from .cluster import check_address, on_cluster

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int], None]
"""Told the name of a stage, how many of its tasks are done, and how many there are."""


def silent(stage: str, done: int, total: int) -> None:
    """Show no progress."""


@dataclass(frozen=True)
class Runner:
    """Where tasks run: in `jobs` processes here, or on the workers of a Dask `scheduler`."""

    jobs: int = 1
    scheduler: str | None = None
    checkpoint: FilePath | None = None
    """The folder in which `run_tasks` keeps results."""
    scope: str = ""
    """All that a result depends on, beside its stage, its task's key and recurra's code."""

    def __post_init__(self) -> None:
        whole_number("jobs", self.jobs, least=1)
        if self.scheduler is not None:
            check_address(self.scheduler)

    def completed(
        self, function: Callable[[T], R], tasks: Iterable[tuple[Any, T]], count: int
    ) -> Generator[tuple[Any, R]]:
        """For `count` pairs of a label and a task, the label and the result, as each ends.

        Tasks are taken only as workers need them, and perhaps from another thread.
        """
        if not count:
            return
        labelled, workers = partial(_labelled, function), min(self.jobs, os.cpu_count() or 1, count)
        if self.scheduler:
            yield from on_cluster(labelled, tasks, self.scheduler)
        elif workers == 1:
            with threadpool_limits(1):  # as on a worker, since threads change how sums round
                yield from (uninterrupted(labelled, task) for task in tasks)
        else:
            yield from _on_processes(labelled, tasks, workers)


Jobs: TypeAlias = int | Runner


def run_tasks(
    function: Callable[[T], R],
    tasks: Sequence[T],
    jobs: Jobs = 1,
    stage: str = "",
    progress: Progress = silent,
    key: Callable[[T], str | None] = lambda task: None,
) -> Iterator[R]:
    """The result of each task, in the order of the tasks.

    If the runner has a checkpoint, a task that has a `key` is saved there, and never run twice.
    """
    runner = jobs if isinstance(jobs, Runner) else Runner(jobs)
    with nullcontext() if runner.checkpoint is None else opened(runner.checkpoint) as saved:
        keys: dict[int, str] = {}
        ready: dict[int, R] = {}
        if saved is not None:
            scope = digest(code_digest().encode(), ascii((runner.scope, stage)).encode())
            keys = {at: f"{scope}/{name}" for at, task in enumerate(tasks) if (name := key(task))}
            ready = {at: pickle.loads(x) for at, name in keys.items() if (x := saved.get(name))}
        left = [(at, task) for at, task in enumerate(tasks) if at not in ready]
        progress(stage, len(ready), len(tasks))
        with closing(runner.completed(function, left, len(left))) as coming:
            for wanted in range(len(tasks)):
                while wanted not in ready:
                    at, result = next(coming)
                    ready[at] = result
                    if saved is not None and at in keys:
                        saved[keys[at]] = pickle.dumps(result)
                    progress(stage, wanted + len(ready), len(tasks))
                yield ready.pop(wanted)
            next(coming, None)  # lets the workers end in good order


def _labelled(function: Callable[[T], R], task: tuple[Any, T]) -> tuple[Any, R]:
    return task[0], function(task[1])


def uninterrupted(function: Callable[[T], R], task: T) -> R:
    """A task's result, unless Ctrl-C came meanwhile.

    numba and imports turn a KeyboardInterrupt into other errors, which a task would report, and a
    checkpoint keep, as a failed fit.
    """
    if threading.current_thread() is not threading.main_thread():
        return function(task)
    raised: list[BaseException] = []
    handlers = {x: y for x in (signal.SIGINT, signal.SIGTERM) if callable(y := signal.getsignal(x))}

    def noting(number: Any, frame: Any) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as error:
            raised.append(error)
            raise

    try:
        for number in handlers:
            signal.signal(number, noting)
        return function(task)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if raised:
            raise raised[0] from None


def _on_processes(function: Callable[[T], R], tasks: Iterable[T], workers: int) -> Iterator[R]:
    with parallel_config(backend="loky", inner_max_num_threads=1):
        parallel = Parallel(n_jobs=workers, return_as="generator_unordered")
    results: Any = None
    try:
        with _interrupts_held():
            results = parallel(delayed(function)(task) for task in tasks)
        for result in results:  # noqa: UP028  # `yield from` would close it before the filter is set
            yield result
    except BrokenExecutor:
        raise InputError("a worker crashed or was killed; is memory short?") from None
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels
            if results is not None:
                results.close()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers started meanwhile never see Ctrl-C, which we get afterwards and then end them."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    from multiprocessing import resource_tracker

    from joblib.externals.loky.backend import resource_tracker as loky_tracker

    for tracker in (resource_tracker, loky_tracker):  # starting one would unblock the signal
        tracker.ensure_running()
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if held:
        signal.raise_signal(signal.SIGINT)

"""Running independent tasks. Each carries its own seed, so workers never change a result."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, delayed, parallel_config

from ..model.errors import whole_number

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int], None]
"""Told the name of a stage, how many of its tasks are done, and how many there are."""


def silent(stage: str, done: int, total: int) -> None:
    """Show no progress."""


def run_tasks(
    function: Callable[[T], R],
    tasks: Sequence[T],
    jobs: int = 1,
    stage: str = "",
    progress: Progress = silent,
) -> Iterator[R]:
    """The result of each task, in the order of the tasks."""
    workers = min(whole_number("jobs", jobs, least=1), os.cpu_count() or 1, max(len(tasks), 1))
    progress(stage, 0, len(tasks))
    with parallel_config(backend="loky", inner_max_num_threads=1):
        parallel = Parallel(n_jobs=workers, return_as="generator")
    for done, result in enumerate(parallel(delayed(function)(task) for task in tasks), start=1):
        progress(stage, done, len(tasks))
        yield result  # pyright: ignore[reportReturnType]

"""Threads: our own for chains, which stop when the caller does, and none for BLAS."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Event
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)
_pools = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Generator[None]:
    """Our products are thin: more threads only spin, and could change the order of a sum."""
    with _pools().limit(limits=1):
        yield


def stop_if_abandoned() -> None:
    """Ctrl-C reaches the main thread alone, so long work in the others must ask."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError


def in_threads(jobs: int, run: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    if jobs == 1:
        return list(map(run, *arguments))
    abandoned = Event()
    with ThreadPoolExecutor(jobs, initializer=_abandoned.set, initargs=(abandoned,)) as pool:
        try:
            return list(pool.map(run, *arguments))
        finally:
            abandoned.set()

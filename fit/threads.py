"""Running chains in threads that stop when the caller does."""

from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar
from threading import Event
from typing import Any, TypeVar

T = TypeVar("T")

_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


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

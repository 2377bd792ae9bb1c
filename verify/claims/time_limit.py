"""A limit on CPU time that needs no signals, and so works on Windows and in any thread."""

import ctypes
import threading
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class _OutOfTime(BaseException):
    """Not an Exception, so that sympy's own handlers let it through."""


def within(seconds: float, work: Callable[[], T]) -> T | None:
    """The result of `work`, or None if it needs more CPU time. Other processes do not count."""
    deadline, done = time.process_time() + seconds, threading.Event()
    thread, lock = ctypes.c_ulong(threading.get_ident()), threading.Lock()

    def watch() -> None:
        while not done.wait(0.05):
            with lock:
                if time.process_time() > deadline and not done.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_OutOfTime))

    threading.Thread(target=watch, daemon=True).start()
    result = None
    try:
        try:
            result = work()
        finally:
            with lock:
                done.set()
    except _OutOfTime:
        pass
    finally:
        done.set()
    return result

"""Running tasks on the workers of a Dask scheduler."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any

from ..model.errors import InputError, shown
from .checkpoint import code_digest

_BATCH_SECONDS = 0.5
"""Long enough to hide the scheduler's overhead, and short enough to lose little to a kill."""
_ONE_AT_A_TIME = threading.Lock()
"""Warning filters and mpmath's precision belong to the process, so threads would share them."""


def on_cluster(function: Callable[[Any], Any], tasks: Iterable[Any], address: str) -> Iterator[Any]:
    """Results as they come. Dask gives the tasks of a worker that dies to another."""
    try:
        import cloudpickle
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install distributed") from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    waiting, running = iter(tasks), distributed.as_completed(loop=client.loop)
    size, room, counted = 1, 0, -1.0
    log = logging.getLogger("distributed.client")
    log.addFilter(_has_no_traceback)  # a lost scheduler is reported below
    try:
        with client:
            while True:
                if not room or time.monotonic() > counted + 1:  # workers come and go
                    room, counted = 2 * len(client.nthreads()) + 2, time.monotonic()  # pyright: ignore[reportArgumentType]
                while running.count() < room and (batch := list(islice(waiting, size))):
                    # As bytes, since Dask would rewrite the tuples and dataclasses in an argument.
                    work = cloudpickle.dumps((function, batch))
                    running.add(client.submit(_run_batch, work, code_digest(), pure=False))
                if running.is_empty():
                    return
                results, seconds = cloudpickle.loads(next(running).result())  # pyright: ignore[reportAttributeAccessIssue]
                size = max(1, min(2 * len(results), int(_BATCH_SECONDS * len(results) / seconds)))
                yield from results
    except distributed.KilledWorker:
        raise InputError("a task ended every worker that tried it; is memory short?") from None
    except (CancelledError, OSError) as error:
        raise InputError(f"lost the scheduler at {address}: {error}") from None
    finally:
        log.removeFilter(_has_no_traceback)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def check_address(address: object) -> str:
    """Given anything less, Dask would start a cluster of its own or look for an interface."""
    if not isinstance(address, str) or not re.fullmatch(r"((tcp|tls)://)?[^/\s]+:\d+", address):
        raise InputError(f"scheduler = {shown(address)}: must be like tcp://host:8786")
    return address


def _run_batch(work: bytes, code: str) -> bytes:
    import cloudpickle
    from threadpoolctl import threadpool_limits

    if code != code_digest():
        raise InputError("a worker has another version of recurra: install the same on all")
    with _ONE_AT_A_TIME:
        function, tasks = cloudpickle.loads(work)
        with threadpool_limits(1):
            began = time.perf_counter()
            results = [function(task) for task in tasks]
    return cloudpickle.dumps((results, time.perf_counter() - began + 1e-6))

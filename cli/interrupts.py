"""Ending cleanly on Ctrl-C or SIGTERM, whatever a library makes of the interruption."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_REPEAT_SECONDS = 0.2
_PATIENCE = 10
"""Repeats, after which compiled code or another thread is no longer waited for."""


def interruptible(command: Callable[[], int], last: bool = False) -> int:
    """The command's exit status, or 128 plus the number of the signal that stopped it.

    An import, a compiler's callback or a compiled loop may swallow a KeyboardInterrupt or turn it
    into another error, so it is raised again until the command has ended. If it is the process's
    `last` work, nothing that ignores the interruption is waited for.
    """
    if threading.current_thread() is not threading.main_thread():
        return command()
    received: list[int] = []
    ended = threading.Event()
    running = True

    def stop(number: int, _: object) -> None:
        received.append(number)
        if running and not _is_stopping(sys.exception()):
            raise KeyboardInterrupt

    def repeat() -> None:
        repeats = 0
        while not ended.wait(_REPEAT_SECONDS):
            if received:
                repeats += 1
                if last and repeats > _PATIENCE:
                    _abandon(128 + received[0])
                _thread.interrupt_main(signal.Signals(received[0]))

    def unraisable(report: Any) -> None:
        if not received:
            hook(report)

    earlier = {x: y for x in _SIGNALS if (y := signal.getsignal(x)) != signal.SIG_IGN}
    hook, sys.unraisablehook = sys.unraisablehook, unraisable
    repeater = threading.Thread(target=repeat, daemon=True)
    repeater.start()
    try:
        try:
            for number in earlier:
                signal.signal(number, stop)
            return command()
        finally:
            running = False
    except BaseException as error:
        if not received and not isinstance(error, KeyboardInterrupt):
            raise
        print("Interrupted.", file=sys.stderr)
        return 128 + (received[0] if received else signal.SIGINT)
    finally:
        ended.set()
        repeater.join()
        sys.unraisablehook = hook
        for number, handler in earlier.items():
            signal.signal(number, signal.SIG_IGN if last else handler)


def _abandon(status: int) -> None:
    """End the process at once, with its workers and its unfinished files."""
    from multiprocessing import active_children

    for worker in active_children():
        worker.kill()
    for draft in list(getattr(sys.modules.get("recurra.model.files"), "DRAFTS", ())):
        draft.unlink(missing_ok=True)
    show_cursor = "\x1b[?25h" * sys.stderr.isatty()  # a progress bar hides it
    os.write(2, f"{show_cursor}Interrupted.\n".encode())
    os._exit(status)


def _is_stopping(error: BaseException | None) -> bool:
    """Whether the code now running cleans up after an interruption, and must be let finish."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None

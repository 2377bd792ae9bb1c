"""Ending cleanly on Ctrl-C or SIGTERM, whatever a library makes of the interruption."""

import _thread
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_REPEAT_SECONDS = 0.2


def interruptible(command: Callable[[], int], afterwards: Any = None) -> int:
    """The command's exit status, or 128 plus the number of the signal that stopped it.

    An import, a compiler's callback or a compiled loop may swallow a KeyboardInterrupt or turn it
    into another error, so it is raised again until the command has ended. The signals are then
    given to the handler `afterwards`, or back to their earlier ones.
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
        while not ended.wait(_REPEAT_SECONDS):
            if received:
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
            signal.signal(number, afterwards or handler)


def _is_stopping(error: BaseException | None) -> bool:
    """Whether the code now running cleans up after an interruption, and must be let finish."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None

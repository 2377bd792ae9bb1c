import signal
import time
from contextlib import suppress

import pytest

from recurra.cli.interrupts import interruptible

pytestmark = pytest.mark.usefixtures("ctrl_c")


def converted():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise ImportError from None


def swallowed():
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    for _ in range(3000):
        time.sleep(0.01)
    return 0


@pytest.mark.parametrize(
    ("command", "status"),
    [(converted, 130), (swallowed, 130), (lambda: signal.raise_signal(signal.SIGTERM), 143)],
)
def test_a_signal_stops_the_command_whatever_becomes_of_it(capsys, command, status):
    before = signal.getsignal(signal.SIGINT)
    assert interruptible(command) == status
    assert capsys.readouterr().err == "Interrupted.\n"
    assert signal.getsignal(signal.SIGINT) is before


def test_a_second_signal_lets_the_cleaning_up_finish():
    done = []

    def command():
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            signal.raise_signal(signal.SIGINT)
            done.append(True)

    assert (interruptible(command), done) == (130, [True])

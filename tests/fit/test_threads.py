import signal
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest

from recurra import fit, sim
from recurra.fit import threads
from recurra.fit.likelihood import joint
from recurra.fit.semiparametric import chain


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize(
    ("module", "options"), [(joint, {}), (chain, {"baseline": "gamma-process"})]
)
def test_ctrl_c_stops_every_chain(gmpp, monkeypatch, module, options):
    both, stopped = threading.Barrier(2), threading.Semaphore(0)

    def interrupted():
        if abandoned := threads._abandoned.get():
            if both.wait(60) == 0:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            abandoned.wait(60)
        try:
            threads.stop_if_abandoned()
        except CancelledError:
            stopped.release()
            raise

    monkeypatch.setattr(module, "stop_if_abandoned", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit.bayes(sim.simulate(gmpp, 40, seed=1), gmpp, chains=2, jobs=2, **options)
    # A pool that is interrupted while it starts a thread does not join that one.
    assert all(stopped.acquire(timeout=30) for _ in range(2))


def test_draws_do_not_depend_on_the_length_of_a_call(gmpp, monkeypatch):
    table = sim.simulate(gmpp, 40, seed=1)

    def draws():
        return fit.bayes(table, gmpp, baseline="gamma-process", seed=2).draws["alpha"]

    whole = draws()
    monkeypatch.setattr(chain, "_UPDATES_PER_CALL", 300)
    np.testing.assert_array_equal(draws(), whole)

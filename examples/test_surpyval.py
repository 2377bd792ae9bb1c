"""Another package's simulator, checked against a model. Run: pytest examples/test_surpyval.py"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from surpyval.recurrent import JointFrailty

from recurra import model, verify

GMPP = model.load(Path(__file__).with_name("gmpp.toml"))


def surpyval_paths(gmpp, n, seed):
    """surpyval writes a Weibull as (t/scale)**shape, where the model has rate * t**shape."""
    baselines = gmpp.recurrent.baseline, gmpp.terminal.baseline
    peer = JointFrailty.from_params(
        *((weibull.rate ** (-1 / weibull.shape), weibull.shape) for weibull in baselines),
        theta=gmpp.frailty.variance,
        alpha=gmpp.alpha,
        beta=[gmpp.recurrent.effects["x"]],
        gamma=[gmpp.terminal.effects["x"]],
        family=gmpp.frailty.family,
        time_scale=gmpp.recurrent.clock,
    )
    rng = np.random.default_rng(seed)
    x, end = rng.integers(2, size=(n, 1)), np.minimum(rng.uniform(1, 6, n), 5)
    rows = peer.random(n, x, end=end, random_state=rng)
    status = np.where(rows["c"] == 0, 1, 2 * rows["terminal"])
    return pd.DataFrame(
        {"id": rows["i"], "time": rows["x"], "status": status, "x": rows["Z"][:, 0]}
    )


def test_surpyval_follows_the_model():
    verify.assert_follows(GMPP, surpyval_paths)


def test_its_lognormal_frailty_is_another_law():
    """There log w has mean 0 and variance theta. Here w has mean 1 and that variance."""
    lognormal = GMPP.replace(frailty={"family": "lognormal", "variance": 0.5})
    with pytest.raises(AssertionError, match="refuted"):
        verify.assert_follows(lognormal, surpyval_paths)

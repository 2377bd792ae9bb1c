"""`cox_frailty` where its EM has a hard time."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

from recurra import events, fit


def clustered(seed, clusters, size, variance):
    """Whole days, with a first cluster that leaves before any death."""
    rng, cluster = np.random.default_rng(seed), np.repeat(np.arange(clusters), size)
    x, frailty = rng.normal(size=len(cluster)), rng.gamma(1 / variance, variance, clusters)
    death = np.ceil(rng.exponential(20 / (frailty[cluster] + 1e-9) / np.exp(0.7 * x)))
    end = np.where(cluster, 200, 0.5)
    columns = {"time": np.minimum(death, end), "death": 1 * (death <= end)}
    return events.read(pd.DataFrame(columns | {"x": x, "cluster": cluster}))


def gamma_moment(variance, deaths, hazard):
    rising = special.gammaln(1 / variance + deaths) - special.gammaln(1 / variance)
    return (
        rising + deaths * np.log(variance) - (1 / variance + deaths) * np.log1p(variance * hazard)
    )


def stable_moment(tau, deaths, hazard):
    """For at most two deaths."""
    index, u = 1 - tau, np.maximum(hazard, 1e-100)
    mean = index * u**-tau
    return np.log(np.choose(deaths, [1, mean, mean**2 + tau * mean / u])) - u**index


@pytest.mark.parametrize(
    ("family", "log_moment", "size"),
    [("gamma", gamma_moment, 12), ("positive_stable", stable_moment, 2)],
)
def test_it_is_the_maximum_over_every_jump(family, log_moment, size):
    table = clustered(1, 60, size, variance=5)
    result = fit.cox_frailty(table, "x", family, ties="breslow")
    baseline, cluster = result.baseline(), pd.factorize(table.cluster)[0]
    times, x, died = baseline.index.to_numpy(), table.fixed["x"].to_numpy(), table.died
    ties, deaths = (table.exit[died, None] == times).sum(axis=0), np.bincount(cluster, died)

    def written_out(z):
        hazard = np.exp(z[1] * x) * ((table.exit[:, None] >= times) @ np.exp(z[2:]))
        mixed = log_moment(z[0], deaths.astype(int), np.bincount(cluster, hazard)).sum()
        return mixed + z[1] * x[died].sum() + ties @ (z[2:] - np.log(ties) + 1)

    z = np.append(result.estimates, np.log(np.diff(baseline, prepend=0)))
    assert written_out(z) == pytest.approx(result.loglik, abs=1e-7)
    assert np.abs(optimize.approx_fprime(z, written_out, 1e-7)).max() < 1e-3

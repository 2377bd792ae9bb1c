"""`fit.bayes` beside nutpie and NumPyro, in smallest bulk ESS per CPU second.

Usage: python benchmarks/bayes.py [N ...]; needs the `bench` extra. Every engine runs 2 chains of
1,000 draws on the same data and priors. Warm-up counts and compiling does not. Ours includes its
diagnostics. The peers sample non-centred log frailties, the quickest form found for them.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from arviz_stats.base.array import array_stats

from recurra import events, fit, model, sim

PRIOR_SDS = {
    "alpha": 2,
    "recurrent.effects.x": 2,
    "terminal.effects.x": 2,
    "frailty.variance": 1.5,
    "recurrent.baseline.rate": 2.5,
    "recurrent.baseline.shape": 0.75,
    "terminal.baseline.rate": 2.5,
    "terminal.baseline.shape": 0.75,
}
"""Of the first three parameters themselves, and of the logs of the others."""
SDS = np.array(list(PRIOR_SDS.values()))
GMPP = model.load(Path(__file__).parents[1] / "examples/gmpp.toml").replace(
    priors={
        name: model.Normal(mean=0, sd=sd) if at < 3 else model.Lognormal(meanlog=0, sdlog=sd)
        for at, (name, sd) in enumerate(PRIOR_SDS.items())
    }
)
Engine = Callable[[int], Any]
"""From a seed to draws as (parameter, chain, draw)."""


def joint_density(table: events.EventTable, xp: Any, lgamma: Any, theta: Any, z: Any) -> Any:
    m, died, x = table.counts * 1.0, table.died * 1.0, table.fixed["x"].to_numpy()
    log_exit, log_times = np.log(table.exit), np.log(table.stop[table.status == 1]).sum()
    alpha, b1, b2, log_v, rate1, log_shape1, rate2, log_shape2 = (theta[k] for k in range(8))
    eta, shape1, shape2 = xp.exp(-log_v), xp.exp(log_shape1), xp.exp(log_shape2)
    u = z * xp.exp(log_v / 2)
    w = xp.exp(u)
    log_h = rate2 + b2 * x + shape2 * log_exit + alpha * u
    by_subject = (m + eta) * u - w * (eta + xp.exp(rate1 + b1 * x + shape1 * log_exit))
    by_subject += died * log_h - xp.exp(log_h)
    at_events = m.sum() * (rate1 + log_shape1) + b1 * (m @ x) + shape1 * log_times
    constants = len(m) * (log_v / 2 - eta * log_v - lgamma(eta)) + died.sum() * log_shape2
    return by_subject.sum() + at_events + constants


def ours(table: events.EventTable) -> Engine:
    return lambda seed: np.array(list(fit.bayes(table, GMPP, seed=seed).draws.values()))


def nutpie(table: events.EventTable) -> Engine:
    import nutpie
    import pymc
    import pytensor.tensor as pt

    with pymc.Model() as built:
        theta, z = pymc.Normal("theta", 0, SDS), pymc.Flat("z", shape=table.n_subjects)
        pymc.Potential("data", joint_density(table, pt, pt.gammaln, theta, z))
    compiled = nutpie.compile_pymc_model(built, var_names=["theta"])
    options = {"tune": 500, "chains": 2, "cores": 1, "progress_bar": False, "save_warmup": False}
    return lambda seed: np.moveaxis(
        nutpie.sample(compiled, draws=1000, seed=seed, **options).posterior["theta"].values, 2, 0
    )


def numpyro(table: events.EventTable) -> Engine:
    import jax
    from numpyro.infer import MCMC, NUTS

    jax.config.update("jax_enable_x64", True)

    def potential(state: Any) -> Any:
        prior = ((state[:8] / SDS) ** 2).sum() / 2
        return prior - joint_density(table, jax.numpy, jax.lax.lgamma, state[:8], state[8:])

    @jax.jit
    def chain(key: Any) -> Any:
        run = MCMC(
            NUTS(potential_fn=potential), num_warmup=500, num_samples=1000, progress_bar=False
        )
        run.run(key, init_params=jax.random.uniform(key, (8 + table.n_subjects,), minval=-1))
        return run.get_samples()[:, :8].T

    return lambda seed: np.stack([chain(jax.random.key(2 * seed + k)) for k in (0, 1)], axis=1)


def ess_per_second(engine: Engine, repeats: int) -> float:
    """The median over seeds, after one run that compiles."""
    engine(0)
    rates = []
    for seed in range(1, repeats + 1):
        start = time.process_time()
        draws = engine(seed)
        seconds = time.process_time() - start
        rates.append(array_stats.ess(draws, method="bulk").min() / seconds)
    return statistics.median(rates)


if __name__ == "__main__":
    for n in map(int, sys.argv[1:] or (50, 500, 5000)):
        data, repeats = sim.simulate(GMPP, n, seed=n), 9 if n < 2000 else 1
        mine = ess_per_second(ours(data), 9)
        peers = {peer.__name__: ess_per_second(peer(data), repeats) for peer in (nutpie, numpyro)}
        theirs = ", ".join(f"{name} {rate:,.0f}" for name, rate in peers.items())
        print(f"n = {n:,}: recurra {mine:,.0f}, {theirs}; ratio {mine / max(peers.values()):.1f}")

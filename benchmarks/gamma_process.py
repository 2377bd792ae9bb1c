"""The gamma-process posterior beside the same model in NumPyro, in smallest bulk ESS a CPU second.

Usage: python benchmarks/gamma_process.py readmission.csv; needs the `bench` extra. Each engine
runs 2 chains of 1,000 draws. Warm-up counts and compiling does not. Ours includes its diagnostics.
NumPyro runs two forms, both with non-centred frailties: one samples the increments, and the other
integrates them out by hand. Without a file, the script shows how time and memory grow with the
subjects, for this posterior and for the fit with Breslow's baselines.
"""

import sys
import tracemalloc
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from bayes import Engine, ess_per_second
from harness import seconds

from recurra import events, fit, sim
from recurra.model.domains import REAL

FORMULA = "chemo + sex + dukes"
PRECISION = fit.GammaProcess().precision


def ours(table: events.EventTable) -> Engine:
    def draws(seed: int) -> Any:
        posterior = fit.bayes(table, "gmpp", FORMULA, baseline="gamma-process", seed=seed)
        return np.array(list(posterior.draws.values()))

    return draws


def numpyro(table: events.EventTable, collapsed: bool) -> Engine:
    import jax
    import jax.numpy as jnp
    from numpyro.infer import MCMC, NUTS

    jax.config.update("jax_enable_x64", True)
    x = events.covariates(table, FORMULA).matrix
    x, (n, terms) = (x - x.mean(axis=0)) / x.std(axis=0), x.shape
    times = table.stop[table.status == events.EVENT]
    knots = np.unique([*times, *table.exit])
    seen = np.bincount(np.searchsorted(knots, times), minlength=len(knots))
    shapes = seen + PRECISION * np.diff(knots, prepend=0) / table.exit.mean()
    last, log_exit = np.searchsorted(knots, table.exit), np.log(table.exit / table.exit.mean())
    m, died, atoms = table.counts * 1.0, table.died * 1.0, np.flatnonzero(seen)
    sds = np.array([REAL.spread, 1.5, 2.5, 0.75, *[1] * (2 * terms)])  # the default priors
    size = len(sds)

    def potential(state: Any) -> Any:
        (alpha, log_v, level, log_shape), effects = state[:4], state[4:size].reshape(2, -1)
        eta, u = jnp.exp(-log_v), state[size : size + n] * jnp.exp(log_v / 2)
        log_r, log_h = x @ effects[0] + u, level + x @ effects[1] + alpha * u
        log_h += jnp.exp(log_shape) * log_exit
        total = m @ log_r + died @ (log_h + log_shape) - jnp.exp(log_h).sum()
        total += eta * (u - jnp.exp(u)).sum() + n * (log_v / 2 - eta * log_v - jax.lax.lgamma(eta))
        leaving = jax.ops.segment_sum(jnp.exp(log_r), last, len(knots))
        rates = PRECISION + jnp.cumsum(leaving[::-1])[::-1]
        total -= shapes @ jnp.log(rates)
        if not collapsed:  # increments without an event are too small for NUTS, and stay collapsed
            log_steps = state[size + n :] - np.log(n) + jnp.log(rates[atoms])
            total += shapes[atoms] @ log_steps - jnp.exp(log_steps).sum()
        return ((state[:size] / sds) ** 2).sum() / 2 - total

    @jax.jit
    def chain(key: Any) -> Any:
        kernel = NUTS(potential_fn=potential)
        run = MCMC(kernel, num_warmup=500, num_samples=1000, progress_bar=False)
        start = jax.random.uniform(key, (size + n + len(atoms) * (not collapsed),), minval=-1)
        run.run(key, init_params=start)
        return run.get_samples()[:, :size].T

    def draws(seed: int) -> Any:
        found = np.stack([chain(jax.random.key(2 * seed + k)) for k in (0, 1)], axis=1)
        print(f"  NumPyro: alpha {found[0].mean():.3f}, variance {np.exp(found[1]).mean():.3f}")
        return found

    return draws


def growth() -> None:
    gmpp = Path(__file__).parents[1] / "examples/gmpp.toml"
    for method, baseline in ((fit.bayes, "gamma-process"), (fit.ml, "nonparametric")):
        for n in (50, 500, 5000):
            table, options = sim.simulate(gmpp, n), dict[str, Any](baseline=baseline)
            work = partial(method, table, gmpp, **options)
            if n == 50:
                work()  # compiles
            spent = seconds(work, 1 + 1000 // n // 4)
            tracemalloc.start()
            result, peak = work(), tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            ess = (
                f", ESS {min(result.ess.values()):.0f}" if isinstance(result, fit.Posterior) else ""
            )
            print(f"{baseline}, n = {n:,}: {spent:.3f} s, {peak / 1e6:.1f} MB{ess}")


def compare(path: str) -> None:
    table = events.read(path, columns={"start": "t.start", "stop": "t.stop"})
    mine = ess_per_second(ours(table), 7)
    for form, collapsed in (("increments sampled", False), ("increments integrated out", True)):
        theirs = ess_per_second(numpyro(table, collapsed), 1)
        print(f"recurra {mine:,.0f}; NumPyro, {form}, {theirs:,.0f}; ratio {mine / theirs:.1f}")


if __name__ == "__main__":
    compare(sys.argv[1]) if sys.argv[1:] else growth()

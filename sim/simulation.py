"""`simulate`: fixed blocks of subjects, each with its own random stream, joined into one table."""

import os
from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd

from ..events.table import EventTable
from ..model import Cost, LIMSite, MarkovModel, Model, Shared, Sites, Survival, Switch, load
from ..model.errors import InputError, shown, suggestion, whole_number
from ..model.files import FilePath
from ..model.seeds import DEFAULT_SEED, stream
from .censoring import first_seen_at, stopped_at_failure, without_counts
from .clusters import cluster_labels, cluster_size
from .columns import Block, Columns
from .limits import BLOCK, MAX_ROWS, Allowance, too_many_rows
from .markov import markov_fields
from .mechanisms import Marking, Spending, mechanism_of
from .paths import Paths
from .rates import Method, owners
from .rows import exact_rows, visit_rows, with_costs
from .subjects import Subjects


def simulate(
    model: Model | FilePath | Mapping[str, Any],
    n: int,
    seed: int = DEFAULT_SEED,
    jobs: int = 1,
    method: Method = "auto",
    latent: bool = False,
) -> "Simulation":
    """Draw the histories of n subjects. The result depends on neither `jobs` nor `latent`.

    "auto" inverts each cumulative rate that has a closed form, and thins the others.
    With `latent`, the result also offers `.latent` and `.unstopped`.
    """
    model = model if isinstance(model, Model) else load(model)
    if method not in get_args(Method):
        raise InputError(f"method = {shown(method)}: {suggestion(method, get_args(Method))}")
    if not isinstance(model, MarkovModel):
        _check_options(model)
    n = whole_number("n", n, least=1, most=MAX_ROWS)
    if (model.design.failures or 0) > n:
        raise InputError(f"design.failures = {model.design.failures}: there are only {n} subjects")
    run = Run(model, n, whole_number("seed", seed), whole_number("jobs", jobs, least=1), method)
    if isinstance(model, MarkovModel):
        if latent or method == "thinning":
            raise InputError(f"a {model.kind} model is drawn by inversion, with no latent truth")
        return Simulation(**markov_fields(model, n, run.seed), run=run, truth=None)
    columns = run.columns(latent=latent)
    fields = columns.table_fields()
    if "amount" in fields:
        fields["amount_kind"] = "cost" if isinstance(model, Cost) else "count"
    if isinstance(model, Shared):
        fields["cluster"] = cluster_labels(model, n)
    truth = columns.latent() if latent else None
    if failures := model.design.failures:
        fields, end = stopped_at_failure(fields, failures)
        if truth is not None:
            truth = truth.drop(columns="n_star", errors="ignore")
            truth["censoring_time"] = truth["censoring_time"].clip(upper=end)
    return Simulation(**fields, run=run, truth=truth)


@dataclass(frozen=True)
class Run:
    """All that is needed to draw a simulation again."""

    model: Model
    n: int
    seed: int
    jobs: int
    method: Method

    @property
    def block(self) -> int:
        """A block holds whole clusters."""
        return BLOCK - BLOCK % cluster_size(self.model)

    def columns(self, latent: bool = False, unstopped: bool = False) -> Columns:
        columns = Columns(self.n)
        with closing(self._drawn(latent, unstopped)) as blocks:
            for block in blocks:
                columns.append(block)
                # From a fiftieth of the limit on, the size of the part tells that of the whole.
                rows, foreseen = columns.rows, columns.rows * self.n / columns.subjects
                if rows > MAX_ROWS or (rows > MAX_ROWS / 50 and foreseen > 1.5 * MAX_ROWS):
                    raise too_many_rows()
        return columns

    def _drawn(self, latent: bool, unstopped: bool) -> Generator[Block]:
        def draw(number: int) -> Block:
            # Extreme frailties overflow and underflow, to limits that give the right paths.
            with np.errstate(all="ignore"):
                return self._block(number, latent, unstopped)

        numbers = range(-(-self.n // self.block))
        yield draw(0)  # alone, so that caches are filled once and a refusal comes early
        if self.jobs == 1:
            yield from map(draw, numbers[1:])
        else:
            with ThreadPoolExecutor(min(self.jobs, os.cpu_count() or 1)) as pool:
                yield from pool.map(draw, numbers[1:])

    def _block(self, number: int, latent: bool, unstopped: bool) -> Block:
        model, size = self.model, min(self.block, self.n - number * self.block)
        rng = stream(self.seed, "simulate", number)
        subjects = Subjects.draw(model, rng, size)
        mechanism = mechanism_of(model)(model, subjects, self.method, rng)
        paths = Paths.start(mechanism, Allowance.for_share(size / self.n))
        paths.observe(rng)
        if unstopped:
            rows = exact_rows(self._past_death(paths, number), np.zeros(size, dtype=bool))
        else:
            rows = exact_rows(paths, paths.death < np.inf)
            if visits := model.design.visits:
                paths.allowance.spend(np.searchsorted(visits, paths.now).sum(), foreseen=True)
                rows = visit_rows(rows, visits)
                rows = without_counts(rows) if isinstance(model, Survival) else rows
            if look := model.design.first_look:
                rows = first_seen_at(rows, np.minimum(look.draw(rng, size), subjects.censoring))
            if isinstance(mechanism, Spending):
                rows = with_costs(rows, mechanism, rng)
        varying = {
            name: (time[owners(rows.lengths)] < rows.stop).astype(float)
            for name, time in subjects.switches.items()
        }
        truth = self._truth(paths, number) if latent else {}
        return Block(rows, subjects.covariates, varying, truth)

    def _past_death(self, paths: Paths, number: int) -> Paths:
        return paths.past_death(stream(self.seed, "past death", number))

    def _truth(self, paths: Paths, number: int) -> dict[str, Any]:
        mechanism, censoring = paths.mechanism, paths.mechanism.subjects.censoring
        death = paths.lifetimes(stream(self.seed, "past censoring", number))
        truth = {"frailty": None, "death_time": death, "censoring_time": censoring}
        truth |= mechanism.latent
        if isinstance(mechanism, Marking):
            ends = censoring.max() < np.inf
            truth["n_star"] = (self._past_death(paths, number) if ends else paths).count
        return truth


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(EventTable):
    """A simulated event table, which can also show what an observer never sees."""

    run: Run
    truth: pd.DataFrame | None

    @property
    def latent(self) -> pd.DataFrame:
        """A row for each subject: frailty, death_time, censoring_time, and `sites` or `n_star`."""
        if self.truth is None:
            raise InputError("the latent truth was not kept: call simulate(..., latent=True)")
        return self.truth

    @cached_property
    def unstopped(self) -> EventTable:
        """The same subjects' exact event times, run on past death to the censoring time."""
        if isinstance(self.run.model, Cost):
            raise InputError("unstopped: a cost model has no events to run on past death")
        if self.run.model.design.failures:
            raise InputError("unstopped: with design.failures, the deaths set the end of follow-up")
        if np.isinf(self.latent["censoring_time"].to_numpy()).any():
            raise InputError(
                "unstopped: events past death need an end; set design.horizon or design.dropout"
            )
        return EventTable(**self.run.columns(unstopped=True).table_fields())


def _check_options(model: Any) -> None:
    design = model.design
    switches = [name for name, law in design.covariates.items() if isinstance(law, Switch)]
    if switches and design.visits:
        raise InputError(
            f"design.visits cannot go with the switch covariate {switches[0]!r}: what accrues "
            "between two visits cannot be split at a switch"
        )
    if design.failures and (design.visits or design.first_look or isinstance(model, Cost)):
        raise InputError("design.failures cannot go with visits, a first look or costs")
    if design.first_look and (design.visits or switches or not isinstance(model, Survival)):
        raise InputError("design.first_look is for survival models with no visits and no switch")
    for key in ("recurrent", "terminal"):
        table = getattr(model, key, None)
        sets_sites = isinstance(table, Sites) or isinstance(model, LIMSite)
        for name in table.effects if table else ():
            if design.covariates and name not in design.covariates:
                raise InputError(
                    f"{key}.effects.{name}: design.covariates does not list it; "
                    f"{suggestion(name, design.covariates)}"
                )
            if sets_sites and name in switches:
                raise InputError(
                    f"{key}.effects.{name}: a switch covariate cannot act on the number of "
                    "sites, which is fixed at time 0"
                )

"""A posterior in the form that ArviZ reads."""

from typing import TYPE_CHECKING

import numpy as np

from ..model.errors import InputError
from .diagnostics.subjects import size_of

if TYPE_CHECKING:
    from xarray import DataTree

    from .posterior import Posterior

_MOST_CELLS = 50_000_000


def to_arviz(posterior: "Posterior", log_likelihood: bool | None) -> "DataTree":
    try:
        import xarray as xr
    except ImportError:
        raise InputError("to_arviz needs xarray: pip install xarray") from None

    table, size = posterior.problem.table, size_of(posterior.values)
    chains = posterior.diagnostics.chains
    axes, subjects = {"chain": range(chains), "draw": range(size // chains)}, {"id": table.ids}
    # In a tree of data a slash makes a path.
    draws = {x.replace("/", "\N{DIVISION SLASH}"): y for x, y in posterior.draws.items()}
    seen = {"events": table.counts, "exit": table.exit, "died": table.died}
    groups = {
        "posterior": xr.Dataset({x: (list(axes), y) for x, y in draws.items()}, axes),
        "observed_data": xr.Dataset({x: ("id", y) for x, y in seen.items()}, subjects),
    }
    if size * table.n_subjects <= _MOST_CELLS if log_likelihood is None else log_likelihood:
        cells = np.hstack(list(posterior.cpo_blocks()))
        by_chain = ([*axes, "id"], cells.reshape(chains, -1, table.n_subjects))
        groups["log_likelihood"] = xr.Dataset({"history": by_chain}, axes | subjects)
    return xr.DataTree.from_dict(groups)

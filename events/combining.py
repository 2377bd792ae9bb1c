"""Several tables as one."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..model.errors import InputError
from .problems import listed
from .reading import read
from .roles import ROLES
from .table import EventTable


def concat(tables: Iterable[EventTable], *, renumber: bool = False) -> EventTable:
    """The subjects of all these tables, which must have the same covariates.

    Ids are kept, and must differ. With `renumber`, or if every table is numbered from 1 as
    simulated ones are, the subjects are numbered afresh in the order given.
    """
    tables = list(tables)
    if not tables or not all(isinstance(table, EventTable) for table in tables):
        raise InputError("concat needs a list of at least one event table")
    forms = [_form(table) for table in tables]
    if unshared := set.union(*forms) - set.intersection(*forms):
        raise InputError(f"only some of the tables have {listed(sorted(unshared))}")
    ends = np.cumsum([table.n_subjects for table in tables])
    if renumber or all(table.given_ids is None for table in tables):
        ids = np.arange(1, ends[-1] + 1)
    else:
        ids = np.concatenate([table.ids for table in tables])
        if len(shared := ids[pd.Index(ids).duplicated()]):
            raise InputError(f"the tables share id {listed(shared)}: pass renumber=True")
    frames = [
        replace(table, given_start=table.start).labelled_frame(some, taken=ROLES)
        for table, some in zip(tables, np.split(ids, ends[:-1]), strict=True)
    ]
    joined = read(pd.concat(frames, ignore_index=True))
    return replace(joined, excluded=tuple(entry for table in tables for entry in table.excluded))


def _form(table: EventTable) -> set[str]:
    frames = [table.fixed] if table.varying is None else [table.fixed, table.varying]
    form = {
        f"{name} as {'numbers' if dtype.kind in 'biuf' else 'a factor'}"
        for frame in frames
        for name, dtype in frame.dtypes.items()
    }
    form |= {f"{table.amount_kind}s"} if table.amount_kind else set()
    form |= set() if table.cause is None else {"causes"}
    return form | (set() if table.cluster is None else {"clusters"})

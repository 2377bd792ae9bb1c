"""The design matrix of a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.errors import InputError, shown
from ..model.symbols import Floats
from .encoding import Data, Encoder, learn, level_name, request
from .formulas import Terms
from .levels import check_twins
from .problems import listed
from .table import EventTable, Excluded

EARLIER_EVENTS = "earlier_events"
MAX_SIZE = 1e150
"""Sums of squares must not overflow."""
COLLINEAR = 1e-11
"""A term is collinear if earlier ones leave less than this share of its variance."""


@dataclass(frozen=True, eq=False)
class Covariates:
    """A design matrix with no intercept column."""

    names: tuple[str, ...]
    matrix: Floats
    """C-ordered, with a column for each name."""
    per_row: bool
    """True if `matrix` has a row for each row of the table; False if one for each subject."""
    encoder: Encoder

    def by_row(self, table: EventTable) -> Floats:
        """The matrix with a row for each row of the table."""
        return self.matrix if self.per_row else self.matrix[table.subject]

    def encode(self, new: pd.DataFrame | Mapping[str, Any]) -> Floats:
        """The matrix of new subjects, given as a frame or as {"age": 60, "sex": "Male"}."""
        if not isinstance(new, pd.DataFrame):
            columns = np.broadcast_arrays(*(np.array(x, object, ndmin=1) for x in new.values()))
            new = pd.DataFrame(dict(zip(new, columns, strict=True)), None if new else pd.Index([0]))
        matrix = self.encoder.encode(self.encoder.prepared(new), len(new))
        if wrong := [
            x for x, y in zip(self.names, matrix.T, strict=True) if not np.isfinite(y).all()
        ]:
            raise InputError(f"{listed(wrong)} is not finite for a new subject")
        return matrix


def covariates(table: EventTable, formula: Terms, *, check: bool = True) -> Covariates:
    """The design matrix of a formula such as "age + sex", or of terms such as ["sex[T.Male]"].

    Missing values are an error. So are constant and collinear terms, unless `check` is false.
    """
    asked = request(formula, _known(table))
    per_row = not all(name in table.fixed.columns for name in asked.columns)
    data = _data(table, asked.columns, per_row)
    owner = table.subject if per_row else np.arange(table.n_subjects)
    _refuse_missing(table, data, owner)
    encoder, matrix = learn(asked, data, len(owner))
    if not (matrix.min(initial=0) > -MAX_SIZE and matrix.max(initial=0) < MAX_SIZE):
        lines = [
            f"{name} is {'beyond 1e150' if np.isfinite(x).all() else 'not finite'} "
            f"for id {_ids(table, owner[at])}"
            for name, x in zip(encoder.names, matrix.T, strict=True)
            if (at := ~(np.abs(x) < MAX_SIZE)).any()
        ]
        raise InputError("\n".join(lines))
    if check and (faults := redundancies(encoder.names, matrix)):
        raise InputError("\n".join(faults))
    return Covariates(encoder.names, matrix, per_row, encoder)


def groups(table: EventTable, names: str | Sequence[str]) -> tuple[NDArray[np.int64], list[str]]:
    """Each row's group by the values of these covariates (or of "cluster"), and their labels."""
    clusters = {} if table.cluster is None else {"cluster": table.cluster}
    asked = request(names, (*_known(table), *clusters))
    if asked.parsed or not asked.columns or asked.names not in (None, asked.columns):
        raise InputError(f"{shown(names)}: groups are given by the names of covariates")
    data = dict(_data(table, tuple(x for x in asked.columns if x not in clusters), per_row=True))
    if "cluster" in asked.columns and clusters:
        data["cluster"] = pd.Categorical(table.cluster)[table.subject]
    _refuse_missing(table, data, table.subject)
    group = np.zeros(table.n_rows, np.int64)
    for name, values in data.items():
        codes, levels = pd.factorize(values, sort=True)
        if name not in clusters:
            check_twins(name, map(level_name, levels.tolist()))
        group = pd.factorize(group * len(levels) + codes, sort=True)[0]
    example = np.empty(group.max() + 1, np.int64)
    example[group] = np.arange(table.n_rows)
    parts = [[f"{k}={level_name(x)}" for x in v[example].tolist()] for k, v in data.items()]
    return group, [", ".join(label) for label in zip(*parts, strict=True)]


def drop_missing(table: EventTable, formula: Terms = None) -> EventTable:
    """Without the subjects who lack a covariate of the formula (if None, any covariate).

    They are added to the table's `excluded`.
    """
    columns = table.covariate_names if formula is None else request(formula, _known(table)).columns
    lacking: dict[int, list[str]] = {}
    for name in columns:
        per_row = name not in table.fixed.columns
        for at in _missing(_data(table, (name,), per_row)).values():
            for subject in np.unique(table.subject[at]) if per_row else np.flatnonzero(at):
                lacking.setdefault(int(subject), []).append(name)
    if not lacking:
        return table
    if len(lacking) == table.n_subjects:
        names = sorted({name for some in lacking.values() for name in some})
        raise InputError(f"every subject lacks one of {listed(names)}")
    dropped = [Excluded(table.ids[x], f"missing {', '.join(lacking[x])}") for x in sorted(lacking)]
    kept = table.take(np.delete(np.arange(table.n_subjects), list(lacking)))
    return replace(kept, excluded=(*table.excluded, *dropped))


def _known(table: EventTable) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*table.covariate_names, EARLIER_EVENTS]))


def _data(table: EventTable, columns: tuple[str, ...], per_row: bool) -> Data:
    data = {}
    for name in columns:
        fixed = name in table.fixed.columns
        frame = table.fixed if fixed else table.varying
        if frame is None or name not in frame.columns:
            data[name] = _earlier_events(table)
            continue
        column: Any = frame[name].values
        values = np.asarray(column, float) if column.dtype.kind in "biuf" else column
        if not isinstance(values, pd.Categorical) and values.dtype.kind != "f":
            values = pd.Categorical(values)
        data[name] = values[table.subject] if fixed and per_row else values
    return data


def _earlier_events(table: EventTable) -> Floats:
    """N(t-), which events at one time all share."""
    if table.amount_kind == "count":
        raise InputError(f"{EARLIER_EVENTS} is not known between the visits of panel data")
    has_length = table.stop > table.start
    has_length[table.offsets[:-1]] = True
    covering = np.maximum.accumulate(np.where(has_length, np.arange(table.n_rows), 0))
    after_gap = table.start > np.roll(table.stop, 1)
    return np.where(after_gap, table.earlier_events, table.earlier_events[covering]).astype(float)


def _missing(data: Data) -> dict[str, NDArray[np.bool_]]:
    masks = {
        k: v.codes < 0 if isinstance(v, pd.Categorical) else np.isnan(v) for k, v in data.items()
    }
    return {name: mask for name, mask in masks.items() if mask.any()}


def _refuse_missing(table: EventTable, data: Data, owner: NDArray[np.int64]) -> None:
    missing = _missing(data).items()
    if lines := [f"{name} is missing for id {_ids(table, owner[at])}" for name, at in missing]:
        advice = "To leave these subjects out, read the data with drop_missing set to the formula."
        raise InputError("\n".join([*lines, advice]))


def _ids(table: EventTable, subjects: NDArray[np.int64]) -> str:
    return listed(table.ids[np.unique(subjects)], 200)


def redundancies(names: tuple[str, ...], matrix: Floats) -> list[str]:
    """A line for each term that is constant, or a combination of earlier ones."""
    if not names:
        return []
    # A sample that is clearly of full rank settles it for the whole.
    if len(matrix) > 20_000 and not redundancies(names, matrix[:: len(matrix) // 5000]):
        return []
    shifted = matrix - matrix[0]
    total = np.ones(len(matrix)) @ shifted
    return dependent_terms(names, shifted.T @ shifted - np.outer(total, total) / len(matrix))


def dependent_terms(names: tuple[str, ...], spread: Floats) -> list[str]:
    """As `redundancies`, from the terms' covariance or information matrix."""
    scale = np.sqrt(np.maximum(spread.diagonal(), 0))
    varies = scale > 0
    scale = np.where(varies, scale, 1)
    correlation = spread / np.outer(scale, scale)
    if np.linalg.eigvalsh(correlation)[0] > COLLINEAR:
        return []
    faults, basis = [], []
    for at, name in enumerate(names):
        weights = np.linalg.solve(correlation[np.ix_(basis, basis)], correlation[basis, at])
        if not varies[at]:
            faults.append(f"{name} is constant, so its effect cannot be estimated")
        elif 1 - weights @ correlation[basis, at] > COLLINEAR:
            basis.append(at)
        else:
            others = [names[x] for x, y in zip(basis, weights, strict=True) if abs(y) > 1e-6]
            faults.append(f"{name} is collinear with {listed(others)}: leave one of them out")
    return faults

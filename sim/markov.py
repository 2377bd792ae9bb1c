"""Paths of a Markov model: from each state, the move whose clock rings first is made."""

from typing import Any

import numpy as np
import pandas as pd

from ..events.table import CENSORED, DEATH, EVENT
from ..model import MarkovModel, MultiState
from ..model.errors import InputError, suggestion
from ..model.kinds.markov import STATE
from ..model.seeds import stream
from ..model.symbols import Floats
from .columns import frame_of, labels
from .kernels import EARLIEST, Ints
from .limits import BLOCK, MAX_ROWS, endless, too_many_rows
from .subjects import Subjects

MAX_MOVES_EACH = 10_000


def markov_fields(model: MarkovModel, n: int, seed: int) -> dict[str, Any]:
    """The fields of the event table: a row for each stay in a state."""
    _check_design(model)
    blocks, covariates = [], []
    for number, first in enumerate(range(0, n, BLOCK)):
        rng = stream(seed, "simulate", number)
        subjects = Subjects.draw(model, rng, min(BLOCK, n - first))
        with np.errstate(all="ignore"):
            blocks.append(_stays(model, subjects, rng, MAX_ROWS * len(subjects) / n))
        covariates.append(subjects.covariates)
    lengths, stop, state, entered = map(np.concatenate, zip(*blocks, strict=True))
    offsets, states, absorbing = np.append(0, np.cumsum(lengths)), model.states, model.absorbing
    status = np.where(entered < 0, CENSORED, EVENT).astype(np.int8)
    status[offsets[1:] - 1] *= DEATH
    fields = {"offsets": offsets, "stop": stop, "status": status}
    joined = {name: np.concatenate([part[name] for part in covariates]) for name in covariates[0]}
    fields["fixed"] = frame_of(joined, n)
    if isinstance(model, MultiState):
        fields["varying"] = pd.DataFrame({STATE: labels(states).array.take(state)}, copy=False)
    if absorbing:
        ends = np.array([*(absorbing.index(x) if x in absorbing else -1 for x in states), -1])
        codes = ends[entered[offsets[1:] - 1]]
        fields["cause"] = pd.Categorical.from_codes(codes, labels(absorbing))
    return fields


def _stays(
    model: MarkovModel, subjects: Subjects, rng: np.random.Generator, most: float
) -> tuple[Ints, Floats, Ints, Ints]:
    """Each subject's number of stays; each stay's end, its state, and the next state or -1."""
    place, absorbing = {state: k for k, state in enumerate(model.states)}, model.absorbing
    moves = [
        (
            place[x.source],
            place[x.target],
            x.table.baseline.curve(),
            subjects.score(x.table.effects),
        )
        for x in model.moves
    ]
    lasting = np.array([*(state not in absorbing for state in place), False])
    who, rounds = np.arange(len(subjects)), []
    now, state = np.zeros(len(who)), np.zeros(len(who), np.int64)
    while len(who):
        until, entered = subjects.censoring[who], np.full(len(who), -1)
        occupants = [(state == k).nonzero()[0] for k in place.values()]
        for source, target, curve, score in moves:
            if not len(at := occupants[source]):
                continue
            level = rng.standard_exponential(len(at)) / score[who[at]]
            rings = curve.inverse(level + (curve.cumulative(now[at]) if rounds else 0))
            rings = np.maximum(rings, np.maximum(np.nextafter(now[at], np.inf), EARLIEST))
            sooner = rings < until[at]
            until[at[sooner]], entered[at[sooner]] = rings[sooner], target
        if not until.max() < np.inf:
            raise endless()
        rounds.append((who, until, state, entered))
        if (most := most - len(who)) < 0:
            raise too_many_rows()
        if len(rounds) > MAX_MOVES_EACH:
            raise InputError(
                f"a subject makes more than {MAX_MOVES_EACH:,} moves: set a shorter design.horizon"
            )
        on = lasting[entered]
        who, now, state = who[on], until[on], entered[on]
    who, stop, state, entered = map(np.concatenate, zip(*rounds, strict=True))
    order = np.argsort(who, kind="stable")
    return np.bincount(who), stop[order], state[order], entered[order]


def _check_design(model: MarkovModel) -> None:
    design = model.design
    for key in design.to_mapping().keys() - {"covariates", "dropout", "horizon"}:
        raise InputError(f"design.{key} is not available for a {model.kind} model")
    for name in model.covariates if design.covariates else ():
        if name not in design.covariates:
            known = suggestion(name, design.covariates)
            raise InputError(f"effects.{name}: design.covariates does not list it; {known}")
        if design.covariates[name].family == "switch":
            raise InputError(f"design.covariates.{name}: write a switch as a further state")

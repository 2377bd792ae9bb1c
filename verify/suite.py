"""`run`: choose the claims, check them, and gather the record of it."""

import difflib
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import groupby
from pathlib import Path

from ..model.errors import InputError, shown, whole_number
from ..model.files import FilePath
from ..model.seeds import DEFAULT_SEED
from .claims import Claim, check_claim, load_claims
from .claims.engine import command
from .evidence import ClaimResult, Run
from .levels import Level, level_named
from .runner import Progress, Runner, run_tasks, silent

Target = str | Path | Claim


def run(
    targets: Sequence[Target] = (),
    level: str = "standard",
    seed: int = DEFAULT_SEED,
    jobs: int = 1,
    progress: Progress = silent,
    scheduler: str | None = None,
    checkpoint: FilePath | None = None,
) -> Run:
    """Check the claims that the targets name: globs of built-in ids, claims files or claims.

    With no targets, check every built-in claim, the planted faults and the calibration.
    With a `checkpoint` folder, the built-in checks already in it are not run again.
    """
    depth, seed = level_named(level), whole_number("seed", seed)
    runner = Runner(jobs, scheduler, checkpoint, f"{depth} {seed}")
    targets = [targets] if isinstance(targets, Target) else targets
    claims = _chosen(targets or ["*"])
    # Neighbouring built-in claims share simulations, so they stay with one worker.
    groups = groupby(claims, key=lambda claim: claim.chapter if claim.built_in else id(claim))
    tasks = [[claim.id if claim.built_in else claim for claim in group] for _, group in groups]
    results: list[ClaimResult] = []

    def advance(done: int) -> None:
        progress("claims", done, len(claims))

    advance(0)
    if jobs == 1 and scheduler is None and checkpoint is None:
        tasks = [[claim] for task in tasks for claim in task]
    here = scheduler is None and (jobs == 1 or len(tasks) == 1)
    check_all = partial(_check_all, level=depth, seed=seed, progress=progress if here else silent)
    for found in run_tasks(check_all, tasks, runner, key=_ids):
        results += found
        advance(len(results))
    replay = command(targets, depth, seed)
    if targets:
        return Run(depth.name, seed, replay, results)

    from .calibration import run_calibrations
    from .faults import FAULTS, check_fault
    from .ledger import errata

    planted = [fault for fault in FAULTS if fault.gross or depth.name == "deep"]
    check = partial(check_fault, level=depth, seed=seed)
    faults = list(run_tasks(check, planted, runner, "planted faults", progress, lambda x: x.id))
    calibration, sampler_faults = run_calibrations(depth.name, seed, runner, progress)
    return Run(depth.name, seed, replay, results, calibration, faults + sampler_faults, errata())


def _check_all(
    claims: Sequence[Claim | str], level: Level, seed: int, progress: Progress
) -> list[ClaimResult]:
    whole = (_built_in()[x] if isinstance(x, str) else x for x in claims)
    return [check_claim(claim, level, seed, progress) for claim in whole]


def _ids(claims: Sequence[Claim | str]) -> str | None:
    """A user's claim may have changed under its id, so it gets no key and is always checked."""
    return repr(claims) if all(isinstance(claim, str) for claim in claims) else None


def _built_in() -> dict[str, Claim]:
    from .ledger import built_in_claims

    return built_in_claims()


def _chosen(targets: Sequence[Target]) -> list[Claim]:
    chosen: dict[object, Claim] = {}
    for target in targets:
        if isinstance(target, Claim):
            chosen[id(target)] = target
        elif not isinstance(target, str | os.PathLike):
            raise InputError(f"a target is an id, a claims file or a claim, not {shown(target)}")
        elif not isinstance(target, str) or target.lower().endswith(".toml") or _is_file(target):
            chosen |= {(Path(target).resolve(), claim.id): claim for claim in load_claims(target)}
        else:
            chosen |= _matching(target)
    return list(chosen.values())


def _is_file(target: str) -> bool:
    return os.path.isfile(target)  # noqa: PTH113  # Path.is_file raises on a name that is too long


def _matching(pattern: str) -> dict[str, Claim]:
    claims = _built_in()
    if found := {name: claim for name, claim in claims.items() if fnmatchcase(name, pattern)}:
        return found
    word = pattern.strip("*").lower()[:100]
    close = [name for name in claims if name.endswith(f"/{word}")]
    close = close or difflib.get_close_matches(word, claims, n=3, cutoff=0.5)
    hint = f"did you mean {' or '.join(map(repr, close))}?" if close else "try 'sinha/*'."
    raise InputError(f"{shown(pattern)} is neither a claims file nor a built-in claim; {hint}")

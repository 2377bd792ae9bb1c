"""Collects claim files, as one test a claim. recurra itself loads only once one is found."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

_NAMES = ("claims.toml", "*.claims.toml", "*_claims.toml", "claims_*.toml")
_CLAIM_TABLE = re.compile(rb"""(?m)^[^\w#\n]*(\[\[\W*claim\W*\]\]|claim\s*=\s*\[)""")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("recurra", "recurra claim files")
    group.addoption(
        "--recurra-level",
        choices=("quick", "standard", "deep"),
        default="standard",
        help="how much evidence to gather for a claim (default: standard)",
    )
    group.addoption("--recurra-seed", type=int, help="the seed of every claim (default: fixed)")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "recurra: a claim from a recurra claim file")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix != ".toml":
        return None
    # A file named as claims is always read, so that a broken one is an error and not a silence.
    named = any(map(file_path.match, _NAMES))
    possible = file_path.match("test_*.toml") or parent.session.isinitpath(file_path)
    if named or (possible and _CLAIM_TABLE.search(file_path.read_bytes())):
        return ClaimFile.from_parent(parent, path=file_path)
    return None


class ClaimFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from ..model import InputError
        from ..reports.text import printable
        from ..verify import load_claims

        try:
            claims = load_claims(self.path)
        except InputError as error:
            raise self.CollectError(printable(str(error))) from None
        for claim in claims:
            yield ClaimItem.from_parent(self, name=printable(claim.id), claim=claim)


class ClaimItem(pytest.Item):
    def __init__(self, *, claim: Any, **node: Any) -> None:
        super().__init__(**node)
        self.claim = claim
        self.add_marker("recurra")

    def runtest(self) -> None:
        from ..model import InputError
        from ..model.seeds import DEFAULT_SEED
        from ..reports.text import printable
        from ..reports.verdicts import explanation
        from ..verify import check_claim

        level, seed = self.config.option.recurra_level, self.config.option.recurra_seed
        seed = DEFAULT_SEED if seed is None else seed
        try:
            result = check_claim(self.claim, level, seed)
        except InputError as error:
            raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
        if not result.passed:
            test = shlex.quote(f"{self._file_as_typed()}::{self.name}")
            again = f"pytest {test} --recurra-level={level} --recurra-seed={seed}"
            pytest.fail(f"{explanation(result, seed)}\n      or: {again}", pytrace=False)

    def _file_as_typed(self) -> Path:
        start = self.config.invocation_params.dir
        return self.path.relative_to(start) if self.path.is_relative_to(start) else self.path

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"claim {self.name}"

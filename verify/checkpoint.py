"""Finished work on disk. SQLite keeps each result whole or not at all, whenever a run is killed."""

import hashlib
import inspect
import pickle
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from joblib import wrap_non_picklable_objects

from ..model.errors import InputError
from ..model.files import FilePath

FILE_NAME = "checkpoint.sqlite"
FORMAT_VERSION = 1
_COMPUTING = ("model", "events", "sim", "theory", "fit", "verify")


class Checkpoint:
    """Values by key, each saved as soon as it is set."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, key: str) -> bytes | None:
        row = self._database.execute("SELECT value FROM results WHERE key = ?", [key]).fetchone()
        return row and row[0]

    def __setitem__(self, key: str, value: bytes) -> None:
        self._database.execute("INSERT OR REPLACE INTO results VALUES (?, ?)", [key, value])

    def __len__(self) -> int:
        return self._database.execute("SELECT count(*) FROM results").fetchone()[0]


@contextmanager
def opened(folder: FilePath) -> Iterator[Checkpoint]:
    """The folder's checkpoint, which no other run can open meanwhile."""
    path = Path(folder, FILE_NAME)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"cannot make the folder {folder}: {reason}") from None
    try:
        with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as database:
            # With the lock taken first, the log needs no shared memory, which network disks lack.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a later recurra: upgrade to read it")
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value BLOB);"
                f"PRAGMA user_version = {FORMAT_VERSION};"
            )
            yield Checkpoint(database)
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(f"another run is using {folder}") from None
        raise InputError(f"cannot use {path}: {error}") from None


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


@cache
def code_digest() -> str:
    """Changes with any of recurra's own code that a result can depend on."""
    root = Path(__file__).parents[1]
    files = (file for folder in _COMPUTING for file in sorted((root / folder).rglob("*.py")))
    return digest(*(file.read_text(encoding="utf-8").encode() for file in files))


def function_digest(function: Callable[..., Any]) -> str:
    """Changes with the function, with what it closes over, and with the file that it is in."""
    parts = [pickle.dumps(wrap_non_picklable_objects(function))]
    with suppress(OSError, TypeError):  # typed at a prompt, and so pickled whole
        parts.append(Path(inspect.getfile(getattr(function, "func", function))).read_bytes())
    return digest(*parts)

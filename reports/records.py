"""Evidence as strict JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from ..model.files import FilePath, replacing
from .versions import versions

FORMAT_VERSION = 1
_NOT_FINITE = {math.inf: "Infinity", -math.inf: "-Infinity"}


def plain(item: Any) -> Any:
    """Records as JSON values. Formulas and infinities become text, and NaN becomes null."""
    match item:
        case np.generic() | np.ndarray():
            return plain(item.tolist())
        case float():
            return item if math.isfinite(item) else _NOT_FINITE.get(item)
        case None | int() | str():
            return item
        case sp.Basic():
            return str(item)
        case Mapping():
            return {str(key): plain(value) for key, value in item.items()}
    if dataclasses.is_dataclass(item):
        record = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        passed = getattr(item, "passed", None)
        return plain(record if passed is None else record | {"passed": passed})
    return [plain(part) for part in item]


def write_json(record: Any, path: FilePath, kind: str = "verify") -> None:
    """Write a record or a mapping, under the name and version of its format."""
    head = {"format": f"recurra-{kind}", "format_version": FORMAT_VERSION, "versions": versions()}
    with replacing(path) as draft:
        draft.write_text(json.dumps(head | plain(record), allow_nan=False) + "\n", encoding="utf-8")

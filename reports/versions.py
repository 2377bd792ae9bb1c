"""The versions on which a result depends. Light to import, for `recurra --version`."""

import platform
import tomllib
from importlib import metadata
from pathlib import Path

_LIBRARIES = ("numpy", "scipy", "sympy", "mpmath", "numba", "hypothesis", "matplotlib", "typst")


def version() -> str:
    """recurra's version. A checkout knows it better than the metadata of an earlier install."""
    project = Path(__file__).parents[1] / "pyproject.toml"
    if project.is_file():
        return tomllib.loads(project.read_text(encoding="utf-8"))["project"]["version"]
    return metadata.version("recurra")


def versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"recurra": version(), "python": platform.python_version(), **libraries}

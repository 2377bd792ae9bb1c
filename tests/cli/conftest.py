import shutil
from types import SimpleNamespace

import pytest

from recurra.cli import main

CLAIMS = """
[[claim]]
id = "mine/linear"
model = "gmpp.toml"
statement = "hazard(t, m) == (1 + m*variance) * hazard(t, 0)"
where = { t = [0.5, 2], m = [0, 2], alpha = 1 }

[[claim]]
id = "mine/[red]flat\\u00e9"
model = "gmpp.toml"
statement = "hazard(t, m) == hazard(t, 0)"
where = { t = [0.5, 2], m = [0, 2], alpha = 1 }
"""
STUDY = 'model = "gmpp.toml"\nn = 50\nreplicates = 2\nmethods = ["lwyy"]\n'


@pytest.fixture
def project(tmp_path, monkeypatch, examples):
    """A working folder with a model, a study, and a file of one true and one false claim."""
    shutil.copy(examples / "gmpp.toml", tmp_path)
    (tmp_path / "claims.toml").write_text(CLAIMS)
    (tmp_path / "study.toml").write_text(STUDY)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def recurra(project, capsys):
    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call

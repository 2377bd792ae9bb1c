import re
import shlex
import tomllib

import pytest

PLUGIN = "recurra.cli.pytest_plugin"


@pytest.fixture
def run_pytest(project, capsys):
    def run(*arguments):
        (project / "pytest.ini").touch()
        status = pytest.main(["-p", PLUGIN, "-p", "no:cacheprovider", "-q", *arguments])
        return status, capsys.readouterr().out

    return run


def test_the_entry_point_has_the_modules_name_so_that_it_never_loads_twice(examples):
    project = tomllib.loads((examples.parent / "pyproject.toml").read_text())["project"]
    assert project["entry-points"]["pytest11"] == {PLUGIN: PLUGIN}


def test_a_false_claim_fails_with_what_replays_it(run_pytest):
    status, out = run_pytest("--recurra-level=quick", "--recurra-seed=7")
    assert status == pytest.ExitCode.TESTS_FAILED
    for part in ("1 failed, 1 passed", "Counterexample", "Seed: 7", "Replay: recurra verify"):
        assert part in out
    assert "Traceback" not in out

    (again,) = {x.partition("or: pytest")[2] for x in out.splitlines() if "or: pytest" in x}
    assert re.search(r"1 failed(, \d+ warnings?)? in", run_pytest(*shlex.split(again))[1])


def test_files_are_collected_by_name_or_when_asked_for(run_pytest, project):
    names = ["a.claims.toml", "b_claims.toml", "claims_c.toml", "test_d.toml", "other.toml"]
    for name in names:
        (project / name).write_text((project / "claims.toml").read_text().strip(), "utf-8-sig")
    (project / "test_settings.toml").write_text("# [[claim]]\nunrelated = true")

    def collected(*arguments):
        status, out = run_pytest("--collect-only", *arguments)
        assert status == pytest.ExitCode.OK
        return {line.split("::")[0] for line in out.splitlines() if "::mine" in line}

    assert collected() == {"claims.toml", *names[:-1]}
    assert collected("other.toml") == {"other.toml"}


def test_a_broken_claim_file_is_an_error_without_a_traceback(run_pytest, project):
    (project / "claims.toml").write_text("[[claim]")
    status, out = run_pytest()
    assert status == pytest.ExitCode.INTERRUPTED
    assert "not valid TOML" in out
    assert "files.py" not in out

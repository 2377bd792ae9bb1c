import os
import pickle

import pytest

from recurra import model

WEIBULL = {"family": "weibull", "rate": 1, "shape": 2}


def test_parameters_are_named_by_their_path_in_the_file(gmpp):
    assert gmpp.values == {
        "alpha": 1.3,
        "frailty.variance": 0.5,
        "recurrent.baseline.rate": 1.5,
        "recurrent.baseline.shape": 0.9,
        "recurrent.effects.x": -0.4,
        "terminal.baseline.rate": 0.15,
        "terminal.baseline.shape": 1.2,
        "terminal.effects.x": -0.3,
    }


def test_typed_classes_build_the_same_model_as_the_file(gmpp):
    built = model.GMPP(
        alpha=1.3,
        frailty=model.GammaFrailty(variance=0.5),
        recurrent=model.Recurrent(baseline=model.Weibull(rate=1.5, shape=0.9), effects={"x": -0.4}),
        terminal=model.Terminal(baseline=model.Weibull(rate=0.15, shape=1.2), effects={"x": -0.3}),
        design=model.Design(
            covariates={"x": model.Bernoulli(p=0.5)},
            dropout=model.Uniform(low=1, high=6),
            horizon=5,
        ),
    )
    assert built == gmpp
    assert hash(built) == hash(gmpp)


def test_a_model_survives_saving_and_pickling(gmpp, tmp_path):
    model.save(gmpp, tmp_path / "copy.toml")
    assert model.load(tmp_path / "copy.toml") == gmpp
    assert pickle.loads(pickle.dumps(gmpp)) == gmpp


def test_a_model_cannot_be_changed_in_place(gmpp):
    with pytest.raises(ValueError, match="frozen"):
        gmpp.alpha = 2
    with pytest.raises(TypeError, match="with_values"):
        gmpp.recurrent.effects["x"] = 1


def test_with_values_checks_names_and_domains(gmpp):
    changed = gmpp.with_values({"frailty.variance": 2, "design.dropout.high": 9})
    assert (changed.frailty.variance, changed.design.dropout.high) == (2, 9)
    with pytest.raises(model.InputError, match=r"did you mean 'frailty.variance'"):
        gmpp.with_values({"frailty.varience": 2})
    with pytest.raises(model.InputError, match=r"frailty.variance = -1: must be .* >= 0"):
        gmpp.with_values({"frailty.variance": -1})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpah": 1}, "alpah = 1: unknown key; did you mean 'alpha'"),
        ({"alpha": "1"}, "alpha = '1': must be a finite number"),
        ({"alpha": True}, "alpha = True: must be a finite number"),
        ({"alpha": float("nan")}, "alpha = nan: must be a finite number"),
        ({"kind": "gmp"}, "did you mean 'gmpp'"),
        ({"kind": "mpp"}, "alpha = 1.3: unknown key"),
        ({"frailty": {"variance": 1}}, "frailty.family: is missing. Allowed: "),
        ({"frailty": 3}, "frailty = 3: must be a table"),
        ({"recurrent": {"baseline": WEIBULL | {"rate": 0}}}, "recurrent.baseline.rate = 0: .* > 0"),
        ({"recurrent": {"baseline": WEIBULL, "effects": {"t": 1}}}, "cannot be called 't'"),
        ({"design": {"dropout": {"family": "normal", "mean": 3, "sd": 1}}}, "positive times"),
        ({"design": {"dropout": {"family": "uniform", "low": 3, "high": 1}}}, "must be below"),
        ({"design": {"visits": [2, 1]}}, "design.visits = .2, 1.: must increase"),
        ({"priors": {"alfa": {"family": "normal", "mean": 0, "sd": 1}}}, "did you mean 'alpha'"),
        (
            {"priors": {"frailty": {"variance": {"family": "normal", "mean": 0, "sd": 1}}}},
            "priors.frailty.variance: this normal prior reaches from -inf",
        ),
    ],
)
def test_errors_name_the_key_the_value_and_what_is_allowed(gmpp, change, message):
    with pytest.raises(model.InputError, match=message):
        model.load(gmpp.to_mapping() | change)


def test_every_problem_in_a_file_is_reported_at_once(gmpp):
    with pytest.raises(model.InputError) as raised:
        model.load(gmpp.to_mapping() | {"colour": 1, "alpha": "x", "design": {"horizon": -1}})
    assert len(str(raised.value).splitlines()) == 3


def test_a_file_saved_on_windows_reads_the_same(gmpp, tmp_path):
    path = tmp_path / "windows.toml"
    path.write_bytes(b"\xef\xbb\xbf" + model.dumps(gmpp).replace("\n", "\r\n").encode())
    assert model.load(path) == gmpp


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"kind = ", "not valid TOML"),
        ("kind = 'gmpp'".encode("utf-16"), "save it as UTF-8"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"a = " + b"[" * 31 + b"]" * 31, "the limit is 30 levels"),
        (b"a." * 400_000 + b"a = 1", "the limit is 30 levels"),
        (b"#" * 1_000_001, "larger than the limit"),
        ("\ralpha =\xa01".encode(), r"line 2.*'alpha =\\xa01'"),
    ],
    ids=["syntax", "utf-16", "nesting", "depth", "long key", "size", "no-break space"],
)
def test_unreadable_files_are_refused_by_cause(tmp_path, content, message):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(model.InputError, match=message):
        model.load(tmp_path / "bad.toml")


@pytest.mark.skipif(os.name != "posix", reason="needs permissions")
def test_a_private_file_stays_private_when_replaced(gmpp, tmp_path):
    (tmp_path / "a.toml").touch(0o600)
    model.save(gmpp, tmp_path / "a.toml")
    assert (tmp_path / "a.toml").stat().st_mode & 0o777 == 0o600

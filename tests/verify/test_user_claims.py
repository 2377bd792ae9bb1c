import shutil

import pytest

from recurra import model, theory, verify
from recurra.verify.claims import Statement
from recurra.verify.claims.effort import affordable
from recurra.verify.claims.ranges import spans_of
from recurra.verify.levels import LEVELS

LINEAR = "hazard(t, m) == (1 + m*variance) * hazard(t, 0)"
BOX = {"t": [0.1, 4], "m": [0, 6]}


@pytest.fixture
def check(gmpp):
    def checked(statement, where, of=gmpp):
        result = verify.check_claim(verify.claim("mine", of, statement, where), "quick")
        assert not result.problems
        return result

    return checked


def routes(result):
    return {item.route: item.verdict for item in result.evidence}


def example(result):
    return next(item.counterexample for item in result.evidence if item.counterexample)


def test_true_identity_holds_by_all_routes(check):
    result = check(LINEAR, BOX | {"alpha": 1, "frailty.variance": [0.1, 2]})
    assert routes(result) == dict.fromkeys(["symbolic", "numeric", "monte-carlo"], "holds")
    assert result.passed
    assert result.charts
    assert result.replay == "verify.run(claims, level='quick', seed=1)"


def test_counterexample_is_round_real_and_seen_in_simulation(check, gmpp):
    result = check(LINEAR, BOX | {"alpha": [0.7, 2.3]})
    found = example(result)
    assert found.point == {"t": 1, "m": 1, "alpha": 2}
    assert found.left == pytest.approx(theory.evaluate(gmpp, "hazard(t, m)", **found.point))
    assert routes(result)["monte-carlo"] == "refuted"
    assert not result.passed


@pytest.mark.parametrize("factor", ["1.001", "(1 + 1e-11)"])
def test_small_error_is_refuted_and_simulation_does_not_vouch_for_it(check, factor):
    result = check(f"{LINEAR} * {factor}", BOX | {"alpha": 1, "m": [1, 6]})
    assert result.verdict == "refuted"
    assert routes(result)["monte-carlo"] == "inconclusive"


@pytest.mark.parametrize(
    ("statement", "where"),
    [
        ("survival(t) >= survival(3.805)", {"t": [0.1, 4]}),
        ("(alpha - 0.737)**2 + (t - 2.21)**2 >= 0.001", {"t": [0.1, 4], "alpha": [-2, 3]}),
        ("t + m + alpha < 12.999", BOX | {"alpha": [-2, 3]}),
        ("hazard(t, m + 1) > hazard(t, m)", BOX | {"alpha": [0, 2]}),
        ("hazard(t, m) > hazard(t, 0)", BOX),
        ("hazard(t, m + 1) > hazard(t, m)", BOX | {"variance": [0, 1]}),
        ("alpha**2 > 0", {"alpha": [-1.3, 2.1]}),
        ("mean_lifetime() <= 1e300", {"alpha": [1, 3]}),
        ("(t - 1.234567)**2 > 0", {"t": [0.1, 4]}),
        ("1 / mean_lifetime() > 0", {"alpha": [1, 3]}),
        ("1 == 2", {}),
    ],
)
def test_refuted(check, statement, where):
    assert check(statement, where).verdict == "refuted"


@pytest.mark.parametrize(
    ("statement", "where"),
    [
        ("hazard(t, m + 1) >= hazard(t, m)", BOX | {"alpha": [0, 2]}),
        ("(1e12 + survival(t)) - 1e12 == survival(t)", {"t": [0.1, 4]}),
        ("log(exp(-H(t)) / survival(t)) == 0", {"t": [0.1, 4], "alpha": 0}),
        ("gamma(t + 1) == t * gamma(t)", {"t": [0.1, 30]}),
        ("survival(t) == 1", {"t": 0}),
        ("variance * 10 == 1", {"variance": 0.1}),
        ("1 - exp(-t) < 1", {"t": [1, 2000]}),
        ("count_pmf(t, m) > 0", {"t": [0.01, 1], "m": [0, 500]}),
        (
            "hazard(t, m) == h(t) * K(m + alpha, mu(t), H(t)) / K(m, mu(t), H(t))",
            {"t": [0.01, 4], "m": [0, 500], "variance": [0.001, 20], "alpha": [-3, 5]},
        ),
    ],
)
def test_rounding_never_refutes(check, statement, where):
    assert check(statement, where).verdict == "holds"


@pytest.mark.parametrize(
    ("statement", "where"),
    [
        ("sqrt(alpha)**2 == alpha", {"alpha": [-1, 1]}),
        ("log(t - 1) <= t", {"t": [0.5, 4]}),
        ("mean_lifetime() == 2 * mean_lifetime()", {"alpha": [2.5, 3]}),
    ],
)
def test_undefined_values_never_pass(check, statement, where):
    result = check(statement, where)
    assert result.verdict == "inconclusive"
    assert "Cannot be decided at" in result.finding


@pytest.mark.parametrize(
    ("kind", "statement", "where"),
    [
        # True, with a gap below the digits that are computed.
        ("gmpp", "rmst(t) < mean_lifetime()", {"t": [900, 1000], "alpha": 0}),
        ("car", "survival(t) < exp(-H(t))", {"t": [0.0001, 2], "alpha": 0.001}),
        # False at one irrational time, where the sides touch.
        ("mpp", "count_pmf(t, 1) < 8/27", {"t": [0.1, 4]}),
    ],
)
def test_sides_too_close_to_tell_apart_decide_nothing(check, examples, kind, statement, where):
    result = check(statement, where, model.load(examples / f"{kind}.toml"))
    assert result.verdict == "inconclusive"
    assert "too close to tell apart. Narrow the ranges, or state it with <=" in result.finding


def test_a_tie_is_shown_without_the_noise_of_its_quadrature(check):
    assert check("survival(t) < 1", {"t": [0, 4]}).finding.endswith("both sides are 1.")


def test_every_range_and_every_value_held_is_stated(check):
    (stated,) = check("H(t) > 0", {"t": 1, "terminal.baseline.rate": [1, 2.0000001]}).statements
    assert "terminal.baseline.rate from 1 to 2.0000001; held at x = 0," in stated.text
    assert "terminal.baseline.shape = 1.2" in stated.text


def test_a_slow_search_shows_its_progress(examples):
    where, told = {"t": 1, "alpha": [1, 2]}, []
    slow = verify.claim("slow", examples / "car.toml", "survival(t) > 1", where)
    verify.run([slow], "quick", progress=lambda *step: told.append(step))
    done = [done for stage, done, _ in told if stage != "claims"]
    assert len(done) > 100
    assert done == sorted(set(done))


def test_every_piece_of_a_baseline_is_searched(check):
    pieces = {"family": "piecewise", "cuts": [1.23, 1.2301], "rates": [1, 0, 1]}
    of = model.load({"kind": "mpp", "recurrent": {"baseline": pieces}})
    assert 1.23 < example(check("intensity(t, m) > 0", BOX, of)).point["t"] <= 1.2301


def test_costs_are_not_simulated_as_counts(check, examples):
    of = model.load(examples / "cost.toml")
    result = check("mean_count_alive(t) == mu(t)", {"t": [0.1, 4], "alpha": 0}, of)
    assert result.verdict == "holds"
    assert "monte-carlo" not in routes(result)


def test_ranges_are_said_to_be_as_above_only_if_they_are(gmpp):
    wheres = [{"t": 1, "alpha": 1}, {"t": 1, "alpha": 2}, {"t": 1}]
    checks = [Statement("H(t) > 0", [gmpp], where) for where in wheres]
    shown = verify.check_claim(verify.Claim("mine", "", checks), "quick").statements
    scopes = [display.text.split("; ")[1] for display in shown]
    assert scopes == ["t = 1, alpha = 1)", "alpha = 2, other ranges as above)", "t = 1)"]


def test_decimals_are_shown_as_decimals(check):
    (stated,) = check("1.0001 * t > t / 3", {"t": 1}).statements
    assert str(stated.formula) == "1.0001*t > t/3"


def test_own_frailty_law(check, gmpp):
    own = gmpp.replace(frailty={"family": "custom", "density": "4*w*exp(-2*w)"}, alpha=1)
    result = check("hazard(t, m) == (1 + m/2) * hazard(t, 0)", BOX, own)
    assert (result.verdict, routes(result)["monte-carlo"]) == ("holds", "holds")


def test_example_file_at_the_standard_level(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = verify.run([examples / "claims.toml"], seed=5)
    assert run.passed
    assert all(routes(claim)["monte-carlo"] == "holds" for claim in run.claims)
    assert run.claims[0].replay.endswith("claims.toml --level standard --seed 5")
    assert (run.faults, run.calibration, list(tmp_path.iterdir())) == ((), (), [])


def table(statement="t > 0", where="{ t = 1 }", more=""):
    lines = ['id = "a"', 'model = "gmpp.toml"', f'statement = "{statement}"', f"where = {where}"]
    return "\n".join(["[[claim]]", *lines, more, ""])


@pytest.fixture
def load(examples, tmp_path):
    shutil.copy(examples / "gmpp.toml", tmp_path)

    def loaded(text):
        (tmp_path / "claims.toml").write_text(text)
        return verify.load_claims(tmp_path / "claims.toml")

    return loaded


def test_dotted_keys_need_no_quotes(load):
    (claim,) = load(table(where="{ t = 1, frailty.variance = [0.1, 2] }"))
    assert claim.stated[0].where["frailty.variance"] == (0.1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no claims"),
        (table().replace("[[claim]]", "[claim]"), "double brackets"),
        (table().replace("claim", "claims"), "unknown key 'claims'"),
        (table() * 2, "two claims have the id 'a'"),
        (table() * 201, "the limit is 200"),
        (table(more="titel = 'x'"), "did you mean 'title'"),
        (table().replace("gmpp", "absent"), "absent.toml"),
        (table("hazzard(t, 0) > 0"), "did you mean 'hazard'"),
        (table("t + 1"), "must compare"),
        (table("t.real.imag() > 0"), "not part of the formula language"),
        (table("9**9**9 > t"), "too large"),
        (table("hazard(t, m) > 0"), "uses m"),
        (table("hazard(t, m - 1) > 0", "{ t = 1, m = [0, 3] }"), "m = -1"),
        (table("+".join(f"H({k})" for k in range(41)) + " > 0"), "limit of 40"),
        (table(where="{ t = [4, 1] }"), "low end comes first"),
        (table(where="{ t = [1, 2, 3] }"), "range"),
        (table(where="{ t = nan }"), "finite"),
        (table(where="{ t = [-1, 1] }"), "where.t = -1"),
        (table(where="{ t = 1, m = 0.5 }"), "whole"),
        (table(where="{ t = 1, alpah = 1 }"), "did you mean 'alpha'"),
        (table(where="{ t = 1, variance = 1, frailty.variance = 2 }"), "twice"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_file_is_refused_with_the_cause(load, text, message):
    with pytest.raises(model.InputError, match=r"claims\.toml") as error:
        load(text)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("baseline", "t"),
    [
        ({"cumulative": "t + (1 - cos(75*t))/75"}, [0.1, 4]),
        ({"cumulative": "t + (1 - cos(75*t))/75"}, 3.02),
        ({"rate": "1 + 50*exp(-((t - 2)/0.005)**2)"}, [0.1, 4]),
    ],
)
def test_a_baseline_too_quick_for_the_grid_refutes_no_true_rate(check, baseline, t):
    of = model.load({"kind": "mpp", "recurrent": {"baseline": {"family": "custom"} | baseline}})
    assert check("intensity(t, m) == dmu(t)", {"t": t, "m": [0, 5]}, of).verdict == "holds"


@pytest.mark.parametrize(
    ("statement", "where", "verdict"),
    [
        ("mean_lifetime() > 1", {"alpha": [2, 3]}, "holds"),
        ("mean_lifetime() > 1e3", {"alpha": [2, 3]}, "refuted"),
        ("hazard(t, m) / m > 0", BOX, "inconclusive"),
    ],
)
def test_an_infinite_side_can_satisfy_an_inequality(check, statement, where, verdict):
    assert check(statement, where).verdict == verdict


def test_a_heavy_tail_refutes_no_true_variance(gmpp):
    heavy = gmpp.replace(alpha=0, frailty={"family": "lognormal", "variance": 200})
    claim = verify.claim(
        "mine", heavy, "count_variance_alive(t) == mu(t) + 200*mu(t)**2", {"t": [0.1, 4]}
    )
    assert verify.check_claim(claim).passed


@pytest.mark.parametrize(
    ("statement", "sides"),
    [
        ("exp(-1000*t) < exp(-2000*t)", "left side is 5.076e-435 and the right 2.577e-869"),
        ("exp(-1000*t) == 0", "left side is 5.076e-435 and the right 0"),
        ("1 + exp(-100*t) <= 1", "left side is 1 + 3.72e-44 and the right 1"),
        ("exp(1000*t) < exp(900*t)", "left side is 1.97e+434 and the right 7.329e+390"),
    ],
)
def test_sides_beyond_doubles_are_shown_as_they_are(check, statement, sides):
    assert sides in check(statement, {"t": 1}).finding


def test_slow_statements_get_a_smaller_search(examples, gmpp):
    def size(of, **where):
        node = theory.parse(of, "hazard(t, m + 1) > hazard(t, m)", relation=True)
        level = affordable(LEVELS["standard"], of, node, spans_of(BOX | where))
        return level.points, level.rounds

    model1 = model.load(examples / "model1.toml")
    assert size(gmpp, alpha=[0, 1]) == size(model1, alpha=1) == (1500, 8)
    assert size(model1, alpha=[0, 1]) == (400, 2)


@pytest.mark.parametrize(
    ("statement", "verdict"),
    [
        ("count_pmf(t, m) <= count_pmf(t, m + 1)", "refuted"),
        ("(1 + count_pmf(t, m)) - 1 == count_pmf(t, m)", "holds"),
        ("log(1 + exp(-m)) >= exp(-m) / 2", "holds"),
    ],
)
def test_tiny_sides_are_judged_by_their_own_size(check, statement, verdict):
    assert check(statement, {"t": 1, "m": [2000, 2001]}).verdict == verdict

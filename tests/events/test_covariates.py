import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix

from recurra import events

rng = np.random.default_rng(1)
FRAME = pd.DataFrame(
    {
        "time": rng.random(40),
        "status": 0,
        "x": rng.random(40),
        "wt.loss": rng.random(40),
        "sex": rng.choice(["Male", "Female"], 40),
        "stage": pd.Categorical(rng.choice(list("ABC"), 40), list("CAB")),
        "dose": rng.integers(1, 4, 40),
        "one": 0.1,
        "site": "here",
        "lab": [np.nan, *rng.random(38), np.nan],
        "arm": ["Drug", "drug", "none", "none"] * 10,
        "typed": [*map(str, range(39)), "4o"],
    }
).assign(twice=lambda frame: 2e6 * frame.x + 1)
TABLE = events.read(FRAME)


@pytest.mark.parametrize(
    "formula",
    [
        "stage + x + sex",
        "x * sex + stage",
        "x:stage",
        "C(dose) + log(x) + I(x**2)",
        "C(sex, contr.treatment('Male')) + scale(x)",
        "bs(x, df=4)",
        "poly(x, 2) + I(dose > 1)",
    ],
)
def test_the_matrix_is_formulaics_without_its_intercept(formula):
    expected = model_matrix(formula, FRAME).drop(columns="Intercept")
    design = events.covariates(TABLE, formula)
    assert design.names == tuple(expected.columns)
    assert not design.per_row
    np.testing.assert_allclose(design.matrix, expected.to_numpy(float))
    np.testing.assert_allclose(design.encode(FRAME.iloc[[3]]), design.matrix[[3]])
    np.testing.assert_allclose(design.encode(FRAME.iloc[5].to_dict()), design.matrix[[5]])


def test_terms_by_name():
    names = ["sex[T.Female]", "x:stage[T.C]", "dose[T.2]", "wt.loss"]
    columns = [FRAME.sex == "Female", FRAME.x * (FRAME.stage == "C"), FRAME.dose == 2]
    expected = np.column_stack([*columns, FRAME["wt.loss"]])
    np.testing.assert_array_equal(events.covariates(TABLE, names).matrix, expected)
    design = events.covariates(TABLE, ["sex[T.Male]", "sqrt(wt.loss)"])
    np.testing.assert_array_equal(design.matrix[:, 1], np.sqrt(FRAME["wt.loss"]))
    assert events.covariates(TABLE, None).matrix.shape == (40, 0)


def test_a_changing_covariate_gives_a_matrix_by_row(read_rows):
    table = read_rows("A,1,0,5,0 / A,2,2,5,1 / B,1,0,7,0", "id,time,status,x,z")
    assert events.covariates(table, "x + z").matrix.tolist() == [[5, 0], [5, 1], [7, 0]]
    assert events.covariates(table, "x").by_row(table).tolist() == [[5], [5], [7]]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("sexx", "did you mean 'sex'"),
        ("log(wt.los)", "did you mean 'wt.loss'"),
        (["sex[T.Femle]"], "did you mean 'Female'"),
        (["sex"], r"name a level, as in sex\[T.Male\]"),
        ("one + x + twice", "one is constant.*\ntwice is collinear with x"),
        ("site", "site is constant"),
        ("lab", "lab is missing for id 1, 40"),
        ("log(dose - 1)", r"log\(dose - 1\) is not finite for id"),
        ("typed", "holds numbers, but also '4o'"),
        ("arm", "both 'Drug' and 'drug'"),
        ("log(x, dose)", "one argument"),
        ("x - 1", "cannot be removed"),
        ("time ~ x", "only the covariates"),
        ("x + ", "cannot be parsed"),
        ("x + strata(sex)", "option"),
        ("open('f')", "unknown function 'open'"),
        ("I(x.__class__)", "no covariate"),
        ("{[y for y in x]}", "not allowed"),
        ("I(x + 9**9**9)", "not allowed"),
        ("poly(x, 1000000)", "degrees up to"),
        ("(x + dose + sex)**10", "too many terms"),
        (7, "text or a list"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(ValueError, match=message):
        events.covariates(TABLE, formula)


def test_new_subjects_are_checked():
    design = events.covariates(TABLE, "x + sex")
    assert design.encode({"x": [1, 2], "sex": "Male"}).tolist() == [[1, 1], [2, 1]]
    with pytest.raises(ValueError, match="needs a value of sex"):
        design.encode({"x": 1})
    with pytest.raises(ValueError, match="no level 'M'"):
        design.encode({"x": 1, "sex": "M"})


def test_dropping_says_who_was_dropped():
    assert events.read(FRAME, drop_missing="x + sex").n_subjects == 40
    table = events.read(FRAME, drop_missing="x + log(lab)")
    assert table.excluded == (("1", "missing lab"), ("40", "missing lab"))
    assert table.ids.tolist() == [str(at) for at in range(2, 40)]
    assert table.equals(events.read(FRAME, drop_missing=True))


def wide_table():
    ranks = np.arange(400)
    columns = {f"v{at}": ranks**0.5 + at for at in range(30)} | {"g": ranks, "h": ranks[::-1]}
    return events.read(pd.DataFrame({"time": ranks + 1, "status": 0} | columns))


def test_a_condition_can_be_a_factor():
    design = events.covariates(wide_table(), "C(g > 99)")
    assert (design.names, design.matrix.sum()) == (("C(g > 99)[T.True]",), 300)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (":".join(["(" + "+".join(f"v{at}" for at in range(30)) + ")"] * 8), "too many terms"),
        ("g ** 9999999999", "up to 10"),
        ("log(1)", "uses no covariate"),
        ("I(g * 1e200)", "beyond 1e150"),
        ("C(g):C(h)", "the limit is 10,000"),
        ("bs(v0, df=50):bs(v1, df=50):bs(v2, df=50)", "the limit is 10,000"),
        ("g / (g %in% (g - g))", "cannot be parsed"),
    ],
    ids=lambda value: value[:20],
)
def test_a_formula_that_would_fill_memory_or_break_the_parser_is_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        events.covariates(wide_table(), formula)

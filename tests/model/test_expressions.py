import pytest
import sympy as sp

from recurra.model import InputError
from recurra.model.expressions import parse, user_formula
from recurra.model.symbols import TIME, compute


def test_decimals_become_exact_fractions():
    assert user_formula("0.1*t + sqrt(4)", TIME, {}) == TIME / 10 + 2


def test_numbers_beyond_64_bits_can_be_computed_with():
    assert compute(user_formula("t*sqrt(3e41)", TIME, {}), {"t": 1}) == pytest.approx(3e41**0.5)


def test_dotted_and_indexed_names_are_single_names():
    assert parse("a.b[0]", {"a.b[0]"}) == "a.b[0]"


def test_parameters_stand_for_their_symbols():
    a = sp.Symbol("recurrent.baseline.parameters.a")
    assert user_formula("a*t", TIME, {"a": a}) == a * TIME


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("open('x')", "unknown function 'open'"),
        ("t.real", "unknown name 't.real'"),
        ("[t]", "not part of the formula language"),
        ("'t'", "not part of the formula language"),
        ("t < 1", "not part of the formula language"),
        ("t^2", r"a\*\*b"),
        ("exp(t, t)", "takes 1 argument"),
        ("t +", "not a formula"),
        ("1/0", "not a real, finite function"),
        ("9**9**9", "too large"),
        ("((9**999)**999)*t", "too large"),
        ("exp(1e12*log(9))", "too large"),
        ("((t + 1)**99 + 1)**99", "nested ones multiply"),
        (f"((t**999 + t)**(({'9' * 200}**-1)**t))**t", "degree above the limit of 100"),
        ("t*sin(exp(exp(99)))", "too large"),
        ("t*exp(999**999)", "too large"),
        ("t*exp(-1e200)", "too large"),
        ("gamma(1e9)", "goes up to"),
        ("-" * 500 + "t", "nested"),
        ("t+" * 2000 + "t", "the limit is 2,000"),
    ],
    ids=lambda value: value[:20],
)
def test_text_outside_the_language_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        user_formula(text, TIME, {})

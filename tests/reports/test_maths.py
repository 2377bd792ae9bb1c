import re

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from sympy.parsing.sympy_parser import parse_expr

from recurra import reports
from recurra.reports.arithmetic import UnknownNodeError
from recurra.reports.document import Document, Math

a, b, k, t = sp.symbols("a b k t")
f = sp.Function("psi")

EXPECTED = [
    (sp.Integral(a + t, (t, 0, sp.oo)), "integral_(0)^(oo) (a + t) dif t"),
    (sp.Integral(a, (a, 0, b), b), "integral integral_(0)^(b) a dif a dif b"),
    (sp.Sum(k, (k, 0, a)) * sp.Sum(k, (k, 1, b)), "(sum_(k = 0)^(a) k) thin sum_(k = 1)^(b) k"),
    (sp.Product(k + 1, (k, 1, a)), "product_(k = 1)^(a) (k + 1)"),
    (sp.Limit(1 / t, t, 0, "-"), "lim_(t -> 0^(-)) frac(1, t)"),
    (f(t).diff(t, 2), "attach(ψ, tr: prime.double) (t)"),
    (f(t).diff(t).subs(t, a + b), "attach(ψ, tr: prime) (a + b)"),
    (sp.Derivative(a * t, t, 2), "frac(partial^(2), partial t^(2)) (a thin t)"),
    (sp.Subs(a * t, t, 0), "[a thin t]_(t = 0)"),
    (
        sp.Piecewise((a, t < 1), (b, True)),
        'cases(display(a) & quad "if" t < 1, display(b) & quad "otherwise")',
    ),
    (sp.Min(a, b) - sp.Max(a, t), r"min (a \, b) -max (a \, t)"),
    (sp.Ne(a, b), "a != b"),
    (
        (a < 1) & ((b <= 1) | (t > 1)),
        'a < 1 quad class("relation", "and") quad (b <= 1 quad class("relation", "or") quad t > 1)',
    ),
    (sp.gamma(a) / sp.factorial(k + 1), "frac(Gamma (a), (k + 1) !)"),
    (sp.binomial(a, k), "binom(a, k)"),
    (sp.besselk(a, sp.sqrt(t)), "K_(a) (sqrt(t))"),
    (sp.erf(t) ** 2, '(op("erf") (t))^(2)'),
    (2 * 3**t, "2 dot 3^(t)"),
    (sp.Float(1.5e-9), "(1.5 times 10^(-9))"),
    (sp.Symbol("frailty.variance"), "θ"),
    (sp.Symbol("recurrent.effects.sex[T.Male]"), r'β_(1 \, "sex[T.Male]")'),
    (sp.Symbol("mu0"), "μ_(0)"),
    (sp.Symbol("theta") + sp.Symbol("frailty.variance"), 'upright("frailty.variance") + θ'),
    (sp.Symbol('"#panic()$\\'), r'upright("\"#panic()$\\")'),
    (sp.Function("exp")(t), 'op("exp") (t)'),
]


@pytest.mark.parametrize(("formula", "source"), EXPECTED)
def test_each_node_has_its_notation(formula, source):
    assert reports.to_typst(formula) == source


def test_typst_accepts_every_notation(typeset):
    pdf = typeset(Document("Formulas", "", [Math(formula) for formula, _ in EXPECTED]))
    assert '"#panic()$\\' in "".join(page.extract_text() for page in pdf.pages)


@pytest.mark.parametrize("formula", [sp.zeta(t), 1 + sp.meijerg([1], [], [], [], t), sp.nan])
def test_an_unknown_node_is_refused(formula):
    with pytest.raises(UnknownNodeError):
        reports.to_typst(formula)


def test_latex_has_the_same_symbols_and_escapes_names():
    formula = sp.Symbol("frailty.variance") * sp.Symbol("terminal.effects.dose_%") + sp.Symbol("a$")
    assert reports.to_latex(formula) == r"\text{a\$} + \theta \beta_{2,\text{dose\_\%}}"


def read_back(source):
    """Arithmetic in Typst as a reader takes it, by the usual rules of precedence."""
    words = {"thin": "*", "dot": "*", "slash": "/", "^": "**", "[": "(", "]": ")", '""': ""}
    source = source.replace('class("binary", slash)', "/")
    source = re.sub("|".join(map(re.escape, words)), lambda found: words[found[0]], source)
    return parse_expr(source, {"frac": lambda x, y: x / y, "display": lambda x: x, "e": sp.E})


def combinations(parts):
    powers = st.sampled_from([-2, -1, sp.S.Half, -sp.S.Half, 3, b, -b / 2, 1 / a - 1])
    several = st.lists(parts, min_size=2, max_size=4)
    return st.one_of(
        st.builds(lambda terms, now: sp.Add(*terms, evaluate=now), several, st.booleans()),
        st.builds(lambda terms, now: sp.Mul(*terms, evaluate=now), several, st.booleans()),
        st.builds(sp.Pow, parts, powers, evaluate=st.just(False)),
        st.builds(sp.exp, st.sampled_from([-a, a / b, -t / 2 + b])),
    )


LEAVES = st.sampled_from([a, b, t, -a, *map(sp.S, [2, -3, -1]), sp.Rational(-2, 7)])


@given(st.recursive(LEAVES, combinations, max_leaves=12), st.booleans())
def test_arithmetic_reads_back_with_its_value(formula, widened):
    if widened:
        wide = sp.Add(*(a**n / n for n in range(1, 18)))
        formula = sp.Mul(formula, wide**-2, t, evaluate=False)
    point = {a: sp.Rational(7, 11), b: sp.Rational(13, 17), t: sp.Rational(29, 19)}
    value = formula.xreplace(point).doit()
    if value.is_finite:
        shown = read_back(reports.to_typst(formula, breakable=True)).subs(point)
        assert complex(shown) == pytest.approx(complex(value), rel=1e-9)

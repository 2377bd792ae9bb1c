"""recurra derive"""

from typing import Annotated

from cyclopts import Parameter

from .options import ModelFile
from .terminal import say


def derive(
    model: ModelFile,
    quantity: Annotated[
        str,
        Parameter(
            help='A formula such as "hazard(t, m)": the hazard of death at time t after m events. '
            "Others are intensity(t, m), survival(t), count_pmf(t, m), mean_count(t) and rmst(t).",
            allow_leading_hyphen=True,
        ),
    ],
    /,
    *,
    symbolic: Annotated[bool, Parameter(help="Keep the parameters as symbols.")] = False,
    latex: Annotated[bool, Parameter(help="Print LaTeX.")] = False,
) -> None:
    """Derive an observable quantity from a model's definition."""
    from .. import reports, theory
    from ..model import load

    formula = theory.derive(load(model), quantity, symbolic=symbolic)
    say(reports.to_latex(formula) if latex else str(formula))

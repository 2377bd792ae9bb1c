import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from recurra import model
from recurra.verify import strategies

FIRST_FOUND = settings(phases=["generate"], max_examples=500)


@settings(max_examples=40)
@given(strategies.models())
def test_models_survive_the_model_file(built):
    assert model.load(built.to_mapping()) == built


@pytest.mark.parametrize("kind", sorted(set(model.Model.choices) - {"competing", "multistate"}))
def test_every_kind_reaches_variance_zero(kind):
    models = strategies.models([kind], ["gamma"], ["piecewise"])
    assert find(models, lambda built: built.frailty.degenerate, settings=FIRST_FOUND).kind == kind


@settings(max_examples=20)
@given(strategies.models(frailty_families=["inverse_gaussian"], baseline_families=["weibull"]))
def test_families_can_be_chosen(built):
    assert built.frailty.family == "inverse_gaussian"
    assert any(name.endswith(".shape") for name in built.parameters)


def test_an_unknown_kind_gets_a_suggestion():
    with pytest.raises(model.InputError, match="did you mean 'gmpp'"):
        find(strategies.models(["gmp"]), bool)


@settings(max_examples=40)
@given(st.data(), st.booleans(), st.booleans())
def test_event_tables_are_valid(data, ties, delayed_entry):
    table = data.draw(strategies.event_tables(ties=ties, delayed_entry=delayed_entry))
    assert (table.stop >= table.start).all() and (table.exit > table.entry).all()
    assert np.array_equal(table.counts + 1, np.diff(table.offsets))
    assert ties or len(set(table.stop)) == table.n_rows

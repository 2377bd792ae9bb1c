from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from recurra import events, model, sim

DESIGNS = {
    "plain": {},
    "covariates named like roles": {
        "covariates": {
            name: {"family": "normal", "mean": 0, "sd": 1}
            for name in ["x", "count", "death", "start"]
        }
    },
    "switch": {
        "covariates": {"x": {"family": "switch", "time": {"family": "exponential", "rate": 1}}}
    },
    "cost": {},
    "cost at visits": {"visits": [1, 2, 3.5]},
    "panel": {"visits": [1, 2, 3.5]},
}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("design", DESIGNS)
def test_simulated_tables_read_back_unchanged(gmpp, tmp_path, design, suffix):
    mapping = gmpp.to_mapping()
    mapping["design"] |= DESIGNS[design]
    if "cost" in design:
        mapping["kind"] = "cost"
        mapping["recurrent"] = {"baseline": mapping["recurrent"]["baseline"], "precision": 2}
    table = sim.simulate(model.load(mapping), n=150, seed=1, jobs=1)
    events.write(table, tmp_path / f"table.{suffix}")
    assert type(table.take([1, 0])) is events.EventTable  # with no latent truth of other subjects
    copy = events.read(tmp_path / f"table.{suffix}")
    for field in fields(events.EventTable):
        ours, theirs = getattr(copy, field.name), getattr(table, field.name)
        if isinstance(theirs, pd.DataFrame):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True, check_column_type=False)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True, err_msg=field.name)

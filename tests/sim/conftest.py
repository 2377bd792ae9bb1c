import numpy as np
import pytest
from scipy import stats

from recurra import model

LIMIT = stats.norm.isf(1e-7 / 2)
"""Each comparison raises a false alarm with chance 1e-7; there are under 1,000 of them."""


@pytest.fixture(scope="session")
def averages():
    """Assert that independent values have this mean."""

    def check(values, expected):
        values = np.asarray(values, dtype=float)
        error = values.std() / np.sqrt(len(values))
        assert abs(values.mean() - expected) <= LIMIT * error, (values.mean(), expected, error)

    return check


@pytest.fixture(scope="session")
def example(examples):
    """An example model, with keys replaced; `table__key` names a key within a table."""

    def build(kind, **changes):
        mapping = model.load(examples / f"{kind}.toml").to_mapping()
        for path, value in changes.items():
            *tables, key = path.split("__")
            (mapping[tables[0]] if tables else mapping)[key] = value
        return model.load(mapping)

    return build

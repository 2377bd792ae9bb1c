import pytest

from recurra import model


@pytest.fixture(scope="session")
def build():
    """A model near the base point: gamma frailty of variance 1/2, mu = t and H = t/2."""

    def build(kind="gmpp", family="gamma", variance=0.5, **tables):
        base = {
            "kind": kind,
            "alpha": 1.0 if kind not in ("mpp", "li", "li-msite", "hs-msite") else None,
            "frailty": {"family": family, "variance": variance},
            "recurrent": {
                "baseline": {"family": "weibull", "rate": 1, "shape": 1},
                "effects": {"x": 0.3},
            },
            "terminal": {"baseline": {"family": "weibull", "rate": 0.5, "shape": 1}},
        }
        return model.load({k: v for k, v in (base | tables).items() if v is not None})

    return build

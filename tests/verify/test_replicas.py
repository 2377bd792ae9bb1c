from dataclasses import replace

import numpy as np
import pytest

from recurra import fit, model, sim, verify
from recurra.verify.replicas import cohorts_of, simulated


@pytest.fixture(scope="module")
def uneven(examples):
    """Clusters of 1 to 3, whose members are not adjacent."""
    table = sim.simulate(examples / "shared.toml", 450)
    return table.take(np.random.default_rng(1).permutation(450)[:330])


def test_replicas_share_a_frailty_exactly_within_the_clusters_of_the_data(uneven):
    best = fit.ml(uneven, "shared", "x")
    cohorts = cohorts_of(best.problem, best.values, uneven.exit)
    assert sorted(np.concatenate([x.subjects for x in cohorts])) == list(range(330))
    for cohort, table in zip(cohorts, simulated(cohorts, 1), strict=True):
        own = uneven.cluster[cohort.subjects]
        assert np.array_equal(own[:, None] == own, table.cluster[:, None] == table.cluster)


def test_a_clustered_fit_has_a_bootstrap_and_a_predictive_check(uneven):
    best = fit.ml(uneven, "shared", "x")
    test = verify.bootstrap_test(best, {"frailty.variance": best.values["frailty.variance"]}, 30)
    assert test.failed == 0
    assert 0.25 < test.statistics.mean() < 3  # chi-square(1), unless the clusters were lost
    assert verify.predictive_check(best, 40).statistics["above"].between(0.02, 0.98).all()


def test_the_bootstrap_serves_where_the_test_of_twins_points_to_it(examples):
    twins = sim.simulate(examples / "correlated.toml", 200)
    best = fit.ml(twins, "correlated", "x")
    with pytest.raises(model.InputError, match="bootstrap_test"):
        best.test({"correlation": 0})
    assert verify.bootstrap_test(best, {"correlation": 0}, 3).failed == 0
    lone = replace(twins, cluster=np.append("alone", twins.cluster[1:]))
    with pytest.raises(model.InputError, match="no partner"):
        verify.bootstrap_test(fit.ml(lone, "correlated", "x"), {"correlation": 0})

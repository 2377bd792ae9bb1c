import json
import math

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from scipy import stats

from recurra import fit, model, reports, sim, theory, verify
from recurra.cli import main
from recurra.verify.study.sample_size import sample_size

Z = stats.norm.isf(1e-6 / 2)
CLINICAL = {"event_rate": 0.6, "mortality": 0.2, "overdispersion": 1.5, "follow_up": 2}


def test_the_heart_failure_drug_looks_beneficial(heart_failure, tmp_path):
    methods = [
        "lwyy",
        "negative-binomial",
        "cox-first-event",
        "ghosh-lin",
        "while-alive",
        "mean-count",
    ]
    study = heart_failure | {"n": 2000, "grid": {}, "methods": methods}
    result = verify.run_study(study, tmp_path, replicates=60).summary().drop_duplicates("method")
    rows = result.set_index("method")
    assert np.exp(rows["limit"][["lwyy", "mean-count"]]).round(3).tolist() == [0.930, 0.866]
    assert rows["truth"]["lwyy"] == 0
    assert (abs(rows["mean"] - rows["limit"]) < stats.t.isf(5e-7, 59) * rows["mean_mcse"]).all()
    assert (abs(np.log(rows["model_se"] / rows["empirical_se"])) < Z / math.sqrt(2 * 59)).all()
    assert rows["ties"]["lwyy"] == "Efron"


def test_theory_shows_a_bias_that_few_replicates_would_miss(heart_failure, tmp_path):
    study = heart_failure | {"n": 100, "methods": ["cox-first-event", "mean-count"]}
    result = verify.run_study(study, tmp_path, replicates=30)
    first_event, mean_count = reports.study_document(result).blocks[2].rows
    assert first_event[1].text == "off target"
    assert "More subjects take it to 0.964." in first_event[2]
    assert "is 0.866 in scenario 3, where event-rate-ratio is 1.000." in mean_count[2]


def test_measures_are_those_of_the_replicates_file(study_file, tmp_path):
    methods = [{"function": "own:normal", "options": {"sd": 2}, "estimand": "alpha"}]
    found = verify.run_study(study_file(methods=methods, replicates=300, n=2), tmp_path / "o")
    (row,), rows = found.performance, pd.read_csv(tmp_path / "o" / "replicates.csv")
    assert [row.bias, row.bias_mcse, row.empirical_se, row.model_se] == pytest.approx(
        [rows.estimate.mean() - 1, rows.estimate.sem(), rows.estimate.std(), 1]
    )
    assert row.empirical_se_mcse == pytest.approx(
        row.empirical_se * math.sqrt((stats.kurtosis(rows.estimate) + 2) / 4 / 300), rel=0.02
    )
    assert row.coverage == (abs(rows.estimate - 1) < stats.norm.isf(0.025)).mean()
    assert row.rejection == (abs(rows.estimate) > stats.norm.isf(0.025)).mean()
    assert row.coverage_mcse == pytest.approx(math.sqrt(row.coverage * (1 - row.coverage) / 300))


def test_a_replicate_is_replayed_from_its_seed(study_file, tmp_path):
    joint = {"method": "joint-ml", "model": "same", "parameters": ["alpha"]}
    bayes = {"method": "joint-bayes", "draws": 400}
    methods = ["lwyy", joint, bayes, "shared-frailty", "ipcw", "andersen-gill", "cox-death"]
    verify.run_study(study_file(methods=methods, n=500, replicates=1), tmp_path / "o")
    rows = pd.read_csv(tmp_path / "o" / "replicates.csv").set_index(["method", "term"])
    made = model.load(tmp_path / "o" / "models" / "scenario-1.toml")
    table = sim.simulate(made, 500, int(rows.seed.iloc[0]))
    expected = {
        ("lwyy", "treatment"): fit.cox(table, "x", outcome="event", robust=True).summary().loc["x"],
        ("andersen-gill", "treatment"): fit.cox(table, "x", outcome="event").summary().loc["x"],
        ("cox-death", "treatment"): fit.cox(table, "x").summary().loc["x"],
        ("ipcw", "treatment"): fit.ipcw_rate(table, "x").summary().loc["x"],
        ("joint-ml", "alpha"): fit.ml(table, made).summary().loc["alpha"],
    }
    for key, numbers in expected.items():
        assert rows.loc[key, numbers.index].tolist() == pytest.approx(numbers.tolist())
    shared = fit.ml(table, "mpp", "x").summary().loc["recurrent.effects.x"]
    assert rows.estimate["shared-frailty", "treatment"] == pytest.approx(shared.estimate, abs=1e-5)
    by_bayes, by_ml = (rows.loc[name, "treatment"] for name in ("joint-bayes", "joint-ml"))
    assert by_bayes.lower < by_ml.estimate < by_bayes.upper


def test_failures_are_counted_and_never_redrawn(study_file, tmp_path):
    methods = [{"function": "own:moody"}, {"function": "own:wordy"}, "lwyy", "negative-binomial"]
    found = verify.run_study(study_file(methods=methods, n=5, replicates=30), tmp_path / "o")
    rows = pd.read_csv(tmp_path / "o" / "replicates.csv")
    made = model.load(tmp_path / "o" / "models" / "scenario-1.toml")
    tables = [sim.simulate(made, 5, seed) for seed in rows.seed.unique().tolist()]
    one_sided = [table.fixed.x[table.counts > 0].nunique() < 2 for table in tables]
    assert 0 < sum(one_sided) < 30
    assert rows.error[rows.method == "negative-binomial"].notna().tolist() == one_sided
    assert rows[rows.method == "lwyy"][one_sided].p_value.isna().all()
    moody, wordy, _, counts = found.performance
    assert (counts.failed, wordy.failed) == (sum(one_sided), 30)
    assert (moody.rejection, moody.power) == (1, pytest.approx(1 - moody.failed / 30))
    assert found.failures[0].reason == "SystemExit: odd <object object>"


def test_the_command_writes_every_file_and_keeps_text_as_text(study_file, tmp_path, capsys):
    methods = [{"method": "lwyy", "name": "=cmd|#emph[x]"}, {"function": "own:wordy"}]
    keys = {"grid": {"n": [50, 400], "clinical": {"rate_ratio": [0.5]}}, "power": 0.8, "n": None}
    path = study_file(methods=methods, model=None, clinical=CLINICAL, replicates=5, **keys)
    out, copy = tmp_path / "new" / "o", tmp_path / "new" / "o" / "copy.json"
    options = ["--replicates", "40", "--jobs", "1", "--json", str(copy)]
    assert main(["study", str(path), "--out", str(out), *options]) == 1  # own:wordy always fails
    assert "own:wordy failed in 80 of 80 replicates" in capsys.readouterr().out
    for name in ("replicates", "summary", "sample-sizes"):
        assert pd.read_csv(out / f"{name}.csv").method[0] == "'=cmd|#emph[x]"
    record = json.loads(copy.read_text())
    assert (record["format"], record["replicates"]) == ("recurra-study", 40)
    assert record["performance"][0]["truth"] == pytest.approx(math.log(0.5))
    text = "".join(page.extract_text() for page in PdfReader(out / "report.pdf").pages)
    assert "=cmd|#emph[x]" in text
    assert "Sample size for 80% power" in text


def test_clinical_terms_describe_the_control_arm(study_file, tmp_path):
    clinical = CLINICAL | {"alpha": 0.7, "dropout": 0.1, "hazard_ratio": 2}
    verify.run_study(study_file(model=None, clinical=clinical, replicates=1), tmp_path / "o")
    made = model.load(tmp_path / "o" / "models" / "scenario-1.toml")
    assert theory.evaluate(made, "survival(1)") == pytest.approx(0.8)
    assert theory.evaluate(made, "mean_count(1) / rmst(1)") == pytest.approx(0.6)
    assert math.exp(-made.design.dropout.rate) == pytest.approx(0.9)


@pytest.mark.parametrize("sizes", [[400], [200, 500, 900]])
def test_the_interval_of_a_sample_size_covers(sizes):
    rng, exact = np.random.default_rng(1), ((stats.norm.ppf([0.975, 0.8])).sum() / 0.12) ** 2
    power = stats.norm.cdf(0.12 * np.sqrt(sizes) - stats.norm.ppf(0.975))
    found = np.array(
        [sample_size(sizes, rng.binomial(1000, power), 1000, 0.8, 0.95)[1:3] for _ in range(25)]
    )
    covered = (found[:, 0] <= exact) & (exact <= found[:, 1])
    assert covered.sum() >= stats.binom.ppf(1e-6, 25, 0.95)
    assert (found[:, 1] < 1.25 * found[:, 0]).all()


def test_no_sample_size_is_invented():
    assert math.isnan(sample_size([100, 400], [52, 47], 1000, 0.8, 0.95)[0])
    assert math.isnan(sample_size([100, 400], [50, 50], 50, 0.8, 0.95)[0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": ["lwy"]}, "did you mean 'lwyy'"),
        ({"methods": ["lwyy", "lwyy"]}, "occurs twice"),
        ({"methods": [{"method": "lwyy", "formula": "x + age"}]}, "age"),
        ({"methods": [{"method": "joint-ml", "parameters": ["alfa"]}]}, "did you mean 'alpha'"),
        ({"methods": [{"function": "own:absent"}]}, "cannot load own:absent"),
        ({"methods": [{"function": "nowhere:f"}]}, "nor installed"),
        ({"methods": [{"function": "own:wordy", "options": {"k": 1}}]}, "cannot be called"),
        ({"methods": ["while-alive"], "tau": 4}, "nobody is followed to tau = 4"),
        ({"estimands": ["mean-count"]}, "did you mean 'mean-count-ratio'"),
        ({"grid": {"alfa": [1]}}, "did you mean 'alpha'"),
        ({"grid": {"frailty.variance": [1, -1]}}, "at frailty.variance = -1"),
        ({"grid": {"alpha": [1, 1.0]}}, "none twice"),
        ({"grid": {"alpha": list(range(1001))}}, "the limit is 1,000"),
        ({"grid": {"n": [10]}}, "n once"),
        ({"treatment": "z"}, "not in the design"),
        ({"clinical": CLINICAL}, "not both"),
        ({"format_version": 2}, "needs a later recurra"),
    ],
)
def test_bad_studies_are_refused_before_any_work(study_file, tmp_path, changes, message):
    with pytest.raises(model.InputError, match=message):
        verify.run_study(study_file(**changes), tmp_path / "o")
    assert not (tmp_path / "o").exists()

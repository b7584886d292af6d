"""The scripts that people run and copy."""

import re

import pandas as pd
import pytest

import pymc_forest as pmf
from scripts import simulate_patients, simulate_policies
from scripts.simulate_inbox import reply_probability, simulate
from tests.workflow import ROOT, example, run_python


def test_the_inbox_is_what_its_script_simulates():
    pd.testing.assert_frame_equal(pd.read_csv(ROOT / "data/inbox.csv"), simulate())


def test_the_policies_are_what_their_script_simulates():
    table = pd.read_csv(ROOT / "data/policies.csv")
    pd.testing.assert_frame_equal(table, simulate_policies.simulate())


def test_the_patients_are_what_their_script_simulates():
    table = pd.read_csv(ROOT / "data/patients.csv")
    pd.testing.assert_frame_equal(table, simulate_patients.simulate())


def test_the_inbox_follows_its_stated_truth():
    inbox = pd.read_csv(ROOT / "data/inbox.csv")
    p = reply_probability(inbox)
    groups = [inbox["to_line"], inbox["from_manager"], inbox["body_length"] > 1500]
    sums = (
        pd.DataFrame({"gap": inbox["replied"] - p, "variance": p * (1 - p)}).groupby(groups).sum()
    )
    assert (sums["gap"].abs() < 4 * sums["variance"] ** 0.5).all()


@pytest.mark.slow
def test_the_demo_deserves_no_warning_and_passes_all_its_checks(tmp_path):
    done = run_python(ROOT / "scripts/demo.py", cwd=tmp_path)
    assert not re.search("(Convergence|Data|Sampler)Warning|Pareto", done.stderr)
    assert "passes all" in done.stdout
    base, tree, forest = map(float, re.findall(r"^  the [a-z ]+ ([\d.]+)$", done.stdout, re.M))
    assert base > tree > forest
    page = (tmp_path / "output/report.html").read_text(encoding="utf-8")
    assert "</html>" in page
    verdicts = re.findall(r"The model (passes all|fails)[ \dof]+(prior|posterior) predictive", page)
    assert set(verdicts) == {("passes all", "prior"), ("passes all", "posterior")}


@pytest.mark.slow
def test_fit_tree_tells_the_books_story(tmp_path):
    said = run_python(ROOT / "scripts/fit_tree.py", cwd=tmp_path).stdout
    assert "simulated" in said
    assert said.count("\n== ") == 5
    assert len(list(tmp_path.glob("output/*.png"))) == 3
    inbox = simulate(seed=2)
    found = pmf.load(tmp_path / "output/tree.nc").predict_proba(inbox)[1]
    assert found.corr(pd.Series(reply_probability(inbox))) > 0.9


@pytest.mark.slow
def test_fit_forest_takes_another_table(tmp_path):
    example("penguins")[:100].to_csv(tmp_path / "birds.csv", index=False)
    flags = ["--data", "birds.csv", "--target", "species"]
    said = run_python(ROOT / "scripts/fit_forest.py", *flags, cwd=tmp_path).stdout
    held_out = said.partition("held-out rows")[2].partition("==")[0]
    accuracies = re.findall(r"^\w+ +[\d.]+ +([\d.]+)$", held_out, re.MULTILINE)
    assert len(accuracies) == 4
    assert min(map(float, accuracies)) > 0.7  # the commonest species is under half
    assert isinstance(pmf.load(tmp_path / "output/forest.nc").spec, pmf.ProductForest)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
def test_fit_number_predicts_a_penguins_mass(tmp_path):
    assert "outcome_upper" in run_python(ROOT / "scripts/fit_number.py", cwd=tmp_path).stdout
    scores = pmf.load(tmp_path / "output/number.nc").score()
    assert scores["rmse"] < scores["base_rmse"] / 2


@pytest.mark.slow
def test_fit_counts_is_led_to_the_negative_binomial_and_finds_the_rates(tmp_path):
    said = run_python(ROOT / "scripts/fit_counts.py", cwd=tmp_path).stdout
    poisson, _, dispersed = said.partition("== A negative binomial")
    assert "family='negative_binomial'" in poisson
    assert "passes all" in dispersed
    new = simulate_policies.simulate(seed=2).assign(years=1)
    found = pmf.load(tmp_path / "output/counts.nc").predict(new, draws=200)["mean"]
    assert found.corr(pd.Series(simulate_policies.claim_rate(new))) > 0.85


@pytest.mark.slow
def test_fit_survival_finds_that_surgery_harms_at_first_and_helps_later(tmp_path):
    said = run_python(ROOT / "scripts/fit_survival.py", cwd=tmp_path).stdout
    assert "passes all" in said
    assert re.findall(r"months: ([+-])\S+ \(([+-])\S+ to ([+-])", said) == [("-",) * 3, ("+",) * 3]

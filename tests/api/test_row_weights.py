"""A row of weight 3 is three such rows."""

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.posterior.outcomes import Request, read_labelled
from pymc_forest.posterior.training import prepare, problem_of
from tests.workflow import SPECS, example, quick_fit

pytestmark = pytest.mark.filterwarnings(
    "ignore::pymc_forest.DataWarning", "ignore:Pareto", "ignore::pymc_forest.ConvergenceWarning"
)

INBOX = example("inbox")
# The weights depend on the columns and on the outcome, so ignoring them would show.
COPIES = np.random.default_rng(0).poisson(1 + 4 * (INBOX["body_length"] > 900) + INBOX["replied"])
WEIGHTED, REPEATED = INBOX.assign(copies=COPIES), INBOX.loc[INBOX.index.repeat(COPIES)]


def planned(table, target, spec, **request):
    schema, training = prepare(
        read_labelled(table, Request(target, **request)), spec, pmf.Binarizer()
    )
    return schema.binarizer, spec._plan(problem_of(schema, training))


@pytest.mark.parametrize("spec", [pmf.Forest(), pmf.ProductForest()], ids=repr)
@pytest.mark.parametrize(
    ("target", "family"),
    [("replied", None), ("subject_length", "normal"), ("subject_length", "poisson")],
)
def test_thresholds_and_priors_are_those_of_the_repeated_rows(spec, target, family):
    binarizer, plan = planned(WEIGHTED, target, spec, family=family, row_weights="copies")
    expected_binarizer, expected = planned(REPEATED, target, spec, family=family)
    assert binarizer.conditions == expected_binarizer.conditions
    assert binarizer.conditions != planned(INBOX, target, spec, family=family)[0].conditions
    for name in plan.rules(0):
        np.testing.assert_allclose(getattr(plan, name), getattr(expected, name), err_msg=name)


def test_a_table_of_cells_keeps_its_columns_and_its_classes():
    cells = pd.DataFrame(
        {"store": list("abcdefghijklmnopqrstuvwx"), "y": np.arange(24) % 8 / 2, "n": 50}
    )
    binarizer, plan = planned(cells, "y", pmf.Tree(), row_weights="n")
    assert (len(binarizer.conditions), len(plan.family.classes)) == (24, 8)


@pytest.mark.slow
def test_the_exact_posterior_and_all_that_follows_are_those_of_the_repeated_rows():
    tree = pmf.Tree(max_depth=2)
    exact, expected = (
        pmf.exact(WEIGHTED, "replied", tree, row_weights="copies"),
        pmf.exact(REPEATED, "replied", tree),
    )
    assert exact.log_evidence == pytest.approx(expected.log_evidence, abs=1e-7)
    np.testing.assert_allclose(exact.predict_proba(INBOX), expected.predict_proba(INBOX), atol=1e-8)
    fit, repeated = (
        posterior.sample(200, chains=1, random_seed=0) for posterior in (exact, expected)
    )
    assert fit.top_trees(1)[0].rules() == repeated.top_trees(1)[0].rules()
    for part in ("elpd", "se", "p"):
        assert getattr(fit.loo(), part) == pytest.approx(getattr(repeated.loo(), part))
    pd.testing.assert_series_equal(fit.score(), repeated.score())
    pd.testing.assert_series_equal(fit.score(WEIGHTED), repeated.score(REPEATED))
    pd.testing.assert_frame_equal(fit.check().statistics, repeated.check().statistics)
    pd.testing.assert_frame_equal(fit.importance(), repeated.importance())
    pd.testing.assert_frame_equal(fit.sensitivity(), repeated.sensitivity())
    stump = pmf.Tree(max_depth=1)
    others = (
        pmf.exact(WEIGHTED, "replied", stump, row_weights="copies"),
        pmf.exact(REPEATED, "replied", stump),
    )
    ranked = (
        pmf.compare(
            {"deep": deep, "stump": other.sample(200, chains=1, random_seed=0)}
        ).select_dtypes("number")
        for deep, other in zip((fit, repeated), others, strict=True)
    )
    pd.testing.assert_frame_equal(*ranked, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("model", SPECS)
def test_a_million_customers_in_four_rows_give_their_rates(model):
    cells = pd.DataFrame(
        {"offer": [0, 0, 1, 1], "bought": [0, 1, 0, 1], "n": [450e3, 50e3, 350e3, 150e3]}
    )
    fit = quick_fit(cells, "bought", SPECS[model], row_weights="n", tune=500, draws=200)
    found = fit.predict({"offer": [0, 1]})
    np.testing.assert_allclose(found["probability"], [0.9, 0.7], atol=0.003)
    # A bagged tree has 80% of the rows, and the bags differ.
    widths = np.array([0.0014, 0.0021]) * (np.sqrt(1 / 0.8 + 0.25) if model == "bagged" else 1)
    np.testing.assert_allclose(found["upper"] - found["lower"], widths, rtol=0.35)


def test_weights_of_one_change_nothing():
    fit = quick_fit(INBOX.assign(w=1), "replied", row_weights="w")
    pd.testing.assert_frame_equal(fit.predict(INBOX), quick_fit(INBOX, "replied").predict(INBOX))


@pytest.mark.slow
def test_a_checkpoint_of_other_weights_is_refused(tmp_path):
    options = {
        "row_weights": "copies",
        "checkpoint": tmp_path / "run.nc",
        "binarizer": pmf.Binarizer().fit(INBOX.drop(columns="replied")),
    }
    quick_fit(WEIGHTED, "replied", **options)
    with pytest.raises(pmf.InputError, match="another table"):
        quick_fit(WEIGHTED.assign(copies=2 * COPIES), "replied", **options)

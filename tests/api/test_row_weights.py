"""A row with a count of 3 is three such rows, and a relative weight is no count."""

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.posterior.inputs.outcomes import Request, read_labelled
from pymc_forest.posterior.inputs.training import prepare, problem_of
from tests.analysis.given import independent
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
    observed = REPEATED.assign(copies=1)  # or else the copies would be dropped
    expected_binarizer, expected = planned(
        observed, target, spec, family=family, row_weights="copies"
    )
    assert binarizer.conditions == expected_binarizer.conditions
    assert binarizer.conditions != planned(INBOX, target, spec, family=family)[0].conditions
    for name in plan.rules(0):
        np.testing.assert_allclose(getattr(plan, name), getattr(expected, name), err_msg=name)


def test_a_table_of_cells_keeps_its_columns_and_its_classes():
    cells = pd.DataFrame(
        {"store": list("abcdefghijklmnopqrstuvwx"), "y": np.arange(24) % 8 / 2, "n": 50}
    )
    binarizer, plan = planned(cells, "y", pmf.Tree(), row_weights="n", weights_are="counts")
    assert (len(binarizer.conditions), len(plan.family.classes)) == (24, 8)


@pytest.mark.slow
def test_the_exact_posterior_and_all_that_follows_are_those_of_the_repeated_rows():
    tree = pmf.Tree(max_depth=2)
    exact, expected = (
        pmf.exact(WEIGHTED, "replied", tree, row_weights="copies"),
        pmf.exact(REPEATED.assign(copies=1), "replied", tree, row_weights="copies"),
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
        pmf.exact(REPEATED.assign(copies=1), "replied", stump, row_weights="copies"),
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


RNG = np.random.default_rng(1)
SURVEY = pd.DataFrame(
    {"x": RNG.normal(size=200), "g": RNG.choice(list("abc"), 200), "y": RNG.random(200) < 0.4}
).assign(w=RNG.integers(500, 3500, 200))
CELLS = SURVEY.assign(x=SURVEY["x"].round()).groupby(["x", "g", "y"], as_index=False).sum()


def weights_of(table, **request):
    return read_labelled(table, Request("y", row_weights="w", **request)).response.weights


# Most rows are one pattern, and the others fill few of the combinations.
SPARSE = pd.DataFrame(RNG.random((500, 12)) < 0.04).assign(y=RNG.random(500) < 0.1)
SPARSE = SPARSE.rename(columns=str).value_counts().reset_index(name="w")


@pytest.mark.parametrize(
    "table", [CELLS, CELLS[::2], SPARSE, SURVEY.assign(w=SURVEY["w"] % 9 + 1), SURVEY.assign(w=10)]
)
def test_whole_weights_are_counts_in_a_table_of_cells_or_if_small(table):
    np.testing.assert_array_equal(weights_of(table), table["w"])


@pytest.mark.parametrize(
    "table",
    [
        SURVEY,
        SURVEY.drop(columns="x"),
        SURVEY.drop(columns="g"),
        SURVEY.drop(columns="x").assign(y=SURVEY["x"]),
        SURVEY.assign(**{name: RNG.integers(8, size=200) for name in "xpqrs"}),
        SURVEY.assign(w=1e18),
        SURVEY.assign(w=[100] * 10 + [1] * 190),
    ],
)
def test_other_large_whole_weights_are_refused_with_both_choices(table):
    with pytest.raises(pmf.InputError, match=r"weights_are='relative'.*weights_are='counts'"):
        weights_of(table)
    with pytest.raises(pmf.InputError, match="weights_are='relative'"):
        pmf.Regressor().fit(table.drop(columns=["y", "w"]), table["y"] * 1.0, table["w"])


@pytest.mark.parametrize(
    ("unit", "weights_are"), [(1, "relative"), (1e300, "relative"), (1 / 7, None), (1e-300, None)]
)
def test_relative_weights_add_up_to_their_effective_sample_size(unit, weights_are):
    table = SURVEY.assign(w=SURVEY["w"] * unit, y=SURVEY["y"].astype(object).shift(20))
    w = SURVEY["w"].to_numpy(float)[20:]  # of the rows that have a label
    np.testing.assert_allclose(weights_of(table, weights_are=weights_are), w * w.sum() / (w @ w))


def test_declared_counts_are_left_as_they_are_up_to_a_limit():
    np.testing.assert_array_equal(weights_of(SURVEY.assign(w=2.5), weights_are="counts"), 2.5)
    with pytest.raises(pmf.InputError, match="more than 1,000,000,000,000 rows"):
        weights_of(CELLS.assign(w=1e18))
    with pytest.raises(pmf.InputError, match="'counts' or 'relative', not 'survey'"):
        weights_of(SURVEY, weights_are="survey")
    with pytest.raises(pmf.InputError, match="Name their column"):
        pmf.exact(SURVEY, "y", weights_are="counts")


def test_held_out_weights_mean_what_they_did_in_training(tmp_path):
    fit = independent(SURVEY, pmf.Tree(max_depth=1), 30, row_weights="w", weights_are="relative")
    fit.save(tmp_path / "fit.nc")
    loaded, rescaled = pmf.load(tmp_path / "fit.nc"), SURVEY.assign(w=SURVEY["w"] * 1e18)
    pd.testing.assert_frame_equal(loaded.importance(rescaled), fit.importance(SURVEY))
    assert loaded.loo().elpd == fit.loo().elpd


def test_loo_leaves_out_all_of_a_row_whose_weight_is_relative():
    table = pd.DataFrame({"x": [0, 1] * 20, "y": [0, 0, 0, 1] * 10, "w": [1.5] * 39 + [6]})
    model = pmf.Tree(structure=pmf.Split("x", yes=pmf.Leaf(), no=pmf.Leaf()), leaf_prior=1)
    found = independent(table, model, 2000, row_weights="w").loo().elpd_i[-1]
    w = weights_of(table)
    expected = np.log((1 + 9 * w[0]) / (2 + 19 * w[0]))  # the last row's leaf, without that row
    assert found / w[-1] == pytest.approx(expected, abs=0.03)


def test_a_weighted_comparison_cautions_by_the_difference_over_all_copies():
    cells = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "w": [501e4, 499e4, 499e4, 501e4]})
    trees = {"split": pmf.Split("x", yes=pmf.Leaf(0.501), no=pmf.Leaf(0.499))}
    trees["none"] = pmf.Split("x", yes=pmf.Leaf(0.5), no=pmf.Leaf(0.5))
    fits = {
        name: independent(cells, pmf.Tree(structure=tree), 20, row_weights="w")
        for name, tree in trees.items()
    }
    worse = pmf.compare(fits).loc["none"]
    assert (round(worse["elpd_diff"]), worse["diag_diff"]) == (-40, "")


@pytest.mark.parametrize("column", ["y", "days", "w"])
@pytest.mark.parametrize("trained_on_durations", [True, False])
def test_durations_and_numbers_do_not_stand_in_for_each_other(
    column, trained_on_durations, tmp_path
):
    numbers = pd.DataFrame({"x": [0, 1] * 4, "y": range(8), "days": 365, "w": 2})
    durations = numbers.assign(**{column: pd.to_timedelta(numbers[column], unit="s")})
    old, new = (durations, numbers) if trained_on_durations else (numbers, durations)
    options = {"family": "poisson", "exposure": "days", "row_weights": "w"}
    independent(old, pmf.Tree(max_depth=1), 2, **options).save(tmp_path / "fit.nc")
    fit = pmf.load(tmp_path / "fit.nc")
    assert np.isfinite(fit.score(old)).all()
    with pytest.raises(pmf.InputError, match=f"Column '{column}' held .* in training"):
        (fit.predict if column == "days" else fit.score)(new)

"""Costs, a chosen class, and rare events."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import pymc_forest as pmf
from pymc_forest.analysis.scoring.forecasts import forecasts_of
from pymc_forest.analysis.scoring.scores import thresholds
from tests.analysis.given import given_fit, independent, learned_fit, simulated
from tests.workflow import example, fitted, quick_fit


@pytest.mark.parametrize("label", ["Adelie", "Gentoo"])
def test_a_label_gets_the_probability_and_bounds_whichever_class_is_picked(label):
    fit, rows = fitted("product", "penguins"), example("penguins")[:30]
    found, draws = fit.predict(rows, label=label), fit.predict_draws(rows).sel(label=label)
    assert found["class"].equals(fit.predict(rows)["class"])
    np.testing.assert_allclose(found["probability"], draws.mean(("chain", "draw")))
    ends = draws.quantile([0.05, 0.95], ("chain", "draw"))
    np.testing.assert_allclose(found[["lower", "upper"]].T, ends)


@pytest.mark.parametrize(
    ("costs", "expected"),
    [({1: 0.1}, [0, 0, 0]), ({1: 0.5}, [1, 0, 0]), ({1: 8}, [1, 1, 0]), ({0: 1, 1: 10}, [1, 1, 1])],
)
def test_the_class_with_the_least_expected_cost_is_picked(costs, expected):
    rows = simulated(3).assign(a=[1, 1, 0], b=[1, 0, 0])
    found = given_fit().predict(rows, costs=costs)
    assert found["class"].tolist() == expected
    p = np.array([0.9, 0.5, 0.1])
    np.testing.assert_allclose(found["probability"], np.where(expected, p, 1 - p))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": 2}, "2"),
        ({"costs": {"yes please": 3}}, "yes please"),
        ({"costs": {1: -3}}, "cost of missing 1"),
        ({"costs": {1: np.nan}}, "cost of missing 1"),
        ({"costs": {0: 0, 1: 0}}, "Every cost is 0"),
        ({"costs": 20}, r"as in \{1: 20\}"),
    ],
)
def test_bad_requests_say_what_is_wrong(options, message):
    with pytest.raises(pmf.InputError, match=message):
        given_fit().predict(simulated(3), **options)


def test_precision_and_recall_by_threshold_are_scikit_learns():
    fit, rows = learned_fit(), simulated(500, seed=1)
    found = thresholds(fit._record, forecasts_of(fit._record, rows), 1)[::-1]
    precision, recall, cuts = metrics.precision_recall_curve(rows["y"], fit.predict_proba(rows)[1])
    np.testing.assert_allclose(found.index, cuts)
    np.testing.assert_allclose(found[["precision", "recall"]].T, [precision[:-1], recall[:-1]])
    np.testing.assert_allclose(found["lift"], precision[:-1] / rows["y"].mean())


def test_rare_rates_are_told_apart():
    table = pd.DataFrame({"a": np.arange(40_000) < 10_000, "y": 0})
    table.loc[[*range(30), *range(10_000, 10_008)], "y"] = 1
    fit = independent(table, pmf.Tree(max_depth=1, leaf_prior=1), 20)
    picture = " ".join(text.get_text() for text in fit.plot().axes[0].texts)
    for text in str(fit.summary()), fit.top_trees()[0].rules(), picture:
        assert "0.0031" in text
        assert "0.00030" in text


@pytest.mark.slow
@pytest.mark.parametrize(("columns", "classes"), [(70, 2), (3, 12)])
def test_arviz_plots_the_named_variables_of_any_fit(columns, classes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((120, columns)) < 0.5).assign(y=np.arange(120) % classes)
    fit = quick_fit(table, "y")
    assert any(name.startswith("leading_") for name in fit.var_names)
    az.plot_trace(fit.idata, var_names=fit.var_names)
    plt.close("all")

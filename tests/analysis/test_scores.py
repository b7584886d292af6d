import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import pymc_forest as pmf
from pymc_forest.analysis.scoring.scores import worded
from pymc_forest.families.categorical import CategoricalFamily
from pymc_forest.families.response import Response
from tests import oracles
from tests.analysis.given import independent
from tests.workflow import example, fitted, quick_fit


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_agree_with_scikit_learn_even_with_ties(classes):
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.ones(classes), 6)[rng.integers(6, size=200)]
    y = np.array([rng.choice(classes, p=row) for row in p])
    found = CategoricalFamily(tuple(range(classes))).scores(p, Response(y))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, p))
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, p.argmax(axis=1)))
    expected = metrics.roc_auc_score(y, p[:, 1] if classes == 2 else p, multi_class="ovr")
    assert found["auc"] == pytest.approx(expected)
    shown = [1] if classes == 2 else range(classes)
    for name, score in {
        "brier": metrics.brier_score_loss,
        "average_precision": metrics.average_precision_score,
    }.items():
        assert found[name] == pytest.approx(np.mean([score(y == c, p[:, c]) for c in shown]))


def test_a_new_familys_score_needs_no_entry_to_be_worded():
    assert worded({"rmse": 2, "pinball_loss": 1}, 1) == "RMSE 2.0, pinball loss 1.0"


def test_one_class_has_no_auc():
    assert np.isnan(
        CategoricalFamily((0, 1)).scores(np.full((3, 2), 0.5), Response(np.ones(3, int)))["auc"]
    )


def test_out_of_bag_scores_use_only_the_trees_that_never_saw_a_row():
    fit = fitted("bagged")
    record, labels = fit._record, fit._record.training.response.values
    split, leaf = (fit.idata.posterior[f"bagged_{role}"].values for role in ("split", "leaf"))
    split, leaf = split.reshape(-1, *split.shape[2:]), leaf.reshape(-1, *leaf.shape[2:])

    def route(draw, tree, row):
        node = 0
        while node < split.shape[2] and split[draw, tree, node] < len(row):
            node = 2 * node + (1 if row[split[draw, tree, node]] else 2)
        return leaf[draw, tree, node]

    found = {
        at: np.mean([route(d, t, row) for t in trees for d in range(len(split))])
        for at, row in enumerate(record.training.features)
        if len(trees := np.flatnonzero(~record.plan.in_bag[:, at]))
    }
    p, y, scores = np.array(list(found.values())), labels[list(found)], fit.out_of_bag()
    assert 0 < scores.left_out == len(labels) - len(found)
    assert scores.log_loss == pytest.approx(metrics.log_loss(y, p))
    assert scores.accuracy == pytest.approx(np.mean((p > 0.5) == y))


def test_out_of_bag_is_refused_where_no_row_is_out_of_bag():
    with pytest.raises(pmf.InputError, match=r"Use loo\(\)"):
        fitted("tree").out_of_bag()
    fit = quick_fit(example("inbox"), "replied", pmf.BaggedForest(trees=2, row_fraction=1))
    with pytest.raises(pmf.InputError, match="Lower row_fraction"):
        fit.out_of_bag()
    assert "Out of bag" not in str(fit.summary())
    with pytest.warns(pmf.DataWarning, match="Give held-out rows"):
        assert fit.importance()["loss"].notna().all()


@pytest.mark.parametrize(
    ("model", "draws", "cause"),
    [(pmf.BaggedForest(trees=2, row_fraction=1), 30, "every row"), (pmf.Tree(), 12, "25 draws")],
)
def test_whatever_cannot_hide_the_training_rows_says_so(model, draws, cause):
    table = example("inbox")[["to_line", "subject_length"]]
    fit = quick_fit(table, "subject_length", model, family="normal", draws=draws)
    for ask in fit.importance, lambda: fit.plot("residuals"):
        with pytest.warns(pmf.DataWarning, match=f"rows that were fitted.*{cause}"):
            ask()
    with pytest.raises(pmf.InputError, match=cause):
        fit.score()


@pytest.mark.parametrize("weighted", [True, False])
def test_leaving_rows_out_does_not_reverse_the_order_of_rows_that_are_alike(weighted):
    cells = pd.DataFrame({"offer": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [450, 50, 350, 150]})
    rows = cells.loc[cells.index.repeat(cells["n"]), ["offer", "y"]]
    table, options = (cells, {"row_weights": "n"}) if weighted else (rows, {})
    found = independent(table, pmf.Tree(max_depth=1), **options).score()
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(rows["y"], rows["offer"]))
    expected = metrics.average_precision_score(rows["y"], rows["offer"])
    assert found["average_precision"] == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:.*high Pareto k")
@pytest.mark.parametrize("effect", [0, pytest.param(0.15, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_the_auc_of_training_rows_is_on_average_that_of_new_ones(effect):
    def table(rng, rows):
        columns = pd.DataFrame(rng.integers(2, size=(rows, 6)), columns=list("abcdef"))
        return columns.assign(y=rng.random(rows) < 0.3 + effect * (columns["a"] + columns["b"]))

    gaps, rng = [], np.random.default_rng(0)
    for _ in range(30):
        fit = independent(table(rng, 200), pmf.Tree(max_depth=2), 500)
        gaps.append(fit.score()["auc"] - fit.score(table(rng, 3000))["auc"])
    oracles.assert_means(gaps, 0, independent=True)

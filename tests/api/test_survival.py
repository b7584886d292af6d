"""Times to an event, as a user meets them."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pymc_forest as pmf
from pymc_forest.families.times.censoring import LifeTable, brier, concordance
from pymc_forest.posterior.inputs.outcomes import Request, read_labelled
from tests.workflow import SPECS, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
RNG, ROWS = np.random.default_rng(0), 700
COLUMNS = pd.DataFrame({"age": RNG.uniform(40, 80, ROWS), "surgery": RNG.random(ROWS) < 0.5})
ENDS = RNG.uniform(5, 60, ROWS)


def truth(rows):
    """Surgery is dangerous at first and better later, so the curves cross."""
    return stats.weibull_min(np.where(rows["surgery"], 0.7, 2.2), scale=30 * 60 / rows["age"])


def followed(times):
    return COLUMNS.assign(months=np.minimum(times, ENDS), died=times <= ENDS)


TABLE = followed(truth(COLUMNS).rvs(random_state=RNG))
NEW = pd.DataFrame({"age": 60, "surgery": [False, True]})


def fit_of(table, **options):
    return quick_fit(
        table, "months", None, **{"event": "died", "draws": 150, "tune": 150} | options
    )


@cache
def fitted():
    return fit_of(TABLE)


def test_curves_cross_where_the_true_ones_do():
    times = [5, 15, 30, 50]
    curves = fitted().predict_survival(NEW, times, prob=0.999)
    true = truth(NEW).sf(np.array(times)[:, None]).T
    assert ((curves["lower"] < true) & (true < curves["upper"])).all()
    assert np.sign(curves["survival"].diff("row").values[0, [0, -1]]).tolist() == [-1, 1]
    assert fitted().check().passed


def test_a_share_may_never_have_the_event_after_a_hazard_that_rises_and_falls():
    times = np.where(RNG.random(ROWS) < 0.6, np.inf, RNG.lognormal(2, 0.4, ROWS))
    fit = fit_of(followed(times))
    found = fit.predict_exceedance(COLUMNS, [3, 7.4, 20, 55]).mean()
    np.testing.assert_allclose(found, [0.995, 0.8, 0.603, 0.6], atol=3.5 * 0.02)
    with pytest.warns(pmf.DataWarning, match="median is not reached"):
        assert fit.predict(NEW)["beyond_follow_up"].all()


def test_medians_quantiles_curves_and_outcomes_are_of_one_distribution():
    fit = fitted()
    predicted = fit.predict(NEW)
    assert (predicted["lower"] < predicted["median"]).all()
    assert (predicted["median"] < predicted["upper"]).all()
    ends = predicted[["outcome_lower", "median", "outcome_upper"]]
    np.testing.assert_allclose(fit.predict_quantiles(NEW, [0.05, 0.5, 0.95]), ends)
    for row, own in ends.iterrows():
        np.testing.assert_allclose(fit.predict_exceedance(NEW, own).loc[row], [0.95, 0.5, 0.05])
    draws, curve = fit.predict_draws(NEW, time=12), fit.predict_survival(NEW, 12)["survival"][:, 0]
    np.testing.assert_allclose(draws.mean(("chain", "draw")), curve)
    outcomes = fit.predict_outcomes(NEW.loc[[1] * 100], random_seed=0)
    assert (outcomes > 12).mean() == pytest.approx(float(curve[1]), abs=4 * 0.003)


@pytest.mark.parametrize("time", [6, 45])
def test_a_contrast_is_of_survival_at_a_time(time):
    found = fitted().contrast("surgery", False, True, time=time, prob=0.999)
    arms = [truth(COLUMNS.assign(surgery=arm)).sf(time).mean() for arm in (False, True)]
    assert found["lower"] < arms[1] - arms[0] < found["upper"]
    assert found["lower"] * found["upper"] > 0


def test_the_check_fails_where_events_heap_at_one_time():
    times = np.where(RNG.random(ROWS) < 0.4, 12.001, RNG.exponential(40, ROWS))
    checks = fit_of(followed(times)).check()
    assert not checks.statistics.loc[("Kaplan-Meier", "all rows"), "passed"]


@pytest.mark.filterwarnings("ignore:Pareto k")
def test_loo_keeps_a_censored_row_apart_from_an_event_at_the_same_time():
    table = pd.concat([TABLE[:200], TABLE[:1].assign(died=~TABLE["died"][:1])], ignore_index=True)
    fit = fit_of(table, draws=30, tune=30)
    loo = fit.loo().elpd_i
    assert abs(loo[0] - loo[-1]) > 1
    np.testing.assert_array_equal(fit.idata["observed_data"]["y"], table["months"])
    np.testing.assert_array_equal(fit.idata["constant_data"]["y"], table["died"])


def test_a_file_predicts_without_its_rows_and_takes_them_back(tmp_path):
    fitted().save(path := tmp_path / "fit.nc", rows=False)
    pd.testing.assert_frame_equal(pmf.load(path).predict(NEW), fitted().predict(NEW))
    pd.testing.assert_series_equal(pmf.load(path, table=TABLE).score(), fitted().score())
    with pytest.raises(pmf.InputError, match="not the table"):
        pmf.load(path, table=TABLE.assign(died=~TABLE["died"]))


def events_of(status, name="status", **request):
    table = pd.DataFrame({"x": np.arange(20), "t": np.arange(20.0), name: np.resize(status, 20)})
    return (read_labelled(table, Request("t", event=name, **request)).response.values >= 0)[
        :2
    ].tolist()


@pytest.mark.parametrize(
    "status",
    [
        [0, 1],
        [False, True],
        ["no", "Yes"],
        ["alive", "dead"],
        ["Censored", "relapse"],
        ["well", "died"],
    ],
    ids=str,
)
def test_a_plain_status_is_understood(status):
    assert events_of(status) == [False, True]
    assert events_of(status[::-1]) == [True, False]


@pytest.mark.parametrize(
    ("status", "name"),
    [([1, 2], "status"), ([0, 2, 1], "status"), (["A", "B"], "status"), ([1, 0], "censored")],
    ids=str,
)
def test_an_unclear_status_must_be_named(status, name):
    with pytest.raises(pmf.InputError, match=r"unclear which value.*positive="):
        events_of(status, name)
    assert events_of(status, name, positive=status[1]) == [False, True]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"months": TABLE["months"].where(TABLE.index != 3, -1)}, "index 3.*cannot be negative"),
        ({"died": TABLE["died"].where(TABLE.index != 3)}, "index 3.*needs its status"),
        ({"died": 0}, "No row has the event"),
        ({"died": "censored"}, "No row has the event"),
    ],
)
def test_bad_rows_are_named(change, cause):
    with pytest.raises(pmf.InputError, match=cause):
        fit_of(TABLE.assign(**change))


def test_a_single_tree_says_which_model_can():
    with pytest.raises(pmf.InputError, match="Use ProductForest"):
        quick_fit(TABLE, "months", SPECS["tree"], event="died")


def test_whole_years_with_zeros_give_kaplan_and_meiers_curve():
    table = TABLE.assign(months=TABLE["months"] // 10)
    fit = fit_of(table)
    data = stats.CensoredData.right_censored(table["months"], ~table["died"])
    found = fit.predict_exceedance(table, times := [0.5, 1, 2, 3]).mean()
    np.testing.assert_allclose(found, stats.ecdf(data).sf.evaluate(times), atol=2 * 0.02)


def test_yearly_visits_in_days_pass_the_checks_and_have_effects_between_them():
    fit = fit_of(TABLE.assign(months=365 * np.ceil(TABLE["months"] / 12)))
    assert fit._record.family.horizon % 365 == 0
    assert fit.check().passed
    before, at = (fit.contrast("surgery", False, True, time=t)["effect"] for t in (360, 365))
    assert abs(before - at) < 0.03


@pytest.mark.parametrize("events", [[37], [37, 40]], ids=str)
def test_a_few_close_events_give_a_flat_curve_and_no_rows_time(events):
    times = np.r_[events, np.linspace(20, 397, 120).round()]
    table = COLUMNS[: len(times)].assign(months=times, died=np.arange(len(times)) < len(events))
    fit = fit_of(table)
    assert fit.predict_exceedance(NEW, 300)[300].between(0.85, 1).all()
    family = fit._record.family
    assert not {37, 397} & {*family.knots, *family.quartiles, family.follow_up}


def test_a_round_end_of_study_does_not_make_the_events_round():
    times = RNG.exponential(100, ROWS).round(2)
    table = COLUMNS.assign(t=times.clip(max=5), died=times < 5)
    assert read_labelled(table, Request("t", event="died")).family.step == pytest.approx(0.01)


def test_a_second_spelling_of_the_event_is_the_event():
    assert events_of(["Dead", "dead", "alive"]) == [True, True]


def test_durations_go_in_and_come_out():
    days = TABLE["months"].round()
    plain = fit_of(TABLE.assign(months=days), draws=30, tune=30)
    fit = fit_of(TABLE.assign(months=pd.to_timedelta(days, "D")), draws=30, tune=30)
    medians = fit.predict(NEW)["median"] / pd.Timedelta("1D")
    assert ((plain.predict(NEW)["lower"] < medians) & (medians < plain.predict(NEW)["upper"])).all()
    found = fit.predict_exceedance(NEW, [pd.Timedelta("2D"), "48h"])
    assert found.columns.tolist() == [pd.Timedelta("2D")] * 2
    with pytest.raises(pmf.InputError, match="were durations"):
        fit.predict_exceedance(NEW, 2)


def test_the_scores_equal_their_definitions_with_ties_and_weights():
    times, died = RNG.integers(1, 9, 60).astype(float), RNG.random(60) < 0.6
    survival, copies = RNG.random(60).round(1), RNG.integers(1, 4, 60)
    values, weights = np.where(died, times, -times), copies.astype(float)
    t, d, s = (own.repeat(copies) for own in (times, died, survival))
    known = d[:, None] & ((t[:, None] < t) | ((t[:, None] == t) & ~d))
    agree = (s[:, None] < s) + 0.5 * (s[:, None] == s)
    assert concordance(survival, values, weights) == pytest.approx(agree[known].mean())
    alive = stats.ecdf(stats.CensoredData.right_censored(t, ~d)).sf.evaluate
    np.testing.assert_allclose(LifeTable.of(values, weights).survival(times), alive(times))
    followed = stats.ecdf(stats.CensoredData.right_censored(t - 0.1 * d, d)).sf.evaluate
    lives, dies = (t > 4) | ((t == 4) & ~d), (t <= 4) & d
    losses = lives * (1 - s) ** 2 / followed(3.5) + dies * s**2 / followed(t - 0.5)
    assert brier(survival[:, None], np.array([4.0]), values, weights) == pytest.approx(
        losses.mean()
    )


@pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")
@pytest.mark.slow
def test_the_report_and_every_picture_are_made_or_say_why_not(tmp_path):
    fit = fitted()
    fit.report(path := tmp_path / "report.html")
    assert "Kaplan-Meier" in (page := path.read_text())
    assert "P(months &gt; " in page
    assert len(fit.plot("survival", rows=NEW).axes[0].lines) == 2
    with pytest.raises(pmf.InputError, match="kaplan_meier"):
        fit.plot("residuals")

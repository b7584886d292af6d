"""What is read from the outcomes alone: classes or a number, the rounding, and wild values."""

import numpy as np
import pandas as pd
import pytest

from pymc_forest.choosing.outliers import look_like_mistakes, wild_rows
from pymc_forest.choosing.support import limits_of, rounding_of, support_of
from pymc_forest.families.response import Response
from pymc_forest.features.parsing import Column
from pymc_forest.features.targets.meaning import meaning_of_target

RNG = np.random.default_rng(0)
AGES, NO_FEATURES = RNG.normal(60, 8, 500), np.zeros((500, 1), bool)


def table_of(rows, first=0):
    return np.repeat(first + np.arange(len(rows)), rows)


@pytest.mark.parametrize(
    ("values", "meaning"),
    [
        (RNG.poisson(1.5, 800), "number"),
        (RNG.poisson(20, 3000), "number"),
        (RNG.negative_binomial(1, 0.4, 500), "number"),
        (RNG.poisson(6, 900) * (RNG.random(900) < 0.5), "number"),
        (RNG.integers(18, 80, 2000), "number"),
        (table_of([900, 80, 9, 2]), "ambiguous"),
        (table_of([300, 340, 150, 120, 50, 20, 6], 1), "ambiguous"),
        (RNG.choice(np.arange(12) * 10 + 100, 600), "ambiguous"),
        (table_of([900, 90, 10]), "classes"),
        (table_of([30, 80, 200, 150, 40], 1), "classes"),
        (RNG.choice([200, 301, 404, 500], 300), "classes"),
        (RNG.integers(10, size=900), "classes, probably"),
        (RNG.integers(1, 27, size=2000), "classes, probably"),
        (table_of([2100, 2800, 360, 30, 100, 170, 200], 1), "classes, probably"),
        (table_of([10, 53, 681, 638, 199, 18], 3), "classes, probably"),
        (pd.Categorical(RNG.poisson(1.5, 800)), "classes"),
    ],
)
def test_counts_are_numbers_and_codes_are_classes(values, meaning):
    assert meaning_of_target(Column(pd.Series(values))) == meaning


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (AGES, 0),
        (AGES.round(1), 0.1),
        (np.r_[AGES.round(), 61.37], 1),
        ((AGES * 1000).round(-3), 1000),
        ((AGES / 4).round() * 2.54, 2.54),
        (AGES * (AGES > 75), 0),
        (AGES.round(2) * 1e-30, 1e-32),
    ],
)
def test_the_rounding_is_found(values, step):
    assert rounding_of(values) == pytest.approx(step, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("values", "first", "limits"),
    [
        (AGES - 60, "normal", None),
        (AGES / 100, "normal", (0, 1)),
        ((AGES * 1.5).clip(0, 100), "normal", (0, 100)),
        (AGES * (AGES > 60), "hurdle_gamma", (0, np.inf)),
        ((AGES * 50 * (AGES > 70)).round(), "hurdle_gamma", (0, np.inf)),
        ((AGES / 20).round(), "poisson", (0, np.inf)),
    ],
)
def test_the_outcomes_say_what_they_can_be(values, first, limits):
    assert (support_of(values).families[0], limits_of(Response(values))) == (first, limits)


@pytest.mark.parametrize("others", [AGES, AGES - 60, RNG.poisson(2, 500), np.exp(AGES / 8 - 5)])
@pytest.mark.parametrize("codes", [[99999], [-99999], [99999] * 30, [99999, -88888]])
def test_a_code_among_tame_values_is_wild(others, codes):
    values = np.r_[codes, others[len(codes) :]]
    wild = wild_rows(NO_FEATURES, Response(values))
    assert np.flatnonzero(wild).tolist() == list(range(len(codes)))
    assert look_like_mistakes(values[wild])


def test_real_heavy_tails_are_hardly_ever_wild():
    rng = np.random.default_rng(1)
    tails = [rng.pareto(1, (300, 500)), rng.lognormal(0, 2.5, (300, 500))]
    tails += [rng.standard_cauchy((300, 500)), tails[1] * (rng.random((300, 500)) < 0.1)]
    assert sum(wild_rows(NO_FEATURES, Response(own)).any() for own in np.vstack(tails)) <= 4


def test_far_values_that_a_column_or_an_exposure_explains_are_not_wild():
    far, noise = np.arange(500) < 4, np.random.default_rng(2).random((500, 40)) < 0.5
    values = np.where(far, 99999, AGES)
    assert wild_rows(noise, Response(values)).sum() == 4
    assert not wild_rows(np.column_stack([noise, far]), Response(values)).any()
    assert not wild_rows(noise, Response(values, None, np.where(far, 2000.0, 1))).any()

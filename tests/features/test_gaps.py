import json

import numpy as np
import pandas as pd
import pytest

from pymc_forest.errors import InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Condition, Features
from pymc_forest.features.stored import binarizer_from_dict, binarizer_to_dict
from pymc_forest.features.thresholds.refining import movable_columns, with_gaps

pytestmark = pytest.mark.filterwarnings("error::pymc_forest.DataWarning")


def names(column, **options):
    return list(Binarizer(**options).fit({"x": column}).features.names)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([0.0, 0.5, 0.7], ["x > 0.2", "x > 0.6"]),
        (np.float32([0.7, 0.8]).astype(float), ["x > 0.75"]),
        ([-1.5, 2.5], ["x > 0"]),
        ([17, 18, 30], ["x ≥ 18", "x ≥ 20"]),
        ([-2, -1, 0], ["x ≥ -1", "x ≥ 0"]),
        ([0.7, 0.1 * 7, 0.9], ["x > 0.8"]),
        ([0.7, float(np.float32(0.7)), 0.9], ["x > 0.8"]),
        ([0, 1.1 + 2.2 - 3.3, 0.2], ["x > 0.1"]),
        ([1e-20, 3e-20, 0.2], ["x > 2e-20", "x > 0.1"]),
        ([10**15, 10**15 + 1], ["x ≥ 1000000000000001"]),
        ([1.7e9, 1.7e9 + 0.002], ["x > 1700000000.001"]),
        (["2024-02-28", "2024-02-29", "2024-03-02"], ["x ≥ 2024-02-29", "x ≥ 2024-03-01"]),
        (["2024-01-01 09:00", "2024-01-01 10:00"], ["x ≥ 2024-01-01T09:30:00"]),
        (["2024-01-01 09:00:00.1", "2024-01-01 09:00:00.3"], ["x > 2024-01-01T09:00:00.200000"]),
    ],
)
def test_a_threshold_is_a_round_value_between_different_values(column, expected):
    assert names(column) == expected


def test_a_column_that_varies_only_by_rounding_is_constant():
    with pytest.raises(InputError, match="constant"):
        names([3.3, 1.1 + 2.2])


@pytest.mark.parametrize("options", [{}, {"max_thresholds": 200}, {"buckets": {"x": 5}}])
@pytest.mark.parametrize("step", [0.1, 0.003, 12_345.6, 1_000_001])
def test_no_training_row_crosses_a_threshold_through_float32(step, options):
    x = np.random.default_rng(0).integers(-50, 150, 3000) * step
    if "buckets" in options:
        x = x + 0.25
    binarizer = Binarizer(**options).fit({"x": x})
    expected = binarizer.transform({"x": x})
    for moved in (x.astype("float32").astype(float), x * (1 + 1e-7), x * (1 - 1e-7)):
        assert np.array_equal(binarizer.transform({"x": moved}), expected)


def test_whole_numbers_are_worded_by_the_least_that_passes():
    binarizer = Binarizer(max_thresholds=2).fit({"age": np.arange(20, 80).repeat(3)})
    assert binarizer.features.names == ("age ≥ 40", "age ≥ 60")
    assert binarizer.negations == ("age < 40", "age < 60")
    assert [(v.label, v.low, v.high) for v in binarizer.levels("age")] == [
        ("< 40", 20, 40),
        ("[40, 60)", 40, 60),
        ("≥ 60", 60, 79),
    ]
    assert binarizer.transform({"age": [59, 60]})[:, 1].tolist() == [False, True]
    assert binarizer.index(Condition("age", "above", 59)) == 1
    with pytest.raises(InputError, match="No feature asks"):
        binarizer.index(Condition("age", "above", 60))


def test_a_date_threshold_means_what_it_says_at_any_hour():
    binarizer = Binarizer().fit({"x": ["2024-05-06", "2024-05-07"]})
    found = binarizer.transform({"x": ["2024-05-06 23:59:59", "2024-05-07"]})
    assert found.ravel().tolist() == [False, True]


def test_a_required_threshold_takes_the_place_of_the_learned_one():
    binarizer = Binarizer().fit({"x": [1, 2, 3]}, required=[Condition("x", "above", 2)])
    assert binarizer.features.names == ("x ≥ 2", "x > 2")
    assert [level.label for level in binarizer.levels("x")] == ["< 2", "[2, 2]", "> 2"]


TABLE = {
    "n": [5, 1, None, 2, 9, 4, 3],
    "own": [1, 2, 3, 4, 5, 6, 7],
    "word": list("abababa"),
    "size": pd.Categorical(list("SLMSLMS"), list("SML"), ordered=True),
}


def fitted(**options):
    return Binarizer(cuts={"own": [3]}).fit(TABLE, default_thresholds=1, **options)


def test_only_thresholds_that_were_just_chosen_freely_may_move():
    columns = movable_columns(fitted(), TABLE)
    n = columns["n"]
    assert list(columns) == ["n", "size"]
    assert (n.ranks.tolist(), n.ranks.dtype) == ([4, 0, -1, 1, 5, 3, 2], np.int32)
    assert (n.values, n.cuts.tolist()) == (6, [2])
    assert not movable_columns(fitted().fit(TABLE), TABLE)
    assert not movable_columns(Binarizer(max_thresholds=1).fit(TABLE), TABLE)


def test_moved_thresholds_part_the_ranks_and_divide_their_share():
    moved = with_gaps(fitted(), TABLE, {"n": {4: 3, 0: 1}})
    assert moved.features.names[:3] == ("n ≥ 2", "n ≥ 7", "n is missing")
    assert moved.features.shares[:4] == (0.125, 0.375, 0.5, 1)
    ranks = movable_columns(fitted(), TABLE)["n"].ranks
    assert np.array_equal(moved.transform(TABLE)[:, :2], ranks[:, None] > [0, 4])
    saved = json.dumps(binarizer_to_dict(moved))
    assert binarizer_from_dict(json.loads(saved)).features == moved.features
    grown = moved.fit(TABLE, required=[Condition("n", "above", 3)])
    assert grown.features.shares[:4] == pytest.approx([3 / 32, 1 / 4, 9 / 32, 3 / 8])


@pytest.mark.parametrize("masses", [{0: 1}, {0: 1, 4: 1}])
def test_a_required_threshold_never_moves(masses):
    moved = with_gaps(fitted(required=[Condition("n", "above", 8)]), TABLE, {"n": masses})
    assert moved.features.names[:3] == ("n ≥ 2", "n > 8", "n is missing")


def test_shares_are_equal_unless_given_and_sum_to_one():
    assert Features(("a", "b", "c"), ("x", "x", "y")).shares == (0.5, 0.5, 1)
    with pytest.raises(InputError, match="sum to 1"):
        Features(("a", "b"), ("x", "x"), (0.5, 0.25))

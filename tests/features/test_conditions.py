import datetime
import json
import subprocess
import sys

import numpy as np
import pytest

from pymc_forest.errors import InputError
from pymc_forest.features.conditions import Condition, Features


@pytest.mark.parametrize(
    ("kind", "value", "name", "negation"),
    [
        ("yes", None, "x", "not x"),
        ("missing", None, "x is missing", "x is not missing"),
        ("above", 35.0, "x > 35", "x ≤ 35"),
        ("above", np.float32(0.1), "x > 0.1", "x ≤ 0.1"),
        ("above", datetime.datetime(2024, 3, 1), "x > 2024-03-01", "x ≤ 2024-03-01"),
        ("between", (np.int64(18), 35), "18 < x ≤ 35", "not 18 < x ≤ 35"),
        ("between", (None, 18), "x ≤ 18", "x > 18"),
        ("between", (65, None), "x > 65", "x ≤ 65"),
        ("equals", np.str_("boss"), "x = boss", "x ≠ boss"),
        ("equals", ["b", "a"], "x in (a, b)", "x not in (a, b)"),
        ("equals", list("abcdef"), "x in (a, b, c and 3 more)", "x not in (a, b, c and 3 more)"),
    ],
)
def test_a_condition_reads_well_and_survives_json(kind, value, name, negation):
    condition = Condition("x", kind, value)
    assert (condition.name, condition.negation) == (name, negation)
    assert {Condition.from_dict(json.loads(json.dumps(condition.to_dict())))} == {condition}


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("below", 1),
        ("yes", 1),
        ("above", None),
        ("above", float("nan")),
        ("above", float("inf")),
        ("between", 3),
        ("between", (None, None)),
        ("equals", ()),
        ("equals", {"a": 1}),
    ],
)
def test_a_meaningless_condition_is_refused_by_column(kind, value):
    with pytest.raises(InputError, match="'age'"):
        Condition("age", kind, value)


def test_features_need_unique_names():
    with pytest.raises(InputError, match="own name"):
        Features(("a", "a"), ("a", "b"))


def test_conditions_load_without_pandas():
    code = "import sys, pymc_forest.features.conditions; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

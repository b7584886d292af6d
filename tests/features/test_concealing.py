"""A concealed encoding gives the same features, and quotes no row."""

import json

import numpy as np
import pandas as pd
import pytest

from pymc_forest import Binarizer
from pymc_forest.features.concealing import concealed, revealed
from pymc_forest.features.parsing import Table
from pymc_forest.features.stored import binarizer_from_dict, binarizer_to_dict

pytestmark = pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")

RNG = np.random.default_rng(0)
COMMON = ["clerk", "driver"] * 40
SECONDS = RNG.integers(0, 10**8, 99)
# A column's training values, those that must not be found, and more values to encode.
COLUMNS = {
    "one rare level": ([*COMMON, "Sole Director"], ["Sole"], ["sole  director", "other"]),
    "the rarer of two": (["clerk"] * 80 + ["director"], ["director"], ["DIRECTOR", "other"]),
    "pooled levels": ([*COMMON, "nurse", "judge", "none"], ["nurse", "judge"], ["Judge", "None"]),
    "twins": ([*COMMON, "Clerk", "nurse", "Nurse"], ["Clerk", "urse"], ["CLERK", "NURSE"]),
    "padded codes": (["001", "002"] * 40 + ["0731"], ["0731"], [731, "731.0", "unknown", 3]),
    "many levels": ([f"town{n:03}" for n in range(70)] * 4, ["town0"], ["TOWN007", "other"]),
    "numbers": (np.r_[RNG.normal(5e4, 3e3, 98), 987_654.321], None, [0, 1e9]),
    "whole numbers": (RNG.integers(10**8, 10**9, 99), None, [0]),
    "long numbers": (RNG.integers(2**60, 2**62, 99), None, [0]),
    "one number": ([1234.56, np.nan] * 9, ["1234"], [0]),
    "dates": (pd.to_datetime(SECONDS, unit="s").astype(str), None, ["2030-01-01 00:00:00"]),
    "times": (pd.to_datetime(SECONDS[:20], unit="s").strftime("%H:%M:%S"), None, ["23:59:59"]),
}


@pytest.mark.parametrize(("values", "secrets", "others"), COLUMNS.values(), ids=COLUMNS)
def test_the_features_stay_and_the_values_go(values, secrets, others):
    table = pd.DataFrame({"x": values})
    whole = Binarizer().fit(table)
    hidden = concealed(whole, whole.transform(table), np.ones(len(table)))
    text = json.dumps(binarizer_to_dict(hidden))
    handed = binarizer_from_dict(json.loads(text))
    secrets = secrets or [str(value).replace(" ", "T") for value in values]
    assert any(secret in json.dumps(binarizer_to_dict(whole)) for secret in secrets)
    assert [secret for secret in secrets if secret in text] == []
    new = pd.DataFrame({"x": pd.Series([*values, *others, None], dtype=object)})
    np.testing.assert_array_equal(handed.transform(new), whole.transform(new))
    assert "<rare" not in " ".join(handed.features.names)
    back = revealed(handed, Table(table))
    assert back.features.names == whole.features.names
    assert back._encoding("x").span == whole._encoding("x").span


def test_a_pooled_level_leaves_nothing_to_test_a_guess_against():
    found = []
    for rare in (["judge", "nurse"], ["miner", "pilot"]):
        table = pd.DataFrame({"x": COMMON + rare})
        whole = Binarizer().fit(table)
        found.append(concealed(whole, whole.transform(table), np.ones(len(table))))
    assert found[0] == found[1]

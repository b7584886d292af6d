"""Copied rows are dropped, and rows that repeat by chance are not. All tables are simulated."""

import warnings

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.posterior.inputs.copies import without_copies
from pymc_forest.posterior.inputs.outcomes import Request, read_labelled
from tests.analysis.given import independent

RNG = np.random.default_rng(0)
MEASURED = pd.DataFrame({"a": RNG.random(100), "g": RNG.choice(list("pqr"), 100)})
MEASURED["y"] = RNG.normal(5 * MEASURED["a"])
LABELLED = MEASURED.assign(y=MEASURED["y"] > 4)
BITS = pd.DataFrame(RNG.random((1000, 6)) < 0.5).add_prefix("b")
ANSWERS = pd.DataFrame(RNG.integers(5, size=(100, 14))).add_prefix("q").assign(y=LABELLED["y"])
STORES = pd.DataFrame(RNG.random((50, 4))).add_prefix("s").iloc[np.arange(1000) % 50]
PARTY = RNG.random(1000) < 0.5
IDLE = pd.DataFrame({"a": [0.0] * 60, "g": "p", "y": 0.0})


def rows_kept(table, **request):
    labelled = read_labelled(table, Request("y", **request))
    return len(without_copies(labelled, pmf.Binarizer()).response)


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        (pd.concat([MEASURED] * 3), 100),
        (pd.concat([MEASURED, MEASURED[:20]]), 100),
        (pd.concat([MEASURED] * 2).assign(id=range(200)), 100),
        (pd.concat([MEASURED[["g", "y"]]] * 2), 100),
        (pd.concat([LABELLED, *[LABELLED[LABELLED["y"]]] * 5]), 100),
        (pd.concat([ANSWERS] * 2), 100),
        (pd.concat([MEASURED, IDLE] * 2), 160),
    ],
    ids=["thrice", "some", "numbered", "coarse", "oversampled", "many answers", "idle accounts"],
)
def test_copies_are_dropped(table, rows):
    with pytest.warns(pmf.DataWarning, match=f"Dropped {len(table) - rows} of {len(table)} rows"):
        assert rows_kept(table) == rows


@pytest.mark.parametrize(
    "table",
    [
        BITS.assign(y=RNG.random(1000) < 0.3),
        BITS.assign(y=BITS.sum(axis=1) % 2),
        BITS.assign(y=BITS @ RNG.random(6)),
        BITS.assign(y=RNG.normal(size=1000).round(2)),
        pd.DataFrame((RNG.random((1000, 16)) < 0.1) ^ PARTY[:, None]).assign(y=PARTY),
        pd.DataFrame({"age": RNG.integers(18, 80, 1000)}).assign(y=lambda t: t["age"] > 50),
        STORES.assign(y=RNG.random(1000) < 0.3),
        STORES.assign(y=np.arange(1000) < 2),
        pd.concat([MEASURED, IDLE]),
    ],
    ids=["bits", "parity", "prices", "rounded", "votes", "ages", "stores", "rare", "idle accounts"],
)
def test_rows_that_chance_can_repeat_are_left_alone(table):
    with warnings.catch_warnings(action="error"):
        assert rows_kept(table) == len(table)


def test_rows_with_weights_are_taken_as_given():
    assert rows_kept(pd.concat([MEASURED] * 3).assign(w=1), row_weights="w") == 300


def test_a_fit_of_copies_is_that_of_the_rows_and_takes_its_table_back(tmp_path):
    table, model = MEASURED.assign(id=range(100)), pmf.Tree(max_depth=1)
    with pytest.warns(pmf.DataWarning, match="Dropped"):
        once, thrice = (independent(pd.concat([table] * n), model, 30) for n in (1, 3))
    thrice.save(tmp_path / "fit.nc", rows=False)
    loaded = pmf.load(tmp_path / "fit.nc", table=pd.concat([table] * 3))
    pd.testing.assert_frame_equal(loaded.predict(table), once.predict(table))
    assert len(loaded._record.training.response) == 100

"""The arrays of every node in `idata` are made only as far as they are read."""

import numpy as np
import pytest

from pymc_forest.samplers.state import State
from tests.workflow import SPECS, fitted

PARTS = [
    {"chain": 1, "draw": 7},
    {"draw": slice(None, None, -4)},
    {"chain": [1, 0], "draw": [9, 2, 2]},
    {"draw": slice(0, 0)},
]


def test_only_the_draws_that_are_read_are_rebuilt_and_a_whole_array_is_kept(monkeypatch):
    rebuilt, complete = [], State.complete
    fit = fitted("product")
    monkeypatch.setattr(State, "complete", lambda *given: rebuilt.append(complete(*given)))
    leaf = fit.idata.posterior["product_leaf"]
    assert not rebuilt
    leaf.isel(chain=0, draw=slice(3)).to_numpy()
    assert len(rebuilt) == 3
    for _ in range(2):
        fit.idata.posterior["product_leaf"].to_numpy()
    assert len(rebuilt) == 3 + leaf.sizes["chain"] * leaf.sizes["draw"]


@pytest.mark.parametrize("model", SPECS)
def test_a_part_is_that_part_of_the_whole(model):
    paths = [f"posterior/{model}_split", f"posterior/{model}_leaf"]
    for path in paths + ["log_likelihood/y"] * (model != "bagged"):
        whole, lazy = fitted(model, "penguins").idata[path].load(), fitted(model, "penguins").idata
        for part in [*PARTS, {whole.dims[2]: 1}, {"draw": 3, whole.dims[-1]: [2, 0]}]:
            np.testing.assert_allclose(
                lazy[path].isel(part), whole.isel(part), 0, 1e-13, strict=True
            )

"""Survival, ordered classes and monotone columns from a shell."""

import io

import numpy as np
import pandas as pd

import pymc_forest as pmf
from tests.workflow import example

SHORT = "--draws 25 --tune 25 --chains 2 --sweeps 1 --trees 5 --seed 1 --out fit.nc"


def test_survival_is_fitted_predicted_scored_and_contrasted(run, refused):
    table = example("patients").replace({"status": {"alive": 1, "dead": 2}})
    table.to_csv("patients.csv", index=False)
    line = f"fit patients.csv --target months --event status --monotone nodes=-1 {SHORT}"
    assert "--positive" in refused(line)
    assert run(line, "--positive", "2").code == 0
    fit = pmf.load("fit.nc")
    assert fit.spec.monotone == {"nodes": -1}
    _, out, err = run("predict fit.nc patients.csv --exceedance 24 --outcomes 1")
    found = pd.read_csv(io.StringIO(out))
    np.testing.assert_allclose(found["p_above_24"], fit.predict_exceedance(table, 24)[24], 1e-4)
    assert f"concordance {fit.score(table)['concordance']:.4f}" in err
    assert "P(months > 12)" in run("contrast fit.nc treatment drugs surgery --time 12").out
    assert "beyond follow-up" in refused("predict fit.nc patients.csv --total")


def test_the_order_of_classes_is_named(run):
    table = example("inbox")
    table["size"] = np.array(["short", "middling", "long"])[
        np.digitize(table.pop("body_length"), [300, 900])
    ]
    table.to_csv("sizes.csv", index=False)
    assert run(f"fit sizes.csv --target size --order short,middling,long {SHORT}").code == 0
    out = run("predict fit.nc sizes.csv --at-least --exceedance middling --reasons 1").out
    found = pd.read_csv(io.StringIO(out))
    assert list(found.columns[:3]) == ["p_short", "p_middling", "p_long"]
    np.testing.assert_allclose(found["p_at_least_middling"], 1 - found["p_short"], atol=1e-5)
    np.testing.assert_allclose(found["p_above_middling"], found["p_long"], atol=1e-5)

"""A file that is handed on holds no rows, and a fit can be given them back."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_forest as pmf
from pymc_forest.posterior.saving import storage
from tests.analysis.given import independent
from tests.workflow import SPECS, assert_same_draws, example, fitted, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")

ROWS, RNG = 211, np.random.default_rng(0)
PLANTED = pd.DataFrame(
    {
        "savings": RNG.normal(5e4, 1e4, ROWS),
        "turnover": RNG.integers(10**8, 10**9, ROWS),
        "born": pd.to_datetime(RNG.integers(0, 10**9, ROWS), unit="s"),
        "role": ["sole director"] + ["clerk", "driver"] * 105,
        "town": ["Tinyham", "Smallby", "Wee End"] + ["London"] * 104 + ["Leeds"] * 104,
        "street": [f"street{n % 70}x" for n in range(ROWS)],
        "w": RNG.uniform(1, 2, ROWS),
        "y": np.r_[987_654.321, RNG.normal(4e4, 3e3, ROWS - 1)],
    }
)
RARE = ["sole director", "Tinyham", "Smallby", "Wee End", *PLANTED["street"][:70]]


def traces(path):
    """List what a file has of the planted rows, in its bytes or in its arrays once unpacked."""
    arrays = {}
    with h5py.File(path) as file:
        file.visititems(
            lambda name, item: arrays.update({name: item[()]} if hasattr(item, "dtype") else {})
        )
    unpacked = (b"".join(a.ravel()) if a.dtype == object else a.tobytes() for a in arrays.values())
    content = b"".join([path.read_bytes(), *unpacked])
    numbers = PLANTED[["savings", "turnover", "w", "y"]].to_numpy(float).ravel()
    texts = [*RARE, *(repr(x)[:9] for x in numbers.tolist())]
    texts += [moment.isoformat() for moment in PLANTED["born"]]
    found = [text for text in texts if text.encode() in content]
    found += [number for number in numbers if number.tobytes() in content]
    return found + [name for name, values in arrays.items() if ROWS in values.shape]


@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
@pytest.mark.parametrize(
    "model", ["tree", "bagged", pytest.param("product", marks=pytest.mark.slow)]
)
def test_a_saved_fit_and_a_checkpoint_hold_nothing_that_was_planted(model, tmp_path):
    path, checkpoint = tmp_path / "fit.nc", tmp_path / "run.nc"
    fit = quick_fit(PLANTED, "y", SPECS[model], row_weights="w", checkpoint=checkpoint)
    fit.save(path)
    assert traces(path) == traces(checkpoint) == []
    assert not storage.rows_path(checkpoint).exists()
    assert {*RARE, *PLANTED["y"], "training/values"} <= set(traces(storage.rows_path(path)))
    new = pd.concat([PLANTED, PLANTED.shift(1).assign(role="SOLE DIRECTOR", street=None)[:9]])
    pd.testing.assert_frame_equal(pmf.load(checkpoint).predict(new), fit.predict(new))
    for whole in (pmf.load(path), pmf.load(checkpoint, table=PLANTED)):
        xr.testing.assert_identical(whole.idata, fit.idata)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handed")
    for model in SPECS:
        fitted(model).save(folder / f"{model}.nc", rows=False)
    return folder


@pytest.mark.parametrize("model", SPECS)
def test_the_first_file_alone_predicts_and_describes_itself(folder, model, tmp_path):
    pmf.load(folder / f"{model}.nc").save(tmp_path / "again.nc")
    fit, alone, table = fitted(model), pmf.load(tmp_path / "again.nc"), example("inbox")
    pd.testing.assert_frame_equal(alone.predict(table), fit.predict(table), check_exact=True)
    pd.testing.assert_frame_equal(alone.diagnostics().table, fit.diagnostics().table)
    assert (repr(alone), repr(alone.diagnostics())) == (repr(fit), repr(fit.diagnostics()))
    assert str(alone.summary()).splitlines()[:2] == str(fit.summary()).splitlines()[:2]
    assert "rows" in alone._repr_html_()


@pytest.mark.parametrize(("target", "family"), [("y", None), ("z", "normal"), ("z", "poisson")])
def test_the_first_file_alone_has_the_best_trees(target, family, tmp_path):
    rng = np.random.default_rng(2)
    table = pd.DataFrame(rng.random((200, 3)) < 0.5, columns=list("abc"))
    outcomes = {"y": rng.random(200) < 0.3 + 0.3 * table["a"], "z": rng.poisson(3 + table["a"])}
    table[target] = outcomes[target]
    fit = independent(table, pmf.Tree(max_depth=2), 50, target, family=family)
    fit.save(tmp_path / "fit.nc", rows=False)
    alone = pmf.load(tmp_path / "fit.nc")
    assert (repr(alone.top_trees()), alone.summary()) == (repr(fit.top_trees()), fit.summary())
    for ours, theirs in zip(alone.top_trees(), fit.top_trees(), strict=True):
        pd.testing.assert_frame_equal(ours.leaves, theirs.leaves)
        assert (ours.rules(), ours.to_json()) == (theirs.rules(), theirs.to_json())
    assert alone.top_trees()[0].plot().axes
    with pytest.raises(pmf.InputError, match="another prob, needs the training rows"):
        alone.top_trees(prob=0.5)


@pytest.mark.parametrize("verb", ["check", "loo", "score", "importance", "explain", "extend"])
def test_what_needs_rows_says_how_to_give_them_back(folder, verb):
    with pytest.raises(pmf.InputError, match=r"needs the training rows.*\.rows\.nc.*table="):
        getattr(pmf.load(folder / "forest.nc"), verb)()


def test_the_training_table_gives_the_rows_back_from_a_file_too(folder, tmp_path):
    example("inbox").iloc[:, ::-1].assign(more=1).to_csv(tmp_path / "inbox.csv", index=False)
    whole = pmf.load(folder / "bagged.nc", table=tmp_path / "inbox.csv")
    assert whole.out_of_bag() == fitted("bagged").out_of_bag()
    assert_same_draws(whole.extend(), fitted("bagged").extend())


def test_a_fit_that_is_given_its_table_knows_each_columns_range(tmp_path):
    table = pd.DataFrame({"age": np.arange(17, 94).repeat(4)})
    table["y"] = np.random.default_rng(0).normal(table["age"])
    fit = independent(table, pmf.Tree(max_depth=2))
    fit.save(tmp_path / "fit.nc", rows=False)
    whole = pmf.load(tmp_path / "fit.nc", table=table)
    change = whole.contrast("age", 17, 93)
    assert change["overlap"].all()
    xr.testing.assert_identical(change, fit.contrast("age", 17, 93))
    xr.testing.assert_identical(whole.partial_dependence("age"), fit.partial_dependence("age"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t[1:], "300 rows, but this table has 299"),
        (lambda t: t[::-1], "not the table"),
        (lambda t: t.assign(replied=t["replied"] ^ (t.index == 7)), "not the table"),
        (lambda t: t.assign(body_length=t["body_length"] + 1e-6), "not the table"),
        (lambda t: t.drop(columns="replied"), "replied"),
        (lambda t: t.drop(columns="body_length"), "body_length"),
    ],
)
def test_any_other_table_is_refused(folder, change, words):
    with pytest.raises(pmf.InputError, match=words):
        pmf.load(folder / "tree.nc", table=change(example("inbox")))


def test_the_rows_are_private_and_go_when_they_are_not_wanted(tmp_path):
    fitted("forest").save(path := tmp_path / "model.nc")
    assert (tmp_path / "model.rows.nc").stat().st_mode & 0o777 == 0o600
    fitted("forest").save(path, rows=False)
    assert list(tmp_path.iterdir()) == [path]


def test_another_file_of_that_name_is_neither_replaced_nor_deleted(folder, tmp_path):
    other = Path(shutil.copy(folder / "tree.nc", tmp_path / "model.rows.nc"))
    with pytest.raises(pmf.InputError, match="holds something else"):
        fitted("forest").save(tmp_path / "model.nc")
    fitted("forest").save(tmp_path / "model.nc", rows=False)
    assert other.read_bytes() == (folder / "tree.nc").read_bytes()


def test_a_crash_between_the_writes_leaves_a_fit_that_ignores_the_older_rows(monkeypatch, tmp_path):
    fitted("forest", "penguins").save(path := tmp_path / "model.nc")
    rename = os.replace

    def crash_at_the_rows(source, target):
        if str(target).endswith(".rows.nc"):
            raise KeyboardInterrupt
        rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", crash_at_the_rows)
        with pytest.raises(KeyboardInterrupt):
            fitted("forest").save(path)
    with pytest.warns(pmf.DataWarning, match="belong to another fit"):
        left = pmf.load(path)
    assert_same_draws(left, fitted("forest"))
    with pytest.raises(pmf.InputError, match="needs the training rows"):
        left.check()

"""A saved fit comes back exactly, and any other file gets a clear error."""

import json
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import pymc_forest as pmf
from pymc_forest import memory
from pymc_forest.posterior.record import Detached
from pymc_forest.posterior.saving.netcdf import sealed
from pymc_forest.posterior.saving.storage import rows_path
from tests.workflow import SPECS, assert_same_draws, example, fitted, quick_fit, run_python

VERSION_1 = Path(__file__).parent / "version_1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    for model in SPECS:
        fitted(model).save(folder / f"{model}.nc")
    return folder


@pytest.fixture
def copy_of(folder, tmp_path):
    def copy_of(model):
        shutil.copy(folder / f"{model}.rows.nc", tmp_path)
        return Path(shutil.copy(folder / f"{model}.nc", tmp_path))

    return copy_of


@pytest.mark.parametrize("model", SPECS)
def test_a_loaded_fit_is_the_fit(folder, model):
    fit, loaded = fitted(model), pmf.load(folder / f"{model}.nc")
    assert (loaded.spec, loaded.binarizer, loaded.classes) == (fit.spec, fit.binarizer, fit.classes)
    assert_same_draws(loaded, fit)
    xr.testing.assert_identical(loaded.idata, fit.idata)


def test_a_new_process_predicts_exactly_the_same_without_pymc(folder):
    example("inbox").to_csv(folder / "new.csv", index=False)
    script = f"""
import sys, numpy, pymc_forest as pmf
for model in {list(SPECS)}:
    fit = pmf.load(model + ".nc")
    numpy.save(model, fit.predict("new.csv").to_numpy(float))
    fit.predict_proba("new.csv")
heavy = {{"pymc", "pytensor", "sklearn", "matplotlib", "graphviz", "jinja2", "arviz_plots"}}
assert not heavy & set(sys.modules)
"""
    run_python("-c", script, cwd=folder)
    for model in SPECS:
        expected = fitted(model).predict(example("inbox")).to_numpy(float)
        np.testing.assert_array_equal(np.load(folder / f"{model}.npy"), expected)


def test_xarray_opens_the_derived_variables(folder):
    with xr.open_dataset(folder / "forest.nc", group="posterior") as posterior:
        assert list(posterior) == [n for n in fitted("forest").var_names if n != "prediction"]


NAMES = st.text(min_size=1, max_size=6).map(lambda text: f"<{text}>")
COLUMNS = [
    [True, False],
    [1, 2, 3, 10**12],
    [-1e-9, 0.1 + 0.2, 1e300, np.nan],
    ["007", "é/è", "=1+1", None],
    pd.to_datetime(["1969-12-31", "2024-02-29", None]),
    pd.Categorical(["low", "high"], ["low", "middle", "high"], ordered=True),
]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
@settings(max_examples=10, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(
    spec=st.sampled_from(list(SPECS.values())),
    names=st.lists(NAMES, min_size=2, max_size=5, unique=True),
    classes=st.sampled_from([[False, True], [-1, 1], [0.5, 1.5], ["no", "yes"], ["a", "ß", "1"]]),
    chains=st.integers(1, 2),
    draws=st.integers(1, 4),
    seed=st.integers(0, 2**80),
)
def test_any_fit_survives_the_round_trip(folder, spec, names, classes, chains, draws, seed):
    rng = np.random.default_rng(seed)
    pools = [classes, *(COLUMNS[i] for i in rng.integers(len(COLUMNS), size=len(names) - 1))]
    table = pd.DataFrame(
        {
            name: pd.Series(pool).iloc[rng.permutation(24) % len(pool)].array
            for name, pool in zip(names, pools, strict=True)
        }
    )
    fit = quick_fit(table, names[0], spec, chains=chains, draws=draws, tune=1, random_seed=seed)
    fit.save(folder / "any.nc")
    loaded = pmf.load(folder / "any.nc")
    assert repr(loaded.classes) == repr(fit.classes)
    pd.testing.assert_frame_equal(loaded.predict(table), fit.predict(table), check_exact=True)
    xr.testing.assert_identical(loaded.idata, fit.idata)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path in (tmp_path / "absent.nc", tmp_path):
        with pytest.raises(pmf.InputError, match=f"Cannot read the fit .*{path.name}"):
            pmf.load(path)


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n", b"\x80\x04K\x01."])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (path := tmp_path / "fit.nc").write_bytes(content)
    with pytest.raises(pmf.InputError, match="not a saved fit"):
        pmf.load(path)


def test_another_programs_netcdf_is_refused(tmp_path):
    xr.Dataset({"x": ("i", [1.0])}).to_netcdf(tmp_path / "other.nc")
    with pytest.raises(pmf.InputError, match="not a fit saved by pymc-forest"):
        pmf.load(tmp_path / "other.nc")


@pytest.mark.parametrize("share", [0.001, 0.1, 0.5, 0.99])
def test_a_truncated_file_is_refused(copy_of, share):
    content = (path := copy_of("forest")).read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(pmf.InputError, match="damaged or incomplete"):
        pmf.load(path)


def test_a_changed_byte_among_the_draws_is_noticed(copy_of):
    with h5py.File(path := copy_of("tree")) as file:
        chunk = file["draws/leaf"].id.get_chunk_info(0)
    content = bytearray(path.read_bytes())
    content[chunk.byte_offset + chunk.size // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(pmf.InputError, match="damaged"):
        pmf.load(path)


def test_any_block_of_zeros_is_noticed_before_the_file_is_parsed(copy_of, monkeypatch):
    whole = (path := copy_of("tree")).read_bytes()
    monkeypatch.setattr(h5py, "File", None)
    for start in range(0, len(whole), 512):
        if any(block := whole[start : start + 512]):
            path.write_bytes(whole[:start] + bytes(len(block)) + whole[start + 512 :])
            with pytest.raises(pmf.InputError, match="checksum"):
                pmf.load(path)


def test_a_fit_loads_while_xarray_has_it_open(folder):
    with xr.open_datatree(folder / "tree.nc", engine="h5netcdf") as held:
        held["posterior"].load()
        assert_same_draws(pmf.load(folder / "tree.nc"), fitted("tree"))


@contextmanager
def editing(path):
    """Change a file as one who means harm would, and give it a checksum that matches."""
    path.write_bytes(path.read_bytes()[: -len(sealed(b""))])
    with h5py.File(path, "r+") as file:
        yield file
    path.write_bytes(sealed(path.read_bytes()))


def test_a_newer_format_asks_for_an_upgrade(copy_of):
    with editing(path := copy_of("tree")) as file:
        file.attrs["format_version"] = 99
    with pytest.raises(pmf.InputError, match=r"format version 99.*Upgrade"):
        pmf.load(path)


def rewrite(path, name, change):
    with editing(path) as file:
        values, attributes = change(file[name][()]), {"dtype": file[name].attrs.get("dtype", "")}
        del file[name]
        file[name] = values
        file[name].attrs.update(attributes)


@pytest.mark.parametrize(
    ("model", "name", "change"),
    [
        ("tree", "draws/split", lambda split: np.where(split >= 0, 30_000, split)),
        ("tree", "draws/split", lambda split: split - 1),
        ("tree", "draws/split", np.zeros_like),
        ("tree", "draws/split", lambda split: split[:-1]),
        ("tree", "draws/split", lambda split: split.astype(np.int64)),
        ("tree", "draws/leaf", lambda leaf: leaf[:-1]),
        ("tree", "draws/leaf", lambda leaf: leaf[:, None]),
        ("tree", "draws/leaf", lambda leaf: leaf + 1),
        ("tree", "draws/leaf", lambda leaf: leaf * np.nan),
        ("tree", "draws/log_likelihood", lambda values: np.vstack([values, values])),
        ("tree", "plan/leaf_prior", np.negative),
        ("tree", "plan/stop", lambda stop: stop[:, :3]),
        ("tree", "plan/given", lambda given: given + 1000),
        ("tree", "plan/column", lambda column: column[::-1]),
        ("tree", "plan/leaf_prior", lambda alpha: np.array([b"1", b"1"])),
        ("tree", "description/json", lambda text: text[:-1]),
        ("forest", "draws/weight", lambda weight: 2 * weight),
        ("product", "draws/scale", np.negative),
    ],
)
def test_a_wrong_array_is_refused(copy_of, model, name, change):
    rewrite(path := copy_of(model), name, change)
    with pytest.raises(pmf.InputError, match="damaged"):
        pmf.load(path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("training/values", lambda labels: labels + 1),
        ("training/values", lambda labels: labels[::-1]),
        ("training/features", lambda packed: packed[:, :-1]),
        ("training/quarters", lambda quarters: quarters + 4),
        ("plan/in_bag", lambda in_bag: in_bag[:, :-1]),
    ],
)
def test_wrong_rows_are_left_out_and_the_fit_still_opens(copy_of, name, change):
    rewrite(rows_path(path := copy_of("bagged")), name, change)
    with pytest.warns(pmf.DataWarning, match="without its training rows"):
        assert isinstance(pmf.load(path)._posterior, Detached)


def test_rewriting_an_array_unchanged_does_no_harm(copy_of):
    """So the refusals above come from the changes."""
    rewrite(path := copy_of("bagged"), "plan/stop", np.copy)
    rewrite(rows_path(path), "plan/in_bag", np.copy)
    assert pmf.load(path).out_of_bag() == fitted("bagged").out_of_bag()


def test_a_file_cannot_make_loading_open_another(copy_of, folder, tmp_path):
    (other := tmp_path / "tree.json").write_text('{"leaf": null}')

    def name_a_file(text):
        description = json.loads(text.tobytes())
        description["spec"]["structure"] = str(other)
        return np.frombuffer(json.dumps(description).encode(), np.uint8)

    rewrite(path := copy_of("tree"), "description/json", name_a_file)
    with pytest.raises(pmf.InputError, match="not a JSON object"):
        pmf.load(path)
    with editing(path := copy_of("tree")) as file:
        del file["draws/leaf"]
        file["draws/leaf"] = h5py.ExternalLink(str(folder / "tree.nc"), "draws/leaf")
    with pytest.raises(pmf.InputError, match="is a link"):
        pmf.load(path)


def test_a_fit_too_large_for_this_machine_is_not_called_damaged(folder, monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 1000)
    with pytest.raises(pmf.InputError, match=r"^The fit '[^']*' would need"):
        pmf.load(folder / "tree.nc")


@pytest.mark.parametrize("name", [*(f"inbox-{model}" for model in SPECS), "penguins-product"])
def test_a_version_1_file_still_opens_and_predicts_the_same(name, tmp_path):
    fit = pmf.load(VERSION_1 / f"{name}.nc")
    rows = VERSION_1 / f"{name.partition('-')[0]}.rows.csv"
    found = pd.concat([fit.predict_proba(rows).add_prefix("p_"), fit.predict(rows)], axis=1)
    pd.testing.assert_frame_equal(found, pd.read_csv(VERSION_1 / f"{name}.csv"), rtol=1e-10)
    assert fit.idata.posterior.sizes["draw"] == 10
    fit.save(tmp_path / "again.nc")
    xr.testing.assert_identical(pmf.load(tmp_path / "again.nc").idata, fit.idata)


@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
@pytest.mark.parametrize(
    "name",
    [
        *SPECS,
        "normal",
        "product-normal",
        "product-negative_binomial",
        "product-poisson",
        "product-term",
        "forest-normal",
        "bagged-poisson",
    ],
)
def test_a_version_2_file_still_opens_and_predicts_the_same(name):
    folder = VERSION_1.with_name("version_2")
    fit = pmf.load(folder / f"{name}.nc")
    expected = pd.read_csv(folder / f"{name}.csv")
    rows = folder / ("policies.rows.csv" if "-" in name else "rows.csv")
    # The ends of a number's outcome interval are found by a search, to about seven digits.
    found, searched = fit.predict(rows), ["outcome_lower", "outcome_upper"] * ("normal" in name)
    pd.testing.assert_frame_equal(found[searched], expected[searched], rtol=1e-7, atol=0)
    exact = (own.drop(columns=searched) for own in (found, expected))
    pd.testing.assert_frame_equal(*exact, rtol=1e-10, atol=0)
    for end, share in zip(searched, (0.95, 0.05), strict=False):
        above = np.diag(fit.predict_exceedance(rows, found[end]))
        np.testing.assert_allclose(above, share, atol=1e-8)
    assert fit._posterior.draws.shape[1] == 10
    if name != "product-term":
        assert fit.idata.posterior.sizes["draw"] == 10


@pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")
@pytest.mark.parametrize(
    "path",
    [
        p
        for p in sorted(VERSION_1.parent.glob("version_*/*.nc"))
        if not {"term", "rows"} & {*re.split("[-.]", p.stem)}
    ],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
@pytest.mark.slow
def test_an_older_file_is_saved_again_and_goes_on(path, tmp_path):
    pmf.load(path).save(tmp_path / "again.nc")
    old = pmf.load(tmp_path / "again.nc")
    assert_same_draws(old, pmf.load(path))
    new = old.extend(cores=1)
    assert new._record.run.sweeps == 2 * old._record.run.sweeps
    before, after = (fit._record.draws.log_likelihood for fit in (old, new))
    assert after.shape == before.shape
    assert not np.isin(after[:, -1], before).any()
    assert abs(after.mean() - before.mean()) < 3 * np.hypot(before.std(), after.std())
    # Draws whose leaves had Beta priors are of another model, so they serve only as a start.
    if isinstance(old.spec, pmf.ProductForest):
        assert np.isin(after, before).any() == (old.family != "categorical")


def test_the_log_dispersions_prior_may_have_any_mean_but_needs_some_spread(tmp_path):
    path = tmp_path / "fit.nc"
    pmf.load(VERSION_1.with_name("version_2") / "product-negative_binomial.nc").save(path)
    rewrite(path, "plan/intercept_prior", lambda _: np.array([[-1.0, 2], [0, 0]]))
    assert pmf.load(path)._record.plan.intercept_prior[0].tolist() == [-1, 2]
    for wrong in ([[1.0, 0], [0, 0]], [[1.0], [0]]):
        rewrite(path, "plan/intercept_prior", lambda _, wrong=wrong: np.array(wrong))
        with pytest.raises(pmf.InputError, match="damaged"):
            pmf.load(path)


@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
@pytest.mark.parametrize("name", ["survival", "ordinal", "hurdle_gamma", "tree"])
def test_a_version_3_file_still_opens_whole_and_predicts_the_same(name):
    folder = VERSION_1.with_name("version_3")
    fit = pmf.load(folder / f"{name}.nc")
    expected = pd.read_csv(folder / f"{name}.csv")
    pd.testing.assert_frame_equal(fit.predict(folder / "rows.csv"), expected, rtol=1e-7)
    assert fit.idata["observed_data"].sizes["row"] == 150


def test_a_file_names_the_release_that_wrote_it(folder):
    with h5py.File(folder / "tree.nc") as file:
        assert file.attrs["pymc_forest_version"] == pmf.__version__

"""``pymc-forest fit``."""

import inspect
import socket
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.cli import commands, fitting
from pymc_forest.fitting.settings import Settings
from pymc_forest.specs.catalogue import MODELS
from tests.workflow import assert_same_draws, example, fitted

QUICK = "--draws 30 --tune 30 --chains 2 --sweeps 1 --cores 1 --seed 1"
FIT = f"fit inbox.csv --target replied --out new.nc {QUICK}"
TREE = f"{FIT} --model tree --max-depth 3"
STUMP = '{"column": "to_line", "yes": {"leaf": null}, "no": {"leaf": 0.1}}'


def test_every_argument_has_a_flag_of_its_name():
    flags = inspect.signature(commands.fit).parameters
    sampling = inspect.signature(pmf.fit).parameters
    wanted = {field.name for model in MODELS.values() for field in fields(model)}
    for function in (pmf.fit, pmf.Binarizer, pmf.read_table):
        wanted |= inspect.signature(function).parameters.keys()
    renamed = {"source", "structures", "random_seed", "executor"}
    assert wanted - flags.keys() == renamed | {"binarizer", "columns", "text_columns"}
    for name in ("draws", "tune", "chains"):
        assert flags[name].default == sampling[name].default
    assert Settings.effort == sampling["effort"].default


def test_it_saves_the_fit_that_python_makes_and_describes_it(run):
    code, out, err = run(TREE)
    assert code == 0
    assert_same_draws(pmf.load("new.nc"), fitted("tree"))
    assert "replied = 1" in out
    assert out.endswith("Saved the fit to new.nc\n")
    assert all(line.startswith("Notice: ") for line in err.splitlines())


@pytest.mark.parametrize(
    ("flags", "spec"),
    [
        ("", pmf.Forest()),
        (
            "--model tree --split-prob 0.5 --split-decay 2 --leaf-prior 3 --feature-prior sender=2",
            pmf.Tree(split_prob=0.5, split_decay=2, leaf_prior=3, feature_prior={"sender": 2}),
        ),
        (
            "--trees 2 --weights equal --leaf-prior 0=2 --leaf-prior 1=1",
            pmf.Forest(trees=2, weights="equal", leaf_prior={"0": 2, "1": 1}),
        ),
        (
            "--model bagged --trees 2 --row-fraction 0.5 --column-fraction 0.4",
            pmf.BaggedForest(trees=2, row_fraction=0.5, column_fraction=0.4),
        ),
        ("--model product --trees 2 --max-depth 0", pmf.ProductForest(trees=2, max_depth=0)),
        ("--model tree --structure stump.json", pmf.Tree(structure=STUMP)),
        ("--structure stump.json --structure stump.json", pmf.Forest(structures=[STUMP] * 2)),
    ],
)
def test_model_flags_reach_the_model(run, flags, spec):
    Path("stump.json").write_text(STUMP)
    assert run(f"{FIT} --draws 2 --tune 2 {flags}").code == 0
    assert pmf.load("new.nc").spec == spec


def test_a_number_gets_the_default_model_of_numbers(run):
    assert run(f"{FIT} --target body_length --trees 2 --draws 2 --tune 2").code == 0
    assert pmf.load("new.nc").spec == pmf.ProductForest(trees=2)


def test_column_flags_reach_the_encoding(run):
    table = example("inbox").rename(columns={"body_length": "a=b"})
    table.assign(release=["1.1", "1.10"] * 150, day="01/02/2024").to_csv("inbox.csv", index=False)
    flags = (
        "--cuts a=b=100,1500 --buckets subject_length=30, --types release=category --positive 0 "
        "--types sender=newsletter,supplier,colleague,client --ignore to_line --ignore day"
    )
    assert run(f"{TREE} {flags}").code == 0
    fit = pmf.load("new.nc")
    assert fit.classes == [1, 0]
    assert "to_line" not in fit.binarizer.columns
    wanted = {"a=b > 100", "a=b > 1500", "subject_length ≤ 30", "sender > supplier"}
    assert wanted <= set(fit.binarizer.features.names)
    assert "release" in fit.binarizer.columns


def test_a_foreign_file_gives_the_fit_of_its_clean_twin(run):
    text = example("inbox").to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    Path("inbox.csv").write_bytes(f"Boîte de réception\r\n\r\n{text}".encode("utf-16"))
    assert run(f"{TREE} --header-line 3 --delimiter ; --decimal ,").code == 0
    assert_same_draws(pmf.load("new.nc"), fitted("tree"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{TREE} --trees 3", "--trees does not apply to --model tree"),
        (f"{FIT} --row-fraction 0.5", "use --model bagged"),
        (f"{FIT} --model product --leaf-prior 1", "--leaf-prior does not apply"),
        (f"{FIT} --model bagged --structure x.json", "--structure does not apply"),
        (f"{TREE} --structure a.json --structure b.json", "takes one --structure"),
        (f"{TREE} --structure absent.json", "'absent.json'"),
        (f"{FIT} --model shrub", "shrub"),
        (f"{FIT} --draws many", "--draws"),
        (f"{FIT} --depth 3", "--max-depth"),
        (f"{FIT} --max-depth 40", "limit"),
        (f"{FIT} --draws 1000000000", "GB of memory"),
        (f"{FIT} --cuts 35", "NAME=VALUE"),
        (f"{FIT} --feature-prior sender=high", "needs a number"),
        (f"{FIT} --types a=date --types a=number", "twice"),
        (f"{FIT} --scheduler somewhere", "--cores does not apply"),
        (f"{FIT} --out absent/fit.nc", "folder does not exist"),
        (f"{FIT} --out ./inbox.csv", "also an input"),
        (f"{FIT} --out -", "standard output"),
        (FIT.replace("inbox", "absent"), "no file 'absent.csv'"),
        ("fit inbox.csv --out new.nc", "--target"),
    ],
)
def test_bad_flags_are_refused_before_sampling(refused, monkeypatch, line, cause):
    monkeypatch.delattr(fitting, "fit_labelled")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in refused(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_unknown_target_gets_a_suggestion(refused):
    assert "Did you mean 'replied'?" in refused(f"{FIT} --target reply")


@pytest.mark.slow
def test_an_absent_scheduler_is_named(refused, monkeypatch):
    monkeypatch.setattr(fitting, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        message = refused(f"fit inbox.csv --target replied --out new.nc --scheduler {address}")
    assert f"Cannot reach a Dask scheduler at '{address}'" in message


def test_notices_are_plain_and_name_flags(run):
    example("inbox").assign(id=range(300)).to_csv("inbox.csv", index=False)
    notice = run(TREE).err.splitlines()[0]
    assert notice.startswith("Notice: Dropped 1 column: 'id'")
    assert "--types" in notice


def test_a_users_text_stays_text_on_the_terminal(run):
    name, label = "[red]\x1b]0;title\x07", "[/]\x1b[2J"
    pd.DataFrame({name: [0, 1] * 20, "replied": ["no", label] * 20}).to_csv(
        "inbox.csv", index=False
    )
    said = [run(TREE), run("show new.nc --rules"), run("show new.nc --json")]
    assert r"[red]\x1b]0;title\x07" in said[0].out
    assert not any("\x1b" in result.out + result.err for result in said)

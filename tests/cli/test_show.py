"""``pymc-forest show``, ``report`` and ``compare``."""

from pathlib import Path

import pytest

import pymc_forest as pmf
from tests.workflow import SPECS, example, fitted, quick_fit


@pytest.mark.parametrize("model", SPECS)
def test_show_prints_the_summary(run, model):
    code, out, _ = run(f"show {model}.nc")
    assert code == 0
    assert out.splitlines()[:8] == str(fitted(model).summary()).splitlines()[:8]


def test_show_prints_the_best_tree_alone(run):
    [best] = fitted("tree").top_trees(1)
    assert run("show tree.nc --rules").out == best.rules() + "\n"
    assert pmf.Tree(structure=run("show tree.nc --json").out).structure == best.structure


@pytest.mark.slow
def test_report_writes_a_page(run):
    assert run("report tree.nc --out report.html").code == 0
    assert "first_on_to_line" in Path("report.html").read_text()


@pytest.mark.filterwarnings("ignore:Pareto")
def test_compare_puts_a_tree_above_a_single_leaf(run):
    leaf = quick_fit(example("inbox"), "replied", pmf.Tree(structure=pmf.Leaf()))
    leaf.save("leaf.nc")
    _, best, worst, *_ = run("compare leaf.nc tree.nc").out.splitlines()
    assert best.startswith("tree.nc")
    assert worst.split()[:2] == ["leaf.nc", f"{leaf.loo().elpd:.1f}"]


def test_compare_refuses_fits_of_different_data(refused):
    quick_fit(example("inbox")[:100], "replied").save("fewer.nc")
    assert "different data" in refused("compare tree.nc fewer.nc")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("show absent.nc", "'absent.nc'"),
        ("show forest.nc --json", "--model tree"),
        ("show tree.nc --json --rules", "not both"),
        ("report tree.nc --out tree.nc", "also an input"),
        ("report tree.nc --out absent/report.html", "folder does not exist"),
        ("compare tree.nc", "two or more"),
        ("compare tree.nc bagged.nc", "out-of-bag"),
        ("draw tree.nc", "No such command"),
    ],
)
def test_bad_input_is_refused(refused, line, cause):
    assert cause in refused(line)


def test_a_path_that_looks_like_an_argument_is_shown_as_it_is(run):
    Path("tree.nc").rename("sweeps=8.nc")
    Path("tree.rows.nc").rename("sweeps=8.rows.nc")
    assert "sweeps=8.nc" in run("compare sweeps=8.nc forest.nc").out

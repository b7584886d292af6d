import pytest

from tests.workflow import ROOT, fitted, run_python

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("model", "table", "score"),
    [("tree", "penguins", "elpd_loo"), ("bagged", "inbox", "Out of bag")],
)
def test_check_fit_walks_through_a_saved_fit(model, table, score, tmp_path):
    fitted(model, table).save(tmp_path / "fit.nc")
    done = run_python(ROOT / "scripts/check_fit.py", "fit.nc", cwd=tmp_path)
    assert "r_hat" in done.stdout
    assert score in done.stdout
    assert len(list(tmp_path.glob("output/*.png"))) == 3


def test_explore_assumptions_draws_the_figures_that_the_manual_shows(tmp_path):
    quick = ["--draws", 20, "--chains", 2, "--sweeps", 1]
    done = run_python(ROOT / "scripts/explore_assumptions.py", *quick, cwd=tmp_path)
    figures, manual = list(tmp_path.glob("output/*.png")), ROOT / "docs/assumptions.md"
    assert len(figures) == done.stdout.count("breast cancer") == 6
    assert all(f"images/{figure.name}" in manual.read_text("utf-8") for figure in figures)

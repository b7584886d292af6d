"""The worked script of trees inside larger models."""

import re

import pytest

from tests.workflow import ROOT, run_python


@pytest.mark.slow
def test_the_script_recovers_the_effect_and_the_true_labels(tmp_path):
    said = run_python(
        ROOT / "scripts/larger_model.py", "--draws", "200", "--patients", "6000", cwd=tmp_path
    ).stdout
    mean, sd = map(float, re.search(r"^effect +(\S+) +(\S+)", said, re.MULTILINE).groups())
    assert abs(mean - 0.7) < 3.5 * sd < 0.35  # so an effect of half the truth would fail
    shares = re.findall(r"(\d+)%", said.partition("Each chain's")[2])
    assert len(shares) >= 2
    assert min(map(int, shares)) > 90  # the recorded labels are right four times in five


@pytest.mark.slow
def test_three_models_with_terms_recover_their_truths(tmp_path):
    said = run_python(ROOT / "scripts/terms.py", "--rows", "1500", cwd=tmp_path).stdout
    lines = re.findall(r"^(\S.*?) +([\d.]+) +\S+ +(\S+) +(\S+) +NaN$", said, re.MULTILINE)
    assert len(lines) == 7
    for name, _, rmse, width in lines:
        assert float(rmse) < float(width), name  # which is 3.3 posterior standard deviations
    errors = {name: float(rmse) for name, _, rmse, _ in lines}
    # Each is half of what a constant would miss by.
    assert errors["rows' centred terms"] < 0.35
    assert errors["rows' effects"] < 0.2
    assert errors["rows' survival at 1, 3 and 6 years"] < 0.1

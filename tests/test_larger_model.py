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

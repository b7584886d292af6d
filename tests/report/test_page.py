import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import pymc_forest as pmf
from pymc_forest.report import page
from tests.analysis.given import given_fit, independent, simulated
from tests.report.awkward import SHOWN, awkward_fit
from tests.workflow import SPECS, TARGETS, fitted, quick_fit


class Page(HTMLParser):
    def __init__(self, fit, folder):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        fit.report(folder / "report.html")
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    found = Page(awkward_fit(), tmp_path)
    assert not found.tags & {"script", "i", "b"}
    assert all(name in found.text for name in SHOWN)
    assert "\x1b" not in found.text
    assert all(address.startswith("data:") for address in found.addresses)
    images = [base64.b64decode(a.partition(",")[2]) for a in found.addresses if "svg" in a[:20]]
    assert len(images) > 10
    assert all(ElementTree.fromstring(svg).find(".//{*}script") is None for svg in images)


def test_a_misfit_is_said_first_and_the_page_needs_neither_dot_nor_many_draws(
    tmp_path, monkeypatch
):
    fit = independent(simulated()[["a", "b", "y"]], pmf.Tree(max_depth=1), 5)
    monkeypatch.setenv("PATH", str(tmp_path))
    text = Page(fit, tmp_path).text
    assert text.index("Converged.") < text.index("Does not fit.") < text.index("The most probable")
    assert "factor graph is not drawn" in text
    assert "at least 25 draws" in text


@pytest.mark.slow
@pytest.mark.parametrize("table", TARGETS)
@pytest.mark.parametrize("model", SPECS)
def test_every_model_gets_all_that_applies(model, table, tmp_path):
    fit = fitted(model, table)
    text = Page(fit, tmp_path).text
    assert fit.diagnostics().message in text
    assert fit.check().message in text
    assert ("The most probable tree" in text) == (model == "tree")
    assert ("Out of bag" if model == "bagged" else "Leave-one-out") in text


@pytest.mark.parametrize(
    "model", ["tree", *(pytest.param(m, marks=pytest.mark.slow) for m in list(SPECS)[1:])]
)
@pytest.mark.parametrize("labels", ["ab", "aab", "abc"])
@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
def test_a_fit_of_two_or_three_rows_has_a_report(model, labels, tmp_path):
    table = {"x": [0.5, 1.5, 4.0][: len(labels)], "y": list(labels)}
    assert f"{len(labels)} rows" in Page(quick_fit(table, "y", SPECS[model]), tmp_path).text


def test_a_failure_leaves_the_earlier_report_whole(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (path := tmp_path / "report.html").write_text("earlier")
    monkeypatch.setattr(page, "check", interrupt)
    with pytest.raises(KeyboardInterrupt):
        given_fit().report(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]

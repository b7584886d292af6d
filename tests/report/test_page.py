import base64
import io
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.analysis.columns import EncodedColumn
from pymc_forest.report import page
from pymc_forest.report.findings import Scored, driver, verdict
from tests.analysis.given import given_fit, independent, learned_fit, simulated
from tests.report.awkward import SHOWN, awkward_fit
from tests.workflow import SPECS, fitted, quick_fit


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
    assert text.index("Does not fit.") < text.index("Converged.") < text.index("What drives it")
    assert "factor graph is not drawn" in text
    assert "at least 25 draws" in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "table"),
    [*((model, "inbox") for model in SPECS), ("tree", "penguins"), ("product", "penguins")],
)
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


def test_chains_that_have_not_settled_come_first_and_leave_nothing_green():
    def tones(fit):
        return [f.tone for f in verdict(fit.diagnostics(), fit.check(), Scored.of(fit._record))]

    assert tones(learned_fit()) == ["good"] * 3
    unsettled = quick_fit(simulated(), "y", chains=1)
    assert tones(unsettled) == ["bad", "doubtful", "doubtful"]


def test_a_driver_is_quoted_with_intervals_and_not_at_a_handful_of_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": np.repeat([0, 1, 2, 3], [400, 400, 400, 6])})
    table["y"] = rng.normal(10 * table["dose"] + 20)
    fit = independent(table, pmf.Tree(max_depth=2))
    curve, column = fit.partial_dependence("dose"), EncodedColumn.of(fit.binarizer, "dose")
    words = driver(fit._record, column, curve).direction
    assert words.startswith("Mean y rises with it")
    quoted = np.array(re.findall(r"([\d.]+) \(([\d.]+)–([\d.]+)\) where", words), float)
    expected = np.transpose([curve[part][[0, 2]] for part in ("mean", "lower", "upper")])
    np.testing.assert_allclose(quoted, expected, atol=0.01)


@pytest.mark.slow
def test_each_class_that_the_drivers_speak_of_has_its_chart(tmp_path):
    fitted("forest", "penguins").report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    spoken_of = re.findall(r"<li><strong>.*?</strong> P\(species = (\w+)\)", text)
    charts = re.findall(r'base64,([^"]+)" alt="Each column&#39;s Shapley', text)
    drawn = [re.findall(r"species = (\w+)", base64.b64decode(c).decode())[0] for c in charts]
    assert spoken_of
    assert drawn == list(dict.fromkeys(spoken_of))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["categorical", "poisson"])
def test_reports_and_plots_made_in_threads_are_equal_and_change_no_setting(family, tmp_path):
    table = simulated().rename(columns={"size": "大きさ"})
    if family == "poisson":
        table["y"] += table.index % 3
    fit = independent(table, pmf.Tree(max_depth=2), family=family)

    def made(number):
        fit.report(tmp_path / f"{number}.html")
        fit.plot("partial_dependence", "a").savefig(picture := io.BytesIO(), format="png")
        return (tmp_path / f"{number}.html").read_bytes(), picture.getvalue()

    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        alone, settings = made(0), mpl.rcParams.copy()
        with ThreadPoolExecutor(3) as pool:
            assert all(found == alone for found in pool.map(made, range(1, 4)))
    assert dict.items(mpl.rcParams) == dict.items(settings)

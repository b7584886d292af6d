import itertools
import json
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib.patches import FancyBboxPatch

import pymc_forest as pmf
from pymc_forest.messages import plain
from pymc_forest.report.canvas import as_svg
from pymc_forest.report.text import shortened
from tests.analysis.given import TRUTH, given_fit, independent, simulated
from tests.report.awkward import SHOWN, awkward_fit
from tests.workflow import SPECS, fitted, quick_fit

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def words(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_plain_text_has_no_controls_and_keeps_everything_else():
    assert plain("a\x1b[2J\n\u202e\x9b\ud800") == r"a\x1b[2J\n\u202e\x9b\ud800"
    assert plain("[red] âge\u00a0日本 \\") == "[red] âge\u00a0日本 \\"
    assert shortened("a very long name > 35", 11) == "a ver… > 35"


def test_names_stay_text_in_the_summary_and_the_notebook():
    fit = awkward_fit()
    for text in str(fit.summary()), fit.top_trees()[0].rules(), repr(fit.check()):
        assert "\x1b" not in text
        assert "[red]\\x1b[0m" in text
    card = ElementTree.fromstring(fit._repr_html_())
    assert all(name in card.find("pre").text for name in SHOWN)
    assert repr(fit) == "<Fit: Tree for $class$: 400 rows, 7 columns, 2 × 20 draws>"


@pytest.mark.parametrize(
    ("kind", "column", "expected"),
    [
        ("tree", None, [f"{name}?" for name in SHOWN]),
        ("importance", None, SHOWN),
        ("use", None, SHOWN),
        ("sensitivity", None, SHOWN),
        ("checks", "draw", ["$\\frac$", "<i>", "_a/b", "$\\no$", "_c"]),
        ("prior_checks", "$x^{$", ["$x^{$"]),
        ("partial_dependence", "draw", ["$\\frac$", "<b>"]),
        ("calibration", None, ["$\\no$"]),
    ],
)
def test_names_stay_text_in_every_plot(kind, column, expected):
    assert set(expected) <= set(words(as_svg(awkward_fit(3).plot(kind, column))))


def test_checks_show_each_column_that_is_named():
    assert [
        axes.get_title("left") or axes.get_title()
        for axes in given_fit().plot("checks", ["b", "a"]).axes
    ] == ["b", "a"]


@pytest.mark.parametrize("kind", ["checks", "partial_dependence"])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%H:%M"])
def test_every_stretch_of_dates_or_times_is_drawn_from_left_to_right(kind, form):
    when = pd.date_range("2024-01-01", periods=600, freq="1442min").strftime(form)
    table = simulated()[["y"]].assign(when=when)
    fit = independent(table, pmf.Tree(max_depth=1), binarizer=pmf.Binarizer(max_thresholds=30))
    levels, (axes,) = fit.binarizer.levels("when"), fit.plot(kind, "when").axes
    assert len(levels) > 20
    assert axes.get_xlim() == (-0.5, len(levels) - 0.5)
    assert axes.get_xticklabels()[0].get_text() == levels[0].label


def test_yes_is_drawn_to_the_left():
    x = {text.get_text(): text.get_position()[0] for text in given_fit().plot().axes[0].texts}
    assert x["0.90"] < x["b?"] < x["0.50"]
    assert x["b?"] < x["a?"] < x["0.10"]


def test_boxes_of_a_deep_tree_hold_their_long_names_and_never_overlap():
    name = "WHAT WAS THE MAXIMUM AMOUNT, in whole units, of the thing that was measured " * 2
    table = simulated().rename(columns={"size": name.strip()})

    def grown(low, high):
        if high - low < 6:
            return pmf.Leaf()
        cut = (2 * low + high) // 3
        return pmf.Split(name.strip(), grown(cut, high), grown(low, cut), above=cut)

    figure = independent(table, pmf.Tree(structure=grown(0, 99), max_depth=9), 1).plot()
    figure.draw_without_rendering()
    (axes,) = figure.axes
    boxes = [p.get_window_extent() for p in axes.patches if isinstance(p, FancyBboxPatch)]
    assert len(boxes) > 40
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    for text in axes.texts:
        extent = text.get_window_extent()
        for box in [figure.bbox, *(box for box in boxes if box.overlaps(extent))]:
            assert box.count_contains(extent.corners()) == 4, text


def test_a_tree_of_one_leaf_is_drawn_and_a_figure_shows_in_a_notebook():
    fit = independent(simulated(), pmf.Tree(max_depth=0), 1)
    assert "600 rows" in words(as_svg(fit.plot()))
    assert fit.plot()._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trea"], "Did you mean 'tree'"),
        (["partial_dependence"], "Name a column"),
        (["use", "a"], "takes no column"),
        ([["a", "b"]], "kind must name one plot, such as 'importance', not a list"),
        ([simulated(3)], "not a DataFrame. Give columns as column=, and a table as rows="),
    ],
)
def test_a_bad_plot_request_says_what_to_do(arguments, message):
    with pytest.raises(pmf.InputError, match=message):
        given_fit().plot(*arguments)


def gates_around(graph):
    """Map each node's label to the labels of the dashed boxes around it, as dot reads them."""
    objects = json.loads(graph.pipe("json"))["objects"]
    gates = [item for item in objects if item.get("style") == "dashed"]
    gates.sort(key=lambda gate: -len(gate["nodes"]))
    return {
        item["label"]: [gate["label"] for gate in gates if item["_gvid"] in gate["nodes"]]
        for item in objects
        if "nodes" not in item
    }


@needs_dot
def test_gates_nest_as_the_tree_does():
    around = gates_around(given_fit().factor_graph())
    assert around["a"] == around["y"] == []
    assert around["b"] == ["yes"]
    assert around["Bernoulli(0.5)"] == ["yes", "no"]
    assert around["Bernoulli(0.1)"] == ["no"]
    assert gates_around(given_fit().factor_graph(max_depth=1))["gates for\\n2 leaves"] == ["yes"]


@needs_dot
def test_a_forest_puts_each_tree_in_a_gate_and_learned_leaves_outside():
    model = pmf.Forest(structures=[TRUTH, pmf.Split("b", pmf.Leaf(), pmf.Leaf(0.3))])
    around = gates_around(quick_fit(simulated(), "y", model).factor_graph())
    assert around["Bernoulli(0.9)"] == ["tree 0", "yes", "yes"]
    assert around["Bernoulli"] == ["tree 1", "yes"]
    assert around["θ1"] == around["w"] == []


@needs_dot
@pytest.mark.parametrize("model", SPECS)
def test_every_model_has_a_factor_graph(model):
    assert "species" in words(fitted(model, "penguins").factor_graph().pipe("svg"))


@needs_dot
def test_names_stay_text_in_the_factor_graph():
    assert set(SHOWN) <= set(words(awkward_fit().factor_graph(max_depth=6).pipe("svg")))


def test_without_dot_a_notebook_gets_the_source_and_the_reason(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    graph = given_fit().factor_graph()
    shown = graph._repr_mimebundle_()["text/plain"]
    assert "`dot` program" in shown
    assert graph.source in shown

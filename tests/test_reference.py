"""The reference has every public name, with its arguments, its result and an example that runs."""

import doctest
import inspect
import re
import shutil
from contextlib import chdir

import pytest

import pymc_forest as pmf
from pymc_forest.analysis.convergence.diagnostics import Diagnostics
from pymc_forest.analysis.scoring.checks import Checks
from pymc_forest.analysis.scoring.scores import OutOfBag
from pymc_forest.api.exact import Exact
from pymc_forest.api.extraction import Extracted
from pymc_forest.report.trees import TopTree, TopTrees
from tests.test_docs import program
from tests.workflow import ROOT

REFERENCE = ROOT / "docs/reference"
RESULTS = (pmf.Fit, Exact, Extracted, Diagnostics, Checks, OutOfBag, TopTrees, TopTree)
NAMES = {name: getattr(pmf, name) for names in pmf._HOMES.values() for name in names}
NAMES |= {result.__name__: result for result in RESULTS}
# The package itself calls these, and the manual promises nothing about them.
FOR_THE_PACKAGE = {
    "Binarizer.conditions",
    "Binarizer.feature_slice",
    "Binarizer.fingerprints",
    "Binarizer.for_conditions",
    "Binarizer.index",
    "Binarizer.levels",
    "Binarizer.negations",
    "BaggedForest.prior",  # it only refuses
    "Classifier.set_fit_request",  # scikit-learn adds these four
    "Classifier.set_score_request",
    "Regressor.set_fit_request",
    "Regressor.set_score_request",
}


def members(name, kind):
    """Yield the public methods and properties that the package gives a class."""
    own = [base for base in reversed(kind.__mro__) if base.__module__.startswith("pymc_forest")]
    if name in ("Extracted", "Classifier", "Regressor"):
        own = [kind]  # the rest are documented with `Fit`, or by scikit-learn
    for key, member in {k: v for base in own for k, v in vars(base).items()}.items():
        is_member = hasattr(member, "__get__") and not key.startswith("_")
        if is_member and f"{name}.{key}" not in FOR_THE_PACKAGE:
            yield f"{name}.{key}", member


PUBLIC = NAMES | {
    key: member
    for name, kind in NAMES.items()
    if inspect.isclass(kind)
    for key, member in members(name, kind)
}
# What a user calls: functions, methods, and the classes that are neither results nor errors.
CALLED = [
    name
    for name, thing in PUBLIC.items()
    if inspect.isfunction(thing)
    or (inspect.isclass(thing) and thing not in RESULTS and not issubclass(thing, Exception))
]


def docstring(name):
    return inspect.cleandoc(PUBLIC[name].__doc__ or "")


def documented_arguments(name):
    """Return the names under Parameters or in the opening text, and those that it points to."""
    opening, *sections = re.split(r"\n(\w+)\n-+\n", docstring(name))
    listed = dict(zip(sections[::2], sections[1::2], strict=True)).get("Parameters", "")
    heads = re.findall(r"^(\w[\w, ]*)", listed, re.MULTILINE)
    found = {*re.findall(r"\w+", " ".join(heads)), *re.findall(r"``(\w+)``", opening)}
    for other in re.findall(r"arguments\sare\sas\sfor\s`([\w.]+)`", opening):
        found |= documented_arguments(other)
    return found


def test_every_public_name_has_a_docstring():
    assert [name for name in PUBLIC if not docstring(name)] == []


def test_every_public_name_is_on_a_page_of_the_reference():
    pages = "".join(page.read_text(encoding="utf-8") for page in REFERENCE.glob("*.md"))
    listed = re.findall(r"^\.\. auto\w+:: pymc_forest\.(?:\w+\.)*(\w+)", pages, re.MULTILINE)
    assert sorted(listed) == sorted(NAMES)
    for name, chosen in re.findall(r"(\w+)\n +:members: (.+)", pages):
        wanted = {key.partition(".")[2] for key in PUBLIC if key.startswith(f"{name}.")}
        assert set(chosen.split(", ")) == wanted


@pytest.mark.parametrize("name", CALLED)
def test_a_docstring_has_its_arguments_its_result_and_an_example(name):
    text, signature = docstring(name), inspect.signature(PUBLIC[name])
    assert set(signature.parameters) - {"self"} - documented_arguments(name) == set()
    if inspect.isfunction(PUBLIC[name]) and signature.return_annotation is not None:
        assert text.startswith("Return ") or "\nReturns\n" in text
    # An estimator's one example shows its methods together.
    assert ">>> " in text or name.startswith(("Classifier.", "Regressor."))


@pytest.fixture(scope="module")
def namespace(tmp_path_factory):
    """Make the tables and fits with which the reference opens, in a folder to write files in."""
    with chdir(tmp_path_factory.mktemp("examples")):
        shutil.copytree(ROOT / "data", "data")
        names = {}
        exec(program(REFERENCE / "index.md"), names)
        yield names


class WhereShown(doctest.OutputChecker):
    """An example that shows no output only has to run."""

    def check_output(self, want, got, optionflags):
        return not want or super().check_output(want, got, optionflags)


@pytest.mark.filterwarnings("ignore:.*Pareto")
@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>> " in docstring(name)])
@pytest.mark.slow
def test_a_docstrings_example_runs(name, namespace):
    example = doctest.DocTestParser().get_doctest(docstring(name), namespace, name, None, 0)
    assert doctest.DocTestRunner(WhereShown(), verbose=False).run(example).failed == 0

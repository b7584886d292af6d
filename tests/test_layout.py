"""Imports run one way, and heavy libraries load only when they are needed."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pymc_forest as pmf

PACKAGE = Path(pmf.__file__).parent
# A part may import only those that come after it.
ORDER = [
    "__main__",
    "__init__",
    "cli",
    "estimator",
    "api",
    "report",
    "analysis",
    "fitting",
    "posterior",
    "choosing",
    "specs",
    "steps",
    "likelihoods",
    "samplers",
    "graphs",
    "families",
    "features",
    "reading",
    "variables",
    "kernels",
    "collecting",
    "progress",
    "threads",
    "memory",
    "messages",
    "arguments",
    "errors",
    "version",
]
PYMC, DRAWING = {"pymc", "pytensor"}, {"matplotlib", "graphviz", "jinja2", "arviz_plots"}
STRANGERS = {
    "cli": {"kernels"},
    "estimator": {"kernels"},
    "api": {"kernels"},
    "report": {"kernels", "samplers"},
    "analysis": DRAWING,
    "fitting": DRAWING,
    "posterior": DRAWING,
    "choosing": PYMC | DRAWING,
    "specs": DRAWING,
    "steps": {"pandas", "features", "reading"},
    "likelihoods": PYMC | {"pandas", "features", "reading"},
    "samplers": PYMC | {"pandas", "features", "reading"},
    "graphs": {"pandas", "features", "reading"},
    "families": PYMC | {"pandas", "features", "reading"},
    "features": PYMC,
    "reading": PYMC,
    "variables": PYMC | {"pandas"},
    "kernels": PYMC | {"pandas"},
}
TYPE_NAMES = "pymc_forest.kernels.arrays"  # aliases such as Floats, which any part may use


def imports(path):
    """Yield the parts and libraries that a file imports, at its top or inside a function."""
    for node in nodes(path):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module != TYPE_NAMES:
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.removeprefix("pymc_forest.").split(".")[0] for name in names)


def test_imports_run_one_way():
    wrong = []
    for path in sorted(PACKAGE.rglob("*.py")):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        barred = set(ORDER[: ORDER.index(part)]) | STRANGERS.get(part, set())
        wrong += [(str(path.relative_to(PACKAGE)), name) for name in barred & set(imports(path))]
    assert wrong == []


def nodes(path):
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def test_no_imports_form_a_circle():
    """Imports inside functions count, and those that only name a type do not."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }
    needs = {}
    for name, path in paths.items():
        every = nodes(path)
        guards = (n for n in every if isinstance(n, ast.If) and "TYPE_CHECKING" in ast.dump(n.test))
        typed = {node for guard in guards for node in guard.body}
        needs[name] = paths.keys() & {
            module
            for node in every
            if isinstance(node, ast.ImportFrom) and node not in typed
            for module in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        }
    assert len(list(TopologicalSorter(needs).static_order())) == len(paths)


def test_no_two_classes_share_a_name_and_no_folder_is_crowded():
    paths = list(PACKAGE.rglob("*.py"))
    names = Counter(n.name for path in paths for n in nodes(path) if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
    assert max(Counter(path.parent for path in paths).values()) <= 20


def test_importing_the_package_loads_no_heavy_library():
    command = [sys.executable, "-c", "import sys, pymc_forest; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not set(loaded) & (PYMC | DRAWING | {"numba", "pandas", "sklearn"})

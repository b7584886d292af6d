"""The examples in the README and the manual run as they are written."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.workflow import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.ipynb"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?(?:\.venv/bin/)?(pymc-forest .*)", re.MULTILINE)


def program(page):
    """Join a page's Python blocks and its ``pymc-forest`` lines, in order, into one script."""
    steps = []
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            steps.append(code)
        elif language in ("sh", "bash", "shell", "console"):
            for line in COMMAND.findall(code.replace("\\\n", "")):
                shell = ["bash", "-o", "pipefail", "-c", line]
                steps.append(f"__import__('subprocess').run({shell!r}, check=True)")
    return "\n".join(steps)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def cells(tutorial, kind):
    every = json.loads(tutorial.read_text(encoding="utf-8"))["cells"]
    return [cell for cell in every if cell["cell_type"] == kind]


def prose(page):
    if page.suffix == ".ipynb":
        return "\n".join("".join(cell["source"]) for cell in cells(page, "markdown"))
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(program, PAGES)), ids=name_of)
def test_a_pages_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    run_python("-c", program(page), cwd=tmp_path, env=env)


@pytest.mark.parametrize("page", [*PAGES, *TUTORIALS, ROOT / "CHANGELOG.md"], ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("tutorial", TUTORIALS, ids=name_of)
def test_a_tutorial_is_stored_with_its_outputs_and_no_warnings(tutorial):
    """`make docs` runs the tutorials, and `make docs-outputs` stores what they show."""
    code = cells(tutorial, "code")
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell["outputs"]]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(out["output_type"] == "error" or out.get("name") == "stderr" for out in outputs)

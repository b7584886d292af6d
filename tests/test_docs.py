"""The examples in the README and the manual run as they are written."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.workflow import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(program, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    run_python("-c", program(page), cwd=tmp_path, env=env)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []

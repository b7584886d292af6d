"""Run the manual's examples, and store what they print and draw.

python docs/refresh.py                  # the README, the guides and the tutorials
python docs/refresh.py docs/counts.md   # only these

In a Markdown page, a ``text`` block that directly follows a ``python`` block holds its output. A
picture that an example saves replaces the one of that name which the page shows.
Warnings name paths on this machine, so they are shown here and are not stored.
"""

import io
import re
import shutil
import sys
import textwrap
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^(```python\n(.*?)^```\n)(\n```text\n.*?^```\n)?", re.MULTILINE | re.DOTALL)


def refresh_notebook(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
    client.execute(cwd=path.parent)
    for cell in notebook.cells:
        for output in [out for out in cell.get("outputs", []) if out.get("name") == "stderr"]:
            print(output.text, file=sys.stderr)
            cell.outputs.remove(output)
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    nbformat.write(notebook, path)


def wrapped(line: str) -> str:
    """Break a long sentence, but not a line of a table."""
    return line.rstrip() if "  " in line else textwrap.fill(line, 88, break_on_hyphens=False)


def refresh_page(path: Path) -> None:
    names = {}

    def run(example: re.Match[str]) -> str:
        block, code, shown = example.groups()
        with redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        lines = "\n".join(map(wrapped, printed.getvalue().splitlines()))
        return f"{block}\n```text\n{lines}\n```\n" if shown else block

    with TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "data", "data")
        text = EXAMPLE.sub(run, path.read_text(encoding="utf-8"))
        for picture in Path().glob("*.png"):
            if f"images/{picture.name}" in text:
                shutil.copy(picture, ROOT / "docs" / "images")
    path.write_text(text, encoding="utf-8")


def with_outputs() -> list[Path]:
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    showing = [page for page in pages if "```\n\n```text\n" in page.read_text(encoding="utf-8")]
    return showing + sorted(ROOT.glob("docs/tutorials/*.ipynb"))


if __name__ == "__main__":
    for path in [Path(name).resolve() for name in sys.argv[1:]] or with_outputs():
        print(path.relative_to(ROOT), flush=True)
        (refresh_notebook if path.suffix == ".ipynb" else refresh_page)(path)

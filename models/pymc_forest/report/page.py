"""One self-contained HTML page about a fit."""

from html import escape

from pymc_forest.analysis.diagnostics import Diagnostics
from pymc_forest.posterior.files import PathLike, replacing
from pymc_forest.posterior.record import Record
from pymc_forest.report.summary import summarise


def write_report(record: Record, diagnostics: Diagnostics, path: PathLike) -> None:
    """Write the page; a failure leaves any earlier file whole."""
    with replacing(path) as draft:
        text = escape(summarise(record, diagnostics).text)
        draft.write_text(f'<!doctype html><meta charset="utf-8"><pre>{text}</pre>', "utf-8")

"""A fit as a notebook shows it."""

from html import escape

from pymc_forest.analysis.convergence.diagnostics import Diagnostics
from pymc_forest.posterior.record import Posterior
from pymc_forest.report.summary import summarise


def card(record: Posterior, diagnostics: Diagnostics) -> str:
    """Return the summary as HTML, with a margin whose colour is the verdict on predictions."""
    title, _, rest = summarise(record, diagnostics).text.partition("\n")
    colour = "#009e73" if diagnostics.settled["intervals"] else "#c0392b"
    # The classes ask Jupyter not to read a name such as $x$ as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" '
        f'style="border-left: 4px solid {colour}; padding-left: 0.8em">'
        f"<code><strong>{escape(title)}</strong></code>"
        f'<pre style="line-height: 1.25; white-space: pre; overflow-x: auto">{escape(rest)}</pre>'
        "</div>"
    )

"""A fit whose every name means something to a terminal, HTML, matplotlib or Graphviz."""

from functools import cache

import numpy as np
import pandas as pd

import pymc_forest as pmf
from tests.analysis.given import independent

NAMES = ["<script>", "$x^{$", 'a\\N "b" &lt;', "[red]\x1b[0m", "âge > 50", "chain"]
SHOWN = [name.replace("\x1b", "\\x1b") for name in NAMES]


@cache
def awkward_fit(classes=2):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.arange(400)[:, None] >> np.arange(len(NAMES)) & 1, columns=NAMES)
    table["draw"] = rng.choice(["$\\frac$", "<i>", "_a/b"], 400)
    table["$class$"] = rng.choice(["$\\no$", "<b>", "_c"][:classes], 400)
    structure = pmf.Leaf()
    for name in reversed(NAMES):
        structure = pmf.Split(name, pmf.Leaf(), structure)
    return independent(table, pmf.Tree(structure=structure, max_depth=6), 20, "$class$")

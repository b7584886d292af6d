"""The most probable trees, to read and to export."""

import json
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from pymc_forest.analysis.explaining.best_trees import Reading, best_trees
from pymc_forest.analysis.explaining.partitions import (
    Branch,
    Fork,
    Partition,
    Tip,
    structure_of,
    tips,
)
from pymc_forest.arguments import whole_number
from pymc_forest.messages import count, percent, plain
from pymc_forest.posterior.frames import checked_prob
from pymc_forest.posterior.record import Posterior, Record
from pymc_forest.report.text import aligned, leaf_words, path_words, wording
from pymc_forest.specs.structure import Node, structure_to_dict

if TYPE_CHECKING:
    from pymc_forest.report.canvas import Picture

_LEAST_TO_STAND_OUT = 0.25
_RARELY = 5  # so few draws say nothing of a tree's probability


class TopTree:
    """One tree of a posterior, without the splits that send no training row one way.

    Attributes
    ----------
    probability : float
        The share of draws that divide the training rows as this tree does.
    """

    def __init__(
        self,
        fit: Posterior,
        partition: Partition,
        read: Callable[[], dict[Tip, Reading]],
        prob: float,
    ) -> None:
        self.probability = partition.probability
        self._fit, self._read, self._prob = fit, read, prob
        self._root = partition.tree

    @cached_property
    def _readings(self) -> dict[Tip, Reading]:
        return self._read()

    @property
    def structure(self) -> Node:
        """The questions, for ``Tree(structure=...)``. A refit learns the learned leaves again."""
        return structure_of(self._root, self._fit)

    @property
    def frozen_structure(self) -> Node:
        """The same with each leaf given, at its posterior mean. For classes it needs no fit."""
        return structure_of(self._root, self._fit, frozen=True)

    def to_json(self, *, frozen: bool = False) -> str:
        """Return `structure`, or if ``frozen`` then `frozen_structure`, as JSON text.

        Examples
        --------
        >>> pmf.Tree(structure=fit.top_trees()[0].to_json())
        """
        return json.dumps(
            structure_to_dict(self.frozen_structure if frozen else self.structure), indent=2
        )

    def _leaves(self) -> Iterator[tuple[str, Tip, Reading]]:
        for path, tip in tips(self._root):
            yield path_words(self._fit.schema.binarizer, path), tip, self._readings[tip]

    @property
    def leaves(self) -> pd.DataFrame:
        """A line for each leaf: its rows, and their mean or their leading class's probability.

        The figures average all trees of the posterior, as predictions do.
        """
        family, (rules, leaves, own) = self._fit.family, zip(*self._leaves(), strict=True)
        index, columns = pd.Index(rules, name="rule"), [family.quantity, "lower", "upper"]
        table = pd.DataFrame([reading.figures for reading in own], index, columns)
        if family.classes:
            table.insert(0, "class", [family.classes[reading.lead] for reading in own])
        table.insert(0, "rows", [tip.rows for tip in leaves])
        return table

    def rules(self) -> str:
        """Return a line for each leaf: if this holds, then that is the prediction.

        Examples
        --------
        >>> print(fit.top_trees()[0].rules())
        """
        lines, opening = [], "if" if isinstance(self._root, Fork) else "for"
        for rule, tip, reading in self._leaves():
            mean, interval = leaf_words(self._fit, reading)
            lines.append(
                f"{opening} {plain(rule)}: {wording(self._fit, reading.lead)} = {mean} "
                f"({interval}; {count(tip.rows, 'row')})"
            )
        return "\n".join(lines)

    def plot(self) -> "Picture":
        """Return a matplotlib figure of the tree, with yes to the left.

        Examples
        --------
        >>> fit.top_trees(2)[1].plot().savefig("second.svg")
        """
        from pymc_forest.report.drawing import draw_tree

        note = f"{percent(self.probability).capitalize()} of the draws are this tree"
        note += "." if self.probability == 1 else "; the figures average all of them."
        return draw_tree(self._fit, self._root, self._readings, self._prob, note)

    def _cells(self, tip: Tip) -> list[str]:
        fit, reading = self._fit, self._readings[tip]
        name = [plain(fit.family.quantities[reading.lead])] * (len(fit.family.shown) > 1)
        alone = reading._replace(overall=reading.alone, given=bool(tip.given))
        aside = ["{} ({})".format(*leaf_words(fit, alone))] * (self.probability < 1)
        return [f"{tip.rows:,}", *name, *leaf_words(fit, reading), *aside]

    def _lines(self, branch: Branch, words: str, indent: str) -> Iterator[list[str]]:
        if isinstance(branch, Tip):
            yield [words, *self._cells(branch)]
            return
        yield [words]
        binarizer = self._fit.schema.binarizer
        yes, no = (plain(path_words(binarizer, ((branch.question, a),))) for a in (True, False))
        yield from self._lines(branch.yes, f"{indent}├─ {yes}", f"{indent}│  ")
        yield from self._lines(branch.no, f"{indent}└─ {no}", f"{indent}   ")

    def __repr__(self) -> str:
        fit = self._fit
        first, *more = fit.family.shown
        shown = ["likeliest", fit.family.quantity] if more else [wording(fit, first)]
        header = ["", "rows", *shown, f"{100 * self._prob:g}% interval"]
        header += ["if this tree is right"] * (self.probability < 1)
        lines = self._lines(self._root, "all rows", "")
        return aligned([header, *(line + [""] * (len(header) - len(line)) for line in lines)])


class TopTrees(list[TopTree]):
    """A list of the most probable trees, best first. Each is a `TopTree`.

    Attributes
    ----------
    stands_out : bool
        Whether the first has a probability of at least 0.25, and twice that of the second.
    message : str
        That in words.
    """

    def __init__(self, fit: Posterior, k: Any, prob: Any, least_rows: int = 1) -> None:
        k, prob = whole_number("k", k, 1), checked_prob(prob)
        fit = fit.concealed() if least_rows > 1 and isinstance(fit, Record) else fit
        found, drawn, second = best_trees(fit, k, prob, least_rows)
        super().__init__(TopTree(fit, partition, read, prob) for partition, read in found)
        best, first = found[0][0], self[0].probability
        self.stands_out = first >= max(_LEAST_TO_STAND_OUT, 2 * second)
        if drawn == 1:
            self.message = "Every draw divides the rows in this one way."
        elif not self.stands_out and (times := best.draws) < _RARELY:
            self.message = (
                f"No tree stands out: of {drawn:,} drawn, none came up more than "
                f"{count(times, 'time')}, so the first is only an example. Predictions average "
                "them all."
            )
        elif self.stands_out:
            self.message = (
                f"The best tree has probability {percent(first)}, and the next {percent(second)}."
            )
        else:
            self.message = (
                f"No tree stands out: the best has probability {percent(first)} and the next "
                f"{percent(second)}, among {drawn:,} drawn. Predictions average them all."
            )
        if best.least_rows > 1:
            self.message += (
                f" Splits that set fewer than {best.least_rows} rows apart are left out."
            )

    def __repr__(self) -> str:
        trees = (
            f"Tree {rank}, probability {percent(tree.probability)}\n{tree!r}"
            for rank, tree in enumerate(self, 1)
        )
        return "\n\n".join([self.message, *trees])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # IPython would otherwise print a list

"""The most probable trees, to read and to export."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_forest.analysis.partitions import (
    Branch,
    Fork,
    Partition,
    Path,
    Tip,
    partitions,
    structure_of,
    tips,
)
from pymc_forest.arguments import number, whole_number
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.messages import all_of, count, percent, plain
from pymc_forest.posterior.record import Record
from pymc_forest.report.text import aligned, answer_words, span_of, wording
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

    def __init__(self, record: Record, partition: Partition, prob: float) -> None:
        self.probability = partition.probability
        self._record, self._root, self._prob = record, partition.tree, prob

    @property
    def structure(self) -> Node:
        """The questions, for ``Tree(structure=...)``. A refit learns the learned leaves again."""
        return structure_of(self._root, self._record)

    @property
    def frozen_structure(self) -> Node:
        """The same with each leaf given, at its posterior mean. For classes it needs no fit."""
        return structure_of(self._root, self._record, frozen=True)

    def to_json(self, *, frozen: bool = False) -> str:
        """Return `structure`, or `frozen_structure`, as JSON that ``structure=`` takes back."""
        return json.dumps(
            structure_to_dict(self.frozen_structure if frozen else self.structure), indent=2
        )

    @property
    def leaves(self) -> pd.DataFrame:
        """A line for each leaf: its rows, and its mean or its leading class's probability."""
        training, family = self._record.training, self._record.family
        lines = {
            _rule(training.binarizer, path): (tip.rows, *self._estimate(tip))
            for path, tip in tips(self._root)
        }
        columns = ["rows", "class", family.quantity, "lower", "upper"]
        table = pd.DataFrame(list(lines.values()), pd.Index(lines, name="rule"), columns)
        table["class"] = [family.quantities[at] for at in table["class"]]
        return table if family.classes else table.drop(columns="class")

    def rules(self) -> str:
        """Return a line for each leaf: if this holds, then that is the prediction."""
        lines = []
        for path, tip in tips(self._root):
            label, mean = self._estimate(tip)[0], self._figures(tip)[0]
            lines.append(
                f"{'if ' if path else 'for '}{plain(_rule(self._record.training.binarizer, path))}"
                f": {wording(self._record, label)} = {mean} "
                f"({self._range(tip)}; {count(tip.rows, 'row')})"
            )
        return "\n".join(lines)

    def plot(self) -> "Picture":
        """Return a matplotlib figure of the tree, with yes to the left."""
        from pymc_forest.report.drawing import draw_tree

        note = f"{percent(self.probability).capitalize()} of the draws are this tree."
        return draw_tree(self._record, self._root, self._prob, note)

    def _estimate(self, tip: Tip) -> tuple[int, float, float, float]:
        return tip.lead(self._record.plan, self._prob)

    def _figures(self, tip: Tip) -> list[str]:
        return self._record.family.figures(*self._estimate(tip)[1:])

    def _range(self, tip: Tip) -> str:
        return "given" if tip.given else span_of(*self._figures(tip)[1:])

    def _cells(self, branch: Branch) -> list[str]:
        many = len(self._record.family.shown) > 1
        if isinstance(branch, Fork):
            return [""] * (3 + many)
        label, mean = self._estimate(branch)[0], self._figures(branch)[0]
        name = [plain(self._record.family.quantities[label])] * many
        return [f"{branch.rows:,}", *name, mean, self._range(branch)]

    def _lines(self, branch: Branch, words: str, indent: str) -> Iterator[list[str]]:
        yield [words, *self._cells(branch)]
        if isinstance(branch, Fork):
            binarizer = self._record.training.binarizer
            yes, no = (plain(answer_words(binarizer, branch.question, a)) for a in (True, False))
            yield from self._lines(branch.yes, f"{indent}├─ {yes}", f"{indent}│  ")
            yield from self._lines(branch.no, f"{indent}└─ {no}", f"{indent}   ")

    def __repr__(self) -> str:
        record = self._record
        first, *more = record.family.shown
        shown = ["likeliest", record.family.quantity] if more else [wording(record, first)]
        header = ["", "rows", *shown, f"{100 * self._prob:g}% interval"]
        return aligned([header, *self._lines(self._root, "all rows", "")])


def _rule(binarizer: Binarizer, path: Path) -> str:
    """Join a path's answers, without those that later ones imply."""
    columns, kept = binarizer.features.columns, list(path)
    for question, answer in path:
        name = columns[question.feature]
        if binarizer._encoding(name).is_numbered:  # its features do not say which levels pass
            continue
        start = binarizer.feature_slice(name).start
        states = np.array([level.pattern for level in binarizer.levels(name)])
        for (other, _), reply in kept:
            if other != question.feature and columns[other] == name:
                states = states[states[:, other - start] == reply]
        if (states[:, question.feature - start] == answer).all():
            kept.remove((question, answer))
    return all_of([answer_words(binarizer, question, answer) for question, answer in kept])


class TopTrees(list[TopTree]):
    """The most probable trees, best first.

    Attributes
    ----------
    stands_out : bool
        Whether the first has a probability of at least 0.25, and twice that of the second.
    message : str
        That in words.
    """

    def __init__(self, record: Record, k: Any, prob: Any) -> None:
        k, prob = whole_number("k", k, 1), number("prob", prob, 0, 1, ends=False)
        found = partitions(record)
        super().__init__(TopTree(record, partition, prob) for partition in found[:k])
        first, second, *_ = (*(partition.probability for partition in found[:2]), 0.0)
        self.stands_out = first >= max(_LEAST_TO_STAND_OUT, 2 * second)
        if len(found) == 1:
            self.message = "Every draw divides the rows in this one way."
        elif not self.stands_out and (times := found[0].draws) < _RARELY:
            self.message = (
                f"No tree stands out: of {len(found):,} drawn, none came up more than "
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
                f"{percent(second)}, among {len(found):,} drawn. Predictions average them all."
            )

    def __repr__(self) -> str:
        trees = (
            f"Tree {rank}, probability {percent(tree.probability)}\n{tree!r}"
            for rank, tree in enumerate(self, 1)
        )
        return "\n\n".join([self.message, *trees])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # IPython would otherwise print a list

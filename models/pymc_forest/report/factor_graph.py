"""Trees as factor graphs with nested gates, in Graphviz's language."""

import itertools
from collections.abc import Sequence
from typing import Any

import graphviz
import numpy as np

from pymc_forest.analysis.explaining.partitions import Pruner, partitions, structure_of
from pymc_forest.arguments import whole_number
from pymc_forest.posterior.inputs.training import problem_of
from pymc_forest.posterior.record import Record
from pymc_forest.report.text import wrapped
from pymc_forest.specs.structure import Leaf, Learn, Node, Split, condition_of, walk

_OBSERVED = 'style=filled, fillcolor="#d9dee4"'
_WIRE = 'arrowhead=none, color="#0072b2"'
_WITHOUT_DOT = (
    "Drawing a factor graph needs Graphviz's `dot` program (apt, brew or conda install graphviz). "
    "Any Graphviz viewer takes this source:"
)


class FactorGraph(graphviz.Source):  # type: ignore[misc]
    """Graphviz source. A notebook draws it, or without ``dot`` shows it as text and says why."""

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super()._repr_mimebundle_(*args, **kwargs)
        except graphviz.ExecutableNotFound:
            return {"text/plain": f"{_WITHOUT_DOT}\n\n{self.source}"}


def _quoted(text: object, width: int = 22) -> str:
    """Return a label in which nothing is special: Graphviz reads escapes and HTML entities."""
    safe = wrapped(text, width, 4).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + safe.replace("\n", "\\n") + '"'


class _Writer:
    """Collects the statements of the gates, and those that belong outside all of them."""

    def __init__(self, record: Record, depth: int) -> None:
        self.record, self.depth = record, depth
        self.problem = problem_of(record.schema, record.training)
        self.numbers = itertools.count(1)
        self.leaves = itertools.count(1)
        self.top = 0  # the rank of a tree's root within the plate
        self.outside: list[str] = []
        self.edges: list[str] = []

    def gate(self, selector: str, value: str, inside: list[str]) -> list[str]:
        """Return a dashed box that is switched on when the selector has a value."""
        number = next(self.numbers)
        self.edges.append(f"{selector} -> gate{number} [lhead=cluster{number}, arrowhead=none];")
        anchor = f"gate{number} [shape=point, style=invis, width=0];"
        body = [f"style=dashed; labelloc=t; labeljust=l; label={_quoted(value)};", anchor, *inside]
        return _block(f"subgraph cluster{number}", body)

    def subtree(self, node: Node, depth: int = 0) -> list[str]:
        """Return a subtree's statements. Whichever leaf is switched on generates the label."""
        name = f"n{next(self.numbers)}"
        if isinstance(node, Leaf):
            return self._leaf(node, name, depth)
        if isinstance(node, Split) and depth < self.depth and (asked := condition_of(node)):
            sides = (("yes", node.yes), ("no", node.no))
            gates = [self.gate(name, a, self.subtree(side, depth + 1)) for a, side in sides]
            return [f"{name} [label={_quoted(asked.name)}, {_OBSERVED}];", *itertools.chain(*gates)]
        leaves = sum(isinstance(below, Leaf) for _, below in walk(node))
        self.edges.append(f"{name} -> y;")
        return [f'{name} [shape=box, label="gates for\\n{leaves} leaves"];']

    def _leaf(self, leaf: Leaf, name: str, depth: int) -> list[str]:
        plan, family = self.record.plan, self.record.family.distribution
        self.edges.append(f"{name} -> y;")
        if leaf.p is not None:
            given = self.problem.given_leaf(leaf.p)
            family += f"({', '.join(f'{p:.3g}' for p in given[~np.isnan(given)])})"
        else:
            prior = ", ".join(type(variable).__name__ for variable in plan.leaf_variables())
            self.learned(f"θ{next(self.leaves)}", prior, name, self.top + depth)
        return [_factor(name, family)]

    def learned(self, symbol: str, family: str, child: str, rank: int) -> None:
        """Add a variable that all rows share, with its prior, above the plate."""
        self.outside += [
            f'{child}_value [label="{symbol}", shape=circle, width=0.4, margin=0];',
            _factor(f"{child}_prior", family),
        ]
        self.edges += [
            f"{child}_prior -> {child}_value;",
            f"{child}_value -> {child} [{_WIRE}, minlen={rank + 1}];",
        ]


def _factor(name: str, label: str) -> str:
    return (
        f"{name} [shape=box, style=filled, fillcolor=black, fontcolor=white, width=0.3, "
        f"height=0.2, fontsize=9, label={_quoted(label)}];"
    )


def _block(opening: str, body: Sequence[str]) -> list[str]:
    return [f"{opening} {{", *(f"  {line}" for line in body), "}"]


def _is_given(structure: Node) -> bool:
    return not any(
        isinstance(node, Learn) or (isinstance(node, Split) and node.column is None)
        for _, node in walk(structure)
    )


def _shown_trees(record: Record, most: int, least_rows: int) -> tuple[dict[int, Node], str]:
    """Return some of the trees by number, and where they come from."""
    structures, size = record.spec._structures, record.plan.trees
    if record.offers("best tree") and not _is_given(structures[0]):
        best = structure_of(partitions(record, least_rows)[0].tree, record)
        return {0: best}, "The questions are learned: these are the most probable tree's."
    draw, pruner = int(record.draws.log_likelihood.argmax()), Pruner(record, least_rows)
    numbers = sorted(
        np.argsort(-record.weights[draw, : len(structures)], kind="stable")[:most].tolist()
    )
    trees = {
        at: structures[at]
        if _is_given(structures[at]) and least_rows == 1
        else structure_of(pruner.pruned(draw * size + at), record)
        for at in numbers
    }
    note = f"{len(trees)} of {len(structures)} trees are shown." * (len(trees) < len(structures))
    note += f" Splits that set fewer than {least_rows} rows apart are left out." * pruner.has_merged
    learned = not all(_is_given(structures[at]) for at in numbers)
    return trees, note + " Learned questions are those of the best-fitting draw." * learned


def _join(writer: _Writer, trees: dict[int, Node]) -> list[str]:
    """Return the statements that make one outcome of the trees."""
    plan, lines = writer.record.plan, []
    if not plan.tree_axis:
        return writer.subtree(trees[0])
    if plan.selector:  # to average distributions is to pick one of them at random
        lines += ['choice [label="tree"];', _factor("pick", plan.selector)]
        writer.edges.append("pick -> choice;")
        if "weight" in plan.axes():
            writer.learned("w", "Dirichlet", "pick", 0)
        writer.top = 3
    for at, tree in trees.items():
        if plan.selector:
            lines += writer.gate("choice", f"tree {at}", writer.subtree(tree))
        else:
            title = f'style=dotted; labelloc=t; labeljust=l; label="tree {at}";'
            lines += _block(f"subgraph cluster_tree{at}", [title, *writer.subtree(tree)])
    return lines


def factor_graph(record: Record, max_depth: Any, trees: Any, least_rows: int = 1) -> FactorGraph:
    """Return the gates of a tree, or of a forest's heaviest trees, with leaves of so many rows."""
    writer = _Writer(record, whole_number("max_depth", max_depth, 1))
    shown, note = _shown_trees(record, whole_number("trees", trees, 1), least_rows)
    gates = _join(writer, shown)
    plate = [
        f'style=solid; labelloc=b; labeljust=r; label="{len(record.training.response):,} rows";',
        *gates,
        f"y [label={_quoted(record.schema.target.name)}, {_OBSERVED}];",
    ]
    body = [
        'graph [compound=true, fontname="Helvetica", fontsize=11, ranksep=0.35, nodesep=0.2];',
        'node [fontname="Helvetica", fontsize=11, height=0.35, margin="0.06,0.03"];',
        "edge [arrowsize=0.7];",
        *_block("subgraph cluster_rows", plate),
        *writer.outside,
        *writer.edges,
        f"label={_quoted(f'{note} {record.plan.note}'.strip(), 70)};",
    ]
    return FactorGraph("\n".join(_block("digraph", body)) + "\n")

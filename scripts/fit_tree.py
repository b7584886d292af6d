"""One decision tree, from wholly given to wholly learned, as in Model-Based Machine Learning 8.2.

python scripts/fit_tree.py                  # the simulated inbox
python scripts/fit_tree.py --data data/penguins.csv --target species
"""

import argparse
from pathlib import Path

import arviz as az
import pandas as pd

import pymc_forest as pmf

INBOX = Path(__file__).parents[1] / "data" / "inbox.csv"


def reply_tree(first: pmf.Leaf, not_first: pmf.Leaf, not_on: pmf.Leaf) -> pmf.Tree:
    """Is the user on the To line? If so, first on it?"""
    on = pmf.Split("first_on_to_line", yes=first, no=not_first)
    return pmf.Tree(structure=pmf.Split("to_line", yes=on, no=not_on))


def given_trees(table: pd.DataFrame, target: str) -> None:
    print("== A given tree with given leaves needs no data\n")
    emails = pd.DataFrame({"to_line": [1, 1, 0], "first_on_to_line": [1, 0, 0]})
    guess = reply_tree(pmf.Leaf(0.4), pmf.Leaf(0.2), pmf.Leaf(0.05))
    print(emails.assign(p_reply=guess.predict_proba(emails)[1]))

    print("\n== The same questions, with the leaves learned\n")
    model = reply_tree(pmf.Leaf(), pmf.Leaf(), pmf.Leaf())
    print(pmf.fit(table, target, model, random_seed=1).summary(), end="\n\n")


def learned_tree(table: pd.DataFrame, target: str, output: Path) -> None:
    print("== The questions learned too\n")
    fit = pmf.fit(table, target, pmf.Tree(max_depth=4), random_seed=1)
    fit.save(output / "tree.nc")
    print(fit.summary())
    fit.plot("tree").savefig(output / "tree.png")

    print("\n== In ArviZ\n")
    # Node labels mean nothing across draws, so ArviZ gets the variables that do mean something.
    print(az.summary(fit.idata, var_names=fit.var_names, round_to=2))
    trace = az.plot_trace(fit.idata, var_names=["log_likelihood", "leaves"])
    trace.savefig(output / "tree_trace.png")

    print("\n== Do labels drawn from the posterior look like the real ones?\n")
    # On the inbox they do not quite: a few flat leaves miss the gentle rise with body_length.
    print(fit.check())
    fit.plot("checks").savefig(output / "tree_checks.png")
    print(f"\nThe fit and its pictures are in {output}/")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit one Bayesian decision tree, and check it.")
    parser.add_argument("--data", type=Path, default=INBOX, help="default: the simulated inbox")
    parser.add_argument("--target", default="replied", help="the column to predict")
    arguments = parser.parse_args()
    (output := Path("output")).mkdir(exist_ok=True)
    try:
        table = pmf.read_table(arguments.data)
        if arguments.data.resolve() == INBOX.resolve():  # these questions suit no other table
            print(f"Predicting replies to {len(table):,} simulated emails.\n")
            given_trees(table, arguments.target)
        learned_tree(table, arguments.target, output)
    except pmf.InputError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()

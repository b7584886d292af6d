"""Predict a number: a tree to read, a forest to predict with, and intervals for new rows.

python scripts/fit_number.py                # a penguin's mass
python scripts/fit_number.py --data homes.csv --target price
"""

import argparse
from pathlib import Path

import pandas as pd

import pymc_forest as pmf

PENGUINS = Path(__file__).parents[1] / "data" / "penguins.csv"


def analyse(table: pd.DataFrame, target: str, output: Path) -> None:
    held_out = table.sample(frac=0.25, random_state=0)
    train = table.drop(held_out.index)

    print("== A tree to read\n")
    tree = pmf.fit(train, target, pmf.Tree(max_depth=2), random_seed=1)
    print(tree.summary())
    tree.plot().savefig(output / "number_tree.png")

    print("\n== A forest, and both on held-out rows\n")
    forest = pmf.fit(train, target, random_seed=1)
    print(pd.DataFrame({"tree": tree.score(held_out), "forest": forest.score(held_out)}).round(3))

    print("\n== lower and upper bound the mean; the outcome's own interval is wider\n")
    print(forest.predict(held_out.head()).assign(observed=held_out[target]).round(2))

    print(f"\n{forest.check().message}")
    forest.plot("residuals").savefig(output / "number_residuals.png")
    forest.save(output / "number.nc")
    print(f"\nThe forest and the pictures are in {output}/")


def main() -> None:
    parser = argparse.ArgumentParser(description="Predict a number, with intervals.")
    parser.add_argument("--data", type=Path, default=PENGUINS, help="default: the penguins")
    parser.add_argument("--target", default="body_mass_g", help="the column to predict")
    arguments = parser.parse_args()
    (output := Path("output")).mkdir(exist_ok=True)
    try:
        analyse(pmf.read_table(arguments.data), arguments.target, output)
    except pmf.InputError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()

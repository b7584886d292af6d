"""Predict a count with an exposure, and let a check choose the family.

python scripts/fit_counts.py                # claims per year insured, on simulated policies
python scripts/fit_counts.py --data wards.csv --target falls --exposure bed_days
"""

import argparse
from pathlib import Path

import pandas as pd

import pymc_forest as pmf

POLICIES = Path(__file__).parents[1] / "data" / "policies.csv"


def analyse(table: pd.DataFrame, target: str, exposure: str, output: Path) -> None:
    options = {"exposure": exposure, "random_seed": 1}

    print("== A Poisson tree: each leaf is a rate\n")
    tree = pmf.fit(table, target, pmf.Tree(max_depth=2), family="poisson", **options)
    print(tree.summary(), tree.check().message, sep="\n\n")
    tree.plot("rootogram").savefig(output / "counts_poisson.png")

    print("\n== A negative binomial forest\n")
    forest = pmf.fit(table, target, family="negative_binomial", **options)
    print(forest.check().message, end="\n\n")
    print(pmf.compare({"tree": tree, "forest": forest})[["elpd", "elpd_diff", "dse"]].round(1))
    forest.plot("rootogram").savefig(output / "counts_negative_binomial.png")

    print(f"\n== Each row's count if its {exposure} were 1\n")
    print(forest.predict(table.head().assign(**{exposure: 1})).round(2))
    forest.save(output / "counts.nc")
    print(f"\nThe forest and the pictures are in {output}/")


def main() -> None:
    parser = argparse.ArgumentParser(description="Predict a count with an exposure.")
    parser.add_argument("--data", type=Path, default=POLICIES, help="default: simulated policies")
    parser.add_argument("--target", default="claims", help="the column to predict")
    parser.add_argument("--exposure", default="years", help="the column that multiplies the rate")
    arguments = parser.parse_args()
    (output := Path("output")).mkdir(exist_ok=True)
    try:
        analyse(pmf.read_table(arguments.data), arguments.target, arguments.exposure, output)
    except pmf.InputError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()

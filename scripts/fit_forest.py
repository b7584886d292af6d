"""Three forests against one tree, judged on rows that none of them saw.

python scripts/fit_forest.py                # the simulated inbox
python scripts/fit_forest.py --data data/breast_cancer.csv --target diagnosis
"""

import argparse
from pathlib import Path

import pandas as pd

import pymc_forest as pmf

INBOX = Path(__file__).parents[1] / "data" / "inbox.csv"
MODELS = {
    "tree": pmf.Tree(),
    "forest": pmf.Forest(),  # averages its trees' probabilities
    "bagged": pmf.BaggedForest(),  # the same, but each tree learns alone, from part of the table
    "product": pmf.ProductForest(),  # adds its trees' log-odds
}


def compare_models(table: pd.DataFrame, target: str, output: Path) -> None:
    train = table.sample(frac=0.75, random_state=1)
    fits = {}
    for name, model in MODELS.items():
        print(f"Fitting {type(model).__name__} to {len(train):,} rows")
        fits[name] = pmf.fit(train, target, model, random_seed=1)
    held_out = table.drop(train.index)
    held_out = held_out[held_out[target].isin(fits["tree"].classes)]  # those that have a label

    print(f"\n== On {len(held_out):,} held-out rows\n")
    results = pd.DataFrame({name: fit.score(held_out) for name, fit in fits.items()}).T
    print(results[["log_loss", "accuracy"]].round(3))

    print("\n== By leave-one-out cross-validation, which needs no held-out rows\n")
    joint = {name: fit for name, fit in fits.items() if name != "bagged"}
    print(pmf.compare(joint)[["elpd", "elpd_diff", "dse", "weight"]].round(2))
    print("\nBagged trees are no joint posterior, so they have this instead.")
    print(fits["bagged"].out_of_bag())

    print("\n== What the product forest learned\n")
    fit = fits["product"]
    fit.save(output / "forest.nc")
    print(fit.summary())
    print(f"\n{fit.check().message}\n\n{fit.predict(held_out.head()).round(3)}")
    fit.plot("importance").savefig(output / "forest_importance.png")
    for rank, column in enumerate(fit.importance().index[:4], 1):
        fit.plot("partial_dependence", column).savefig(output / f"forest_effect_{rank}.png")
    print(f"\nThe fit and its pictures are in {output}/")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit three forests and a tree, and compare them.")
    parser.add_argument("--data", type=Path, default=INBOX, help="default: the simulated inbox")
    parser.add_argument("--target", default="replied", help="the column to predict")
    arguments = parser.parse_args()
    (output := Path("output")).mkdir(exist_ok=True)
    if arguments.data == INBOX:
        print("Predicting replies to simulated emails.\n")
    try:
        compare_models(pmf.read_table(arguments.data), arguments.target, output)
    except pmf.InputError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()

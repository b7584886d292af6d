"""Walk through a saved fit with ArviZ: convergence, a predictive check, and LOO.

python scripts/check_fit.py reply.nc --out checks
"""

import argparse
from pathlib import Path

import arviz as az
import matplotlib as mpl

import pymc_forest as pmf


def main() -> None:
    parser = argparse.ArgumentParser(description="Check a saved fit with ArviZ.")
    parser.add_argument("fit", type=Path, help="a file from fit.save or `pymc-forest fit`")
    parser.add_argument("--out", type=Path, default=Path("output"), help="a folder for pictures")
    arguments = parser.parse_args()
    try:
        fit = pmf.load(arguments.fit)
    except pmf.InputError as error:
        parser.error(str(error))
    arguments.out.mkdir(parents=True, exist_ok=True)
    mpl.use("agg")
    mpl.rcParams["text.parse_math"] = False  # a column's name is no formula

    # A node's label means nothing across draws, so ArviZ gets only the derived variables.
    print(fit.diagnostics(), end="\n\n")
    print(az.summary(fit.idata, var_names=fit.var_names).to_string(), end="\n\n")
    az.plot_trace(fit.idata, var_names=["log_likelihood"]).savefig(arguments.out / "trace.png")

    # Could the model have produced these labels?
    print(fit.check(), end="\n\n")
    fit.plot("checks").savefig(arguments.out / "rates.png")
    data_type = "binary" if len(fit.classes) == 2 else "categorical"
    calibration = az.plot_ppc_pava(fit.posterior_predictive(), data_type=data_type)
    calibration.savefig(arguments.out / "calibration.png")

    # How well would it predict rows that it has not seen?
    print(fit.out_of_bag() if isinstance(fit.spec, pmf.BaggedForest) else fit.loo())
    print(f"\nThe pictures are in {arguments.out}.")


if __name__ == "__main__":
    main()

"""Fit times to an event, check the fit, and compare two treatments.

python scripts/fit_survival.py    # on simulated patients, whose curves cross
"""

from pathlib import Path

import pandas as pd

import pymc_forest as pmf

PATIENTS = Path(__file__).parents[1] / "data" / "patients.csv"


def main() -> None:
    (output := Path("output")).mkdir(exist_ok=True)
    print("== Simulated patients. More positive nodes may only shorten survival\n")
    model = pmf.ProductForest(monotone={"nodes": -1})
    fit = pmf.fit(PATIENTS, "months", model, event="status", random_seed=1)
    print(fit.summary(), fit.check().message, fit.score().round(3).to_string(), sep="\n\n")

    print("\n== One patient, under either treatment\n")
    new = pd.DataFrame({"age": 70, "nodes": 6, "sex": "male", "treatment": ["drugs", "surgery"]})
    new.index = new["treatment"]
    print(fit.predict(new).round(1))

    print("\n== What surgery adds to survival, on average over all patients\n")
    for months in (12, 72):
        change = fit.contrast("treatment", "drugs", "surgery", time=months)
        effect, lower, upper = (float(change[part]) for part in ("effect", "lower", "upper"))
        print(f"At {months} months: {effect:+.2f} ({lower:+.2f} to {upper:+.2f})")

    fit.plot("survival", rows=new).savefig(output / "survival.png")
    fit.plot("kaplan_meier").savefig(output / "kaplan_meier.png")
    fit.report(output / "survival.html")
    print(f"\nThe report and the pictures are in {output}/")


if __name__ == "__main__":
    main()

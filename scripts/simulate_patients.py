"""Write data/patients.csv: a simulated study of survival after surgery or drugs."""

from pathlib import Path

import numpy as np
import pandas as pd


def simulate(rows: int = 900, seed: int = 1) -> pd.DataFrame:
    """Surgery is riskier at first, and better later. Sex does nothing."""
    rng = np.random.default_rng(seed)
    patients = pd.DataFrame(
        {
            "age": rng.normal(62, 10, rows).clip(30, 90).astype(int),
            "nodes": rng.negative_binomial(0.8, 0.15, rows),
            "sex": rng.choice(["female", "male"], rows),
            "treatment": rng.choice(["drugs", "surgery"], rows),
        }
    )
    operated = patients["treatment"] == "surgery"
    risk = 0.35 * np.log1p(patients["nodes"]) + 0.03 * (patients["age"] - 60).clip(0)
    times = np.exp(4.8 + 0.45 * operated - risk) * rng.weibull(np.where(operated, 0.8, 1.8))
    ends = rng.uniform(12, 96, rows)
    return patients.assign(
        months=np.minimum(times, ends).round(1), status=np.where(times <= ends, "dead", "alive")
    )


if __name__ == "__main__":
    simulate().to_csv(Path(__file__).parents[1] / "data" / "patients.csv", index=False)

"""Write data/policies.csv: simulated motor policies, with the number of claims on each."""

from pathlib import Path

import numpy as np
import pandas as pd

DISPERSION = 1.5


def claim_rate(policies: pd.DataFrame) -> np.ndarray:
    """Return the true mean number of claims a year. The colour does nothing."""
    young, powerful = policies["driver_age"] < 25, policies["engine_kw"] > 110
    log_rate = 0.7 * young + 0.8 * (young & powerful) + 0.5 * (policies["area"] == "city")
    return np.exp(log_rate + 0.4 * np.log(policies["engine_kw"] / 80) - 1.2).to_numpy()


def simulate(rows: int = 1500, seed: int = 1) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    policies = pd.DataFrame(
        {
            "driver_age": 18 + rng.gamma(2, 11, rows).clip(0, 67).astype(int),
            "engine_kw": rng.lognormal(4.45, 0.35, rows).astype(int),
            "area": rng.choice(["city", "town", "country"], rows, p=[0.4, 0.35, 0.25]),
            "colour": rng.choice(["black", "blue", "red", "white"], rows),
            "years": rng.uniform(0.25, 6, rows).round(2),
        }
    )
    mean = claim_rate(policies) * policies["years"]
    return policies.assign(claims=rng.negative_binomial(DISPERSION, 1 / (1 + mean / DISPERSION)))


if __name__ == "__main__":
    simulate().to_csv(Path(__file__).parents[1] / "data" / "policies.csv", index=False)

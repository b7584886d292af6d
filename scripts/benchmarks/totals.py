"""How often the 90% interval of a portfolio's total holds the total that then comes.

    python scripts/benchmarks/totals.py [--portfolios 100]

Each portfolio is simulated: 1,000 policies to learn from and 1,000 to predict. Claims are Poisson
and their sizes log-normal, which no family of ours is. The fits are short.
"""

import argparse

import numpy as np
import pandas as pd
from suite import quiet, start

import pymc_forest as pmf

ROWS, SHORT = 1000, {"chains": 2, "draws": 100, "tune": 100, "sweeps": 1, "cores": 1}


def policies(rng: np.random.Generator) -> pd.DataFrame:
    age, power = rng.integers(18, 80, ROWS), rng.uniform(40, 200, ROWS)
    city, years = rng.random(ROWS) < 0.4, rng.uniform(0.2, 1, ROWS)
    claims = rng.poisson(0.25 * years * np.exp(0.7 * (age < 28) + 0.4 * city))
    sizes = rng.lognormal(6.5 + power / 200, 1, (claims.max(), ROWS))
    loss = sizes.sum(axis=0, where=np.arange(len(sizes))[:, None] < claims).round(2)
    return pd.DataFrame({"age": age, "power": power, "city": city, "years": years, "loss": loss})


def share_below(seed: int) -> float:
    """Return the predicted probability of a smaller total than the real one."""
    train, new = map(policies, [np.random.default_rng(seed)] * 2)
    with quiet():
        fit = pmf.fit(train, "loss", exposure="years", random_seed=seed, **SHORT)
    return float((fit.predict_outcomes(new).sum("row") < new["loss"].sum()).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--portfolios", type=int, default=100)
    portfolios = parser.parse_args().portfolios
    start()
    shares = np.array([share_below(seed) for seed in range(portfolios)])
    low, high = np.mean(shares < 0.05), np.mean(shares > 0.95)
    print(f"{1 - low - high:.0%} are inside; {low:.0%} are below, and {high:.0%} above.")


if __name__ == "__main__":
    main()

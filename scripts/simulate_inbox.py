"""Simulate an inbox whose reply probabilities are known, and write it as a table.

    python scripts/simulate_inbox.py            # rewrites data/inbox.csv

`reply_probability` is the truth that a fitted model can be held against.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

SENDERS = {"colleague": 0.45, "client": 0.2, "supplier": 0.15, "newsletter": 0.2}
TYPICAL_LENGTH = 400
TOO_LONG = 1500


def reply_probability(emails: pd.DataFrame) -> NDArray[np.float64]:
    """Return each email's true probability of a reply.

    A small tree sets the probability for an email of typical length. The log-odds then rise
    gently with the body's length, and fall by 2.5 in one step above 1,500 characters.
    `subject_length` does nothing, and `has_attachments` and `sender` matter in one branch each.
    """
    to_line, first, manager, attached = (
        emails[name].to_numpy() == 1
        for name in ("to_line", "first_on_to_line", "from_manager", "has_attachments")
    )
    client = emails["sender"].to_numpy() == "client"
    leaf = np.where(
        to_line,
        np.where(
            first,
            np.where(manager, 0.9, np.where(client, 0.75, 0.45)),
            np.where(attached, 0.4, 0.15),
        ),
        np.where(manager, 0.25, 0.04),
    )
    length = emails["body_length"].to_numpy(dtype=float)
    shift = 0.5 * np.log(length / TYPICAL_LENGTH) - 2.5 * (length > TOO_LONG)
    return np.asarray(expit(logit(leaf) + shift), dtype=float)


def simulate(rows: int = 3000, seed: int = 1) -> pd.DataFrame:
    """Return `rows` simulated emails, each with whether it was replied to."""
    rng = np.random.default_rng(seed)
    sender = rng.choice(list(SENDERS), size=rows, p=list(SENDERS.values()))
    to_line = rng.random(rows) < np.where(sender == "newsletter", 0.3, 0.7)
    length = rng.lognormal(np.log(TYPICAL_LENGTH) + 0.3, 1.0, rows)
    emails = pd.DataFrame(
        {
            "to_line": to_line.astype(int),
            "first_on_to_line": (to_line & (rng.random(rows) < 0.6)).astype(int),
            "from_manager": ((sender == "colleague") & (rng.random(rows) < 0.4)).astype(int),
            "has_attachments": (rng.random(rows) < 0.3).astype(int),
            "body_length": np.ceil(length).astype(int),
            "subject_length": 5 + rng.poisson(rng.gamma(4, 8, rows)),
            "sender": sender,
        }
    )
    return emails.assign(replied=(rng.random(rows) < reply_probability(emails)).astype(int))


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate an inbox with a known truth.")
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "data/inbox.csv")
    arguments = parser.parse_args()
    simulate(arguments.rows, arguments.seed).to_csv(arguments.out, index=False, lineterminator="\n")
    print(f"Wrote {arguments.rows:,} simulated emails to {arguments.out}")


if __name__ == "__main__":
    main()

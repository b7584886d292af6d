"""How good probabilities (row, class) are, given each row's class as a number."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.graphs.plans import BaggedPlan
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.trees import LOWEST


def log_loss(probabilities: Floats, labels: Ints) -> float:
    """Return the mean negative log-probability of the labels, in nats."""
    return float(-np.log(probabilities[np.arange(len(labels)), labels].clip(LOWEST)).mean())


def accuracy(probabilities: Floats, labels: Ints) -> float:
    """Return the share of rows whose likeliest class is their own."""
    return float((probabilities.argmax(axis=1) == labels).mean())


def auc(probabilities: Floats, labels: Ints) -> float:
    """Return the area under the ROC curve, or NaN if the labels are all of one class.

    With more than two classes it is the mean, over those present, of each against the rest.
    """
    present = np.unique(labels)
    if len(present) < 2:
        return np.nan
    areas = []
    for label in present[1:] if probabilities.shape[1] == 2 else present:
        own, ranks = labels == label, pd.Series(probabilities[:, label]).rank().to_numpy()
        areas.append((ranks[own].mean() - (own.sum() + 1) / 2) / (~own).sum())
    return float(np.mean(areas))


@dataclass(frozen=True, repr=False)
class OutOfBag:
    """Scores of each training row, as predicted by the trees that never saw it.

    Attributes
    ----------
    log_loss, accuracy : float
    rows : int
        The rows scored.
    left_out : int
        The rows that every tree saw, which have no such prediction.
    """

    log_loss: float
    accuracy: float
    rows: int
    left_out: int

    def __repr__(self) -> str:
        rest = f" ({self.left_out:,} more are in every bag)" if self.left_out else ""
        return (
            f"Out of bag: log loss {self.log_loss:.3f}, accuracy {self.accuracy:.3f}, "
            f"on {self.rows:,} rows{rest}."
        )


def unseen_by(record: Record) -> Bools | None:
    """Mark (row, tree) where a tree never saw a row; None if every tree saw every row."""
    plan = record.plan
    return ~plan.in_bag.T if isinstance(plan, BaggedPlan) and not plan.in_bag.all() else None


def out_of_bag(record: Record, draws: int | None = None) -> OutOfBag:
    """Score a bagged forest on the rows outside each tree's bag."""
    if record.plan.is_joint:
        raise InputError(
            f"Only a BaggedForest has out-of-bag rows, and this is a {type(record.spec).__name__}."
            " Use loo()."
        )
    if (unseen := unseen_by(record)) is None:
        raise InputError("Every tree saw every row, so none is out of bag. Lower row_fraction.")
    kept, training = unseen.any(axis=1), record.training
    mean = Predictor.of(record, draws).mean(training.features[kept], seen=unseen[kept])
    labels = training.labels[kept]
    return OutOfBag(log_loss(mean, labels), accuracy(mean, labels), len(labels), int((~kept).sum()))

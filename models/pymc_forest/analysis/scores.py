"""Scores of a bagged forest on the rows that its trees never saw."""

from dataclasses import dataclass

from pymc_forest.errors import InputError
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record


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


def out_of_bag(record: Record, draws: int | None = None) -> OutOfBag:
    """Score a bagged forest on the rows outside each tree's bag."""
    record.require("out-of-bag rows")
    if (unseen := record.plan.unseen()) is None:
        raise InputError("Every tree saw every row, so none is out of bag. Lower row_fraction.")
    kept, training = unseen.any(axis=1), record.training
    mean = Predictor.of(record, draws).mean(training.features[kept], seen=unseen[kept])
    scores = record.family.scores(mean, training.response[kept])
    return OutOfBag(
        float(scores["log loss"]), float(scores["accuracy"]), len(mean), int((~kept).sum())
    )

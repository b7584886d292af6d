"""Fixed samples of a fit's training rows."""

from pymc_forest.families.response import sample_copies, sample_rows
from pymc_forest.kernels.arrays import Ints
from pymc_forest.posterior.record import Record

CHECKED_ROWS = 20_000  # the most that a check of the training rows looks at


def unweighted_rows(record: Record, most: int) -> Ints:
    """Return a fixed sample of the training rows, each as likely whatever its weight."""
    return sample_rows(len(record.training.response), most)


def weighted_rows(record: Record, most: int) -> Ints:
    """Return such a sample in which a row appears by its weight, and then counts once."""
    return sample_copies(record.training.response, most)

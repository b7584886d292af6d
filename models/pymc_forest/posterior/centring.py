"""A term without its level, which the data do not tell from a model's intercept."""

from dataclasses import replace

from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record


def centred(record: Record) -> Record:
    """Take from each draw of a term its mean over the training rows."""
    blocks = Predictor.of(record).blocks(record.training.features)
    mean = sum(block.sum(axis=(1, 2)) for _, block in blocks) / len(record.training.features)
    trees, shift = record.draws.trees, mean / record.weights.sum(axis=1)
    leaf = trees.leaf - shift[trees.leaf_places[0] // record.plan.trees]
    return replace(record, draws=replace(record.draws, trees=replace(trees, leaf=leaf)))

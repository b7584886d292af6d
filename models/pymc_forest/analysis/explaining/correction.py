"""Correct the average effect of a column for what the prior has shrunk away.

A prior that suits predictions draws an effect towards 0, and credits it with some of what it takes
from the confounders. The errors that this leaves show in each arm's residuals, once the arm is
weighted to resemble the rows of interest. So each draw of the model's mean m becomes

    mean(m₁ - m₀)  +  Σ α₁ (y - m₁)  -  Σ α₀ (y - m₀),

which is right if either m or the weights α are. A Bayesian bootstrap of α gives the sums' error.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_forest.analysis.columns import keys_of
from pymc_forest.analysis.explaining.propensity import Population
from pymc_forest.analysis.explaining.study import FEW_VALUES, RARE_ROWS, Study
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Stream

_FOUND = 0.9  # of a table's rows must be training rows, for it to count as some of those
_BY_CHANCE = 3.0  # standard deviations by which such rows' share in an arm may miss its propensity


def can_be_corrected(study: Study) -> bool:
    """Say whether there are outcomes, and arms whose rows have just the values in question."""
    if study.record.embedding or study.column.scale > FEW_VALUES:
        return False
    own = study.rows.features[:, study.column.span]
    pairs = zip(study.settings, study.arms, strict=True)
    return all(not each.lack and (own[arm] == each.pattern).all() for each, arm in pairs)


def membership(study: Study, rows: Population) -> Floats | None:
    """Return the share of each training row that is among some rows, or None if those are new.

    Rows are matched by their features, so training rows that look alike get the same share.
    """
    if rows is study.rows:
        return np.ones(len(rows.weights))
    patterns, _ = pd.factorize(np.r_[keys_of(study.rows.features), keys_of(rows.features)])
    known, asked = np.split(patterns, [len(study.rows.weights)])
    there = np.bincount(known, study.rows.weights, patterns.max() + 1)
    if np.average(there[asked] > 0, weights=rows.weights) < _FOUND:
        return None
    return np.asarray(np.bincount(asked, rows.weights, len(there))[known] / there[known])


def balancing(study: Study, rows: Population, member: Floats | None, among: Bools) -> Floats:
    """Return weights (arm, training row) under which each arm resembles some rows.

    Only training rows that are marked in ``among`` are used. If too few are, all weights are 0.
    """
    weights, found = study.rows.weights, np.zeros(study.arms.shape)
    arms = study.arms & among
    if min(arms @ weights) < RARE_ROWS or rows.weights.sum() < 2 * RARE_ROWS:
        return found
    own = weights * (0 if member is None else member)
    chances = study.propensities
    # Are the rows spread over the arms as their propensities say, but for chance?
    misses, variances = (arms - chances) @ own, (chances * (1 - chances)) @ (own * own / weights)
    is_fair = own.any() and (misses**2 <= _BY_CHANCE**2 * variances / study.contrasting.worth).all()
    for arm, chance, out in zip(arms, chances, found, strict=True):
        if is_fair:  # the rows were picked by their other columns
            ratio = own[arm] / weights[arm] / chance[arm].clip(1e-12)
        elif own.any() and not own[~arm].any():  # they are of this arm, as the treated are
            ratio = own[arm] / weights[arm]
        else:  # learn how these rows differ from the arm's
            others = study.rows.taking(arm)
            ratio = np.exp(study.contrasting.log_odds(rows, others)(others).clip(-30, 30))
        if (size := weights[arm] @ (ratio > 0)) < RARE_ROWS:
            return 0 * found
        # No row may count for more than the root of their number, times the average row.
        out[arm] = weights[arm] * ratio.clip(max=weights[arm] @ ratio / np.sqrt(size))
    return found


def corrections(study: Study, predictor: Predictor, weights: sparse.csr_array) -> Floats:
    """Return weighted means (draw, line, quantity) of the residuals, for one unit of exposure.

    ``weights`` is (line, training row): each line is one arm, weighted for one set of rows. A draw
    is the residuals' mean (``errors``), plus how far a bootstrap moves that mean (``doubt``). The
    bootstrap's random weights (``luck``) go to whole groups, if those are what is independent.
    """
    record, family, used = study.record, study.record.family, np.unique(weights.indices)
    response, by_row = record.training.response[used], weights[:, used].tocsc()
    features = study.anonymous(study.rows.features[used])
    rng, draws = Stream.BOOTSTRAP.of(record.run.seed), len(predictor.picks)
    copies, units = response.weights / response.left_out, study.units
    if units is not None:
        units = np.unique(units[used], return_inverse=True)[1]
        of_units: np.ndarray = rng.standard_exponential((draws, units.max() + 1), np.float32)
    sums = np.zeros((weights.shape[0], draws, 4, len(family.shown)))
    for rows, block in predictor.distributions(features, response.exposure):
        if units is None:
            luck = rng.standard_gamma(copies[rows], (draws, len(copies[rows]))) / copies[rows]
        else:
            luck = of_units[:, units[rows]]
        mean, luck = block.mean(), luck[..., None]
        errors = family.surprises(block, response.values[rows], record.training.response)
        noise = (family.observed(block.replicate(rng)) - mean) / np.sqrt(copies[rows, None])
        exposure = np.broadcast_to(luck * response.exposures[rows, None], mean.shape)
        terms = np.stack([errors, noise, luck * errors, exposure], axis=2).swapaxes(0, 1)
        sums += (by_row[:, rows] @ terms.reshape(len(terms), -1)).reshape(sums.shape)
    errors, noise, lucky, exposure = sums.transpose(2, 1, 0, 3)
    total = (by_row @ response.exposures)[:, None]
    errors, noise = errors / total, noise / total
    doubt = (lucky / exposure - errors) * _small_sample_factors(by_row, copies, units)[:, None]
    doubt, noise = doubt - doubt.mean(axis=0), noise - noise.mean(axis=0)
    # An arm with no events has residuals that are all alike. The model's own noise fills that gap.
    seen, expected = (np.square(own).sum(axis=(0, 2)) for own in (doubt, noise))
    return np.asarray(
        errors + doubt + np.sqrt((1 - seen / expected.clip(1e-300)).clip(0))[:, None] * noise
    )


def _small_sample_factors(
    weights: sparse.csc_array, copies: Floats, units: np.ndarray | None
) -> Floats:
    """Return by what to widen each line's bootstrap, whose units' effective number is n.

    The bootstrap of a mean has only (n - 1) / (n + 1) of that mean's variance.
    """
    if units is None:
        squares = weights.power(2) @ (1 / copies)
    else:
        rows = np.arange(len(units))
        squares = (weights @ sparse.csr_array((np.ones(len(rows)), (rows, units)))).power(2).sum(1)
    n = np.maximum(weights.sum(axis=1) ** 2 / squares, 2)
    return np.asarray(np.sqrt((n + 1) / (n - 1)))

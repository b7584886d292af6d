"""Judge a trial's forecasts: by their scores, and by whether their means can be trusted.

Noise that varies, or has long tails, lets a fit heed some rows less. That pulls the means towards
the mode, and can take a small group's real difference for noise. Constant noise does neither, so it
is the reference.
"""

import numpy as np
from scipy.special import kl_div, stdtr

from pymc_forest.choosing.trial import Forecast, Trial
from pymc_forest.kernels.arrays import Bools, Floats

_CLEAR = 2.0  # standard errors
_LUCK = 3.0  # nats in all: the Monte Carlo error of a comparison between such short chains
_MOST_GAIN = 5.0  # nats of one row, so that a few rows neither decide nor hide a difference
_NOISIEST = (1, 0.25, 0.05)  # shares of the rows, whose residuals must add up
_SUM_ERRORS, _OF_TOTAL = 2.5, 0.03  # how much further off than the reference's they may be
_SKEWED = 3.0  # standard errors from median to mean; a pull is then likely, so one error is enough
_SQUARES = 1.15  # times the reference's squared error
_LARGE_EFFECT, _HUGE_EFFECT = 2.0, 5.0  # standard deviations of the noise
_QUIET_ROWS = 20


def is_clearly_better(trial: Trial, first: Forecast, second: Forecast) -> bool:
    """Say whether the first gives held-out outcomes more probability, by more than chance."""
    rows = np.concatenate(trial.fitted)
    gains = (first.log_probability - second.log_probability)[rows].clip(-_MOST_GAIN, _MOST_GAIN)
    gains *= trial.response.weights[rows] / trial.response.weights[rows].mean()
    return bool(gains.sum() > _CLEAR * np.hypot(gains.std() * len(rows) ** 0.5, _LUCK))


def counts_better(trial: Trial, first: Forecast, second: Forecast) -> bool:
    """Say whether the first gives held-out counts more probability, and clearly better means."""
    values, weights = trial.response.values, trial.response.weights
    rows = np.concatenate(trial.fitted)
    gain = weights[rows] @ (first.log_probability - second.log_probability)[rows]
    closer = weights * (kl_div(values, second.mean) - kl_div(values, first.mean))
    return bool(gain > 0 and _errors_above_zero(closer) > _CLEAR)


def _errors_above_zero(terms: Floats) -> float:
    return float(terms.mean() * len(terms) ** 0.5 / (terms.std() or np.inf))


def keeps_the_means(trial: Trial, own: Forecast, reference: Forecast) -> bool:
    """Say whether a forecast's means are as good as the reference's, in total and in groups."""
    values, weights = trial.response.values, trial.response.weights
    missed, usual = (abs(weights @ (values - each.mean)) for each in (own, reference))
    if values.min() >= 0 and missed - usual > _OF_TOTAL * (weights @ values):
        return False
    errors, others = ((values - each.mean) / reference.spread for each in (own, reference))
    # The fits' own errors do not shrink with the rows that they only predict.
    widening = (len(values) / sum(map(len, trial.fitted))) ** 0.5
    is_skewed = abs(_errors_above_zero(others - np.median(others))) > _SKEWED
    margins = widening * np.array([1 if is_skewed else _SUM_ERRORS, _SUM_ERRORS, _SUM_ERRORS])
    noisiest = np.argsort(-own.spread / reference.spread, kind="stable")
    for share, margin in zip(_NOISIEST, margins, strict=True):
        rows = noisiest[: round(share * len(values))]
        terms, usual = weights[rows] * errors[rows], abs(weights[rows] @ others[rows])
        if abs(terms.sum()) - usual > margin * np.linalg.norm(terms):
            return False
    worse = _errors_above_zero(weights * (errors**2 - _SQUARES * others**2)) > 1
    return not worse and not _misses_a_group(trial.features, errors, others)


def _misses_a_group(features: Bools, errors: Floats, others: Floats) -> bool:
    """Look for rows that share an answer and an error, which is large beside their own scatter.

    There are many groups, so it takes strong evidence. If the ``others`` miss the group as well, as
    they do one that neither fit has seen, it must be beyond doubt.
    """
    (rows, mean, sd), usual = _by_answer(features, errors), _by_answer(features, others)[1]
    large = (rows >= 3) & (np.abs(mean) > _LARGE_EFFECT)
    rows, mean, sd, usual = (np.abs(part[large]) for part in (rows, mean, sd, usual))
    chance = 2 * stdtr(rows - 1, -mean * np.sqrt(rows) / sd.clip(1e-9))
    allowed = np.where(mean > 1.25 * usual, np.where(mean > _HUGE_EFFECT, 1e-2, 1e-4), 1e-6)
    return bool((chance < allowed).any())


def quietest(features: Bools, values: Floats) -> float:
    """Return the least standard deviation, other than 0, among rows that share an answer."""
    known = ~np.isnan(values)
    if known.sum() < _QUIET_ROWS:
        return 0.0
    rows, _, sd = _by_answer(features[known], values[known] - values[known].mean())
    whole = float(values[known].std())
    return float(sd.min(initial=whole, where=(rows >= _QUIET_ROWS) & (sd > 1e-6 * whole)))


def _by_answer(features: Bools, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the number, mean and standard deviation of the values on each side of each feature."""
    powers = np.vander(values, 3, increasing=True)
    yes = np.array([np.einsum("r,rf->f", power, features) for power in powers.T])
    rows, sums, squares = np.hstack([yes, powers.sum(axis=0)[:, None] - yes])
    mean = sums / rows.clip(1)
    return rows, mean, np.sqrt((squares - sums * mean).clip(0) / (rows - 1).clip(1))

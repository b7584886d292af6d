"""Rank-normalised split R-hat and effective sample sizes, of many quantities at once.

They are ArviZ's figures (Vehtari and others, 2021). ArviZ takes one quantity at a time, which would
cost a small fit as long as its sampling. Every argument is (quantity, chain, draw).
"""

import numpy as np

from pymc_forest.kernels.arrays import Floats


def r_hat_and_ess(values: Floats) -> tuple[Floats, Floats]:
    """Return the greater of the bulk's and the tails' R-hat, and the bulk's ESS."""
    halves = _halves(values)
    bulk = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
    # The second is undefined for two equally common values.
    return np.fmax(_r_hat(bulk), _r_hat(folded)), _ess(bulk)


def quantile_ess(values: Floats, share: float) -> Floats:
    """Return the ESS of a quantile."""
    below = values <= np.quantile(values, share, axis=(1, 2), keepdims=True)
    return _ess(_halves(below).astype(float))


def _halves(values: np.ndarray) -> np.ndarray:
    half = values.shape[2] // 2
    return np.concatenate([values[..., :half], values[..., -half:]], axis=1)


def _normal_scores(values: Floats) -> Floats:
    from scipy.special import ndtri
    from scipy.stats import rankdata

    ranks = rankdata(values.reshape(len(values), -1), axis=1)
    return np.asarray(ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4)).reshape(values.shape))


def _variances(values: Floats) -> tuple[Floats, Floats]:
    """Return the variance within a chain, and the estimate of the posterior's."""
    within, draws = values.var(axis=2, ddof=1).mean(axis=1), values.shape[2]
    return within, within * (draws - 1) / draws + values.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(values: Floats) -> Floats:
    within, whole = _variances(values)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(whole / within)


def _ess(values: Floats) -> Floats:
    """Add up pairs of autocorrelations while they are positive, and let none exceed the last."""
    from scipy import fft

    (size, chains, draws), (within, whole) = values.shape, _variances(values)
    length = fft.next_fast_len(2 * draws, real=True)
    power = np.abs(fft.rfft(values - values.mean(axis=2, keepdims=True), length)) ** 2
    covariance = fft.irfft(power.mean(axis=1), length)[:, :draws] / draws
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = 1 - (within[:, None] - covariance) / whole[:, None]
    correlation[:, 0], last = 1, max((draws - 3) // 2, 0)
    pairs = correlation[:, : 2 * last].reshape(size, last, 2).sum(axis=2)
    counted = np.logical_and.accumulate(pairs > 0, axis=1)
    even, odd = (correlation[np.arange(size), 2 * counted.sum(axis=1) + lag] for lag in (0, 1))
    rest = np.where(even + odd >= 0, even, even.clip(0))
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * counted).sum(axis=1) + rest - 1
    count = chains * draws
    return np.asarray(np.where(whole > 0, count / time.clip(1 / np.log10(count)), count))

"""Random draws and log-scale arithmetic that the samplers share."""

import math

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.elementary import exp

# The smallest log-probability in a drawn vector: exp() of it is still a normal float.
LOG_FLOOR = -690.0
# A weight this far below the largest, in nats, is lost in a sum of floats.
_NEGLIGIBLE = -40.0


@inline
def draw_index(rng: Generator, size: int) -> int:
    """Draw uniformly from ``range(size)``."""
    return int(rng.random() * size)


@inline
def accepts(rng: Generator, log_ratio: float) -> bool:
    """Make the Metropolis-Hastings decision.

    It always takes a random number. Else rounding in a ratio of one would shift all later draws.
    """
    return rng.random() < math.exp(log_ratio)


@routine
def draw_step(rng: Generator) -> float:
    """Draw a symmetric step whose scale is anywhere from 0.05 to 4, so that none needs tuning."""
    return 4 * math.exp(-4.4 * rng.random()) * rng.standard_normal()


@routine
def draw_weighted(rng: Generator, weights: Floats, total: float) -> int:
    """Draw an index in proportion to ``weights``, which sum to ``total``."""
    remaining, chosen = rng.random() * total, 0
    for index in range(weights.size):
        if weights[index] > 0:
            chosen = index
            remaining -= weights[index]
            if remaining < 0:
                break
    return chosen


@routine
def draw_log_gamma(rng: Generator, shape: float) -> float:
    """Draw the logarithm of a Gamma variable, which itself underflows when the shape is small."""
    if shape > 1:
        return math.log(rng.standard_gamma(shape))
    return math.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential() / shape


@routine
def draw_log_dirichlet(rng: Generator, alpha: Floats, out: Floats) -> None:
    """Draw the logarithm of a Dirichlet vector. ``out`` may be ``alpha``."""
    for index in range(alpha.size):
        out[index] = draw_log_gamma(rng, alpha[index])
    log_normalise(out)


@routine
def log_normalise(values: Floats) -> None:
    """Shift log-weights so that the weights sum to one."""
    largest, total = _largest(values), 0.0
    for value in values:
        total += math.exp(value - largest)
    shift = math.log(total)
    for index in range(values.size):
        values[index] = max(values[index] - largest - shift, LOG_FLOOR)


@routine
def log_add(a: float, b: float) -> float:
    """Return ``log(exp(a) + exp(b))``."""
    high, low = max(a, b), min(a, b)
    return high if low == -np.inf else high + math.log1p(math.exp(low - high))


@routine
def normalise(log_weights: Floats, out: Floats) -> float:
    """Write the probabilities that log-weights imply, and return the log of the weights' sum."""
    largest = _largest(log_weights)
    if largest == -np.inf:
        return largest
    for index in range(log_weights.size):
        below = log_weights[index] - largest
        out[index] = exp(max(below, _NEGLIGIBLE)) if below > _NEGLIGIBLE else 0.0
    total = _sum(out[: log_weights.size])
    scale = 1 / total
    for index in range(log_weights.size):
        out[index] *= scale
    return largest + math.log(total)


@inline
def _largest(values: Floats) -> float:
    a = b = c = d = -np.inf  # four chains of comparisons run side by side
    for index in range(values.size // 4):
        a, b = max(a, values[4 * index]), max(b, values[4 * index + 1])
        c, d = max(c, values[4 * index + 2]), max(d, values[4 * index + 3])
    for value in values[values.size // 4 * 4 :]:
        a = max(a, value)
    return max(max(a, b), max(c, d))


@inline
def _sum(values: Floats) -> float:
    a = b = c = d = 0.0
    for index in range(values.size // 4):
        a, b = a + values[4 * index], b + values[4 * index + 1]
        c, d = c + values[4 * index + 2], d + values[4 * index + 3]
    for value in values[values.size // 4 * 4 :]:
        a += value
    return a + b + c + d

"""The logarithm, the exponential and log-gamma, in forms that vectorise, unlike those of ``math``.

They have no branches and no special cases. Each is right to about fifteen digits.
"""

import math

import numpy as np

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.compile import inline, kernel, reduction

_LOG_2, _LOG_ROOT_TAU = math.log(2), math.log(math.tau) / 2
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has 32 bits
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Added to a small number, this leaves the nearest whole one in the low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ATANH = tuple(2 / power for power in range(19, 0, -2))
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_STIRLING = (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
FARTHEST = 690.0  # `exp` takes its argument no further from 0


@inline
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Take an even number of them, the highest first. Its odd and even powers run side by side."""
    odd, even, square = coefficients[0], coefficients[1], x * x
    for place in range(2, len(coefficients), 2):
        odd, even = odd * square + coefficients[place], even * square + coefficients[place + 1]
    return even + x * odd


@inline
def log(x: float) -> float:
    """Return log x. For 0 it is about -709."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)  # from √½ to √2
    ratio = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(_ATANH, ratio * ratio)
    whole = np.int64(_ROUNDER_BITS + exponent).view(np.float64) - _ROUNDER
    return float(whole * _LOG_2 + ratio * series)


@inline
def exp(x: float) -> float:
    """Return e to the power x, which is neither 0 nor infinite."""
    x = min(max(x, -FARTHEST), FARTHEST)
    rounded = x * (1 / _LOG_2) + _ROUNDER
    whole = rounded - _ROUNDER
    value = _polynomial(_TAYLOR, x - whole * _LOG_2_HIGH - whole * _LOG_2_LOW)
    exponent = np.float64(rounded).view(np.int64) << 52
    return float(np.int64(np.float64(value).view(np.int64) + exponent).view(np.float64))


@inline
def stirling_error(x: float) -> float:
    """Return log Γ(x) - (x - ½) log x + x - ½ log 2π, which stays exact however large x is."""
    return _series(x) if x >= 8 else log_gamma(x) - (x - 0.5) * log(x) + x - _LOG_ROOT_TAU


@inline
def log_gamma(x: float) -> float:
    """Return log Γ(x) for x > 0. A small x is moved up by eight, to where the series holds."""
    low = min(x, 8.0)
    pair = low * (low + 7)
    product = pair * (pair + 6) * (pair + 10) * (pair + 12) if x < 8 else 1.0
    x = x + 8 if x < 8 else x
    return (x - 0.5) * log(x) - x + _LOG_ROOT_TAU + _series(x) - log(product)


@inline
def _series(x: float) -> float:
    inverse = 1 / x
    return _polynomial(_STIRLING, inverse * inverse) * inverse


@kernel
def sigmoids(values: Floats, out: Floats) -> None:
    """Write the inverse logit of each value."""
    for index in range(values.size):
        out[index] = 1 / (1 + exp(-values[index]))


@reduction
def dot(first: Floats, second: Floats) -> float:
    """Return the sum of the products, over the length of the first."""
    total = 0.0
    for index in range(first.size):
        total += first[index] * second[index]
    return total


@reduction
def dot_log(weights: Floats, values: Floats) -> float:
    """Return the weighted sum of the values' logarithms. A weight of 0 hides any value."""
    total = 0.0
    for index in range(weights.size):
        total += weights[index] * log(values[index])
    return total

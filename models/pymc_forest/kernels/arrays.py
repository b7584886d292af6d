"""Names for the array types that the package passes around."""

import numpy as np
from numpy.typing import NDArray

type Bits = NDArray[np.uint64]  # a set of rows, 64 to a word
type Bools = NDArray[np.bool_]
type Bytes = NDArray[np.uint8]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Singles = NDArray[np.float32]
type Splits = NDArray[np.int16]  # a feature's index, or STOP

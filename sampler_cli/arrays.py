"""Array types, and the limits of 64-bit floats."""

import sys
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]

EPS = sys.float_info.epsilon
LARGEST = sys.float_info.max
SMALLEST = 5e-324
LARGEST_INTEGER = 2.0**53

"""The mean, standard deviation and range of one column of draws, gathered block by block."""

import math

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.words import digits_for, number_text

# Squares of values between these limits neither overflow nor underflow.
SAFE_SIZES = (1e-140, 1e140)
# Below this share of the mean square, the variance has lost too many digits and is taken again about the mean.
CANCELLED = 1e-6


class Summary:
    def __init__(self) -> None:
        self.count, self.mean, self._spread = 0, 0.0, 0.0  # the last is the root mean square about the mean
        self.least, self.greatest = math.inf, -math.inf
        self.infinite = 0  # draws of an atom at infinity, which the other figures leave out

    def add(self, values: Array) -> None:
        if not len(values):
            return
        values = np.ascontiguousarray(values)  # a column among many is read from memory only once
        least, greatest = float(values.min()), float(values.max())
        if greatest == math.inf:
            self.infinite += int(np.count_nonzero(values == np.inf))
            self.add(values[values < np.inf])
            return
        size = max(-least, greatest)
        scale = 1.0 if SAFE_SIZES[0] < size < SAFE_SIZES[1] else size or 1.0
        scaled = np.asarray(values if scale == 1 else values / scale, np.float64)
        mean, square = float(scaled.sum()) / len(values), float(scaled @ scaled) / len(values)
        variance = square - mean**2 if square - mean**2 > CANCELLED * square else float(scaled.var())
        old, new = self.count / (self.count + len(values)), len(values) / (self.count + len(values))
        between = math.sqrt(old * new) * scale * mean - math.sqrt(old * new) * self.mean
        self._spread = math.hypot(math.sqrt(old) * self._spread, math.sqrt(new * variance) * scale, between)
        self.count, self.mean = self.count + len(values), old * self.mean + new * scale * mean
        self.least, self.greatest = min(self.least, least), max(self.greatest, greatest)

    def as_dict(self) -> dict[str, float]:
        sd = self._spread * math.sqrt(self.count / max(1, self.count - 1))
        figures = {"mean": self.mean, "sd": sd, "min": self.least, "max": self.greatest} if self.count else {}
        return figures | {"infinite": self.infinite} if self.infinite else figures

    def text(self) -> str:
        figures = self.as_dict()
        digits = digits_for(figures.get("mean", 0.0), figures.get("sd", 0.0), 3)
        text = ", ".join(f"{key} {number_text(x, digits)}" for key, x in figures.items() if key != "infinite")
        return f"{self.infinite:,} infinite{text and '; the others: '}{text}" if self.infinite else text

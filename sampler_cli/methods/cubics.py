"""The quantile function as a table of cubics on slots of equal probability, so that it needs no search.

Where a cubic misses, as in a tail or at a gap, its slot is cut up in a further table. What the last
table misses goes to the CDF's own inverse.
"""

import numpy as np

from sampler_cli.arrays import Array, scratch
from sampler_cli.stream.uniforms import HIGHEST, LOWEST
from sampler_cli.survey.distribution import Distribution

SLOTS, SUBSLOTS = 2**12, 32
# A further table is built if the slots before it miss this share of the probability, and it is not too large.
WORTH_A_TABLE, MOST_SLOTS = 1e-3, 2**17
TOLERANCE = 2e-11  # in probability
# Values at once: each gathers four coefficients, and all must stay in the processor's cache.
STRIDE = 2**15

# Within a slot: where the cubic is exact, and where its error peaks.
_KNOTS, _CHECKS = np.array([0.0, 0.25, 0.75, 1.0]), np.array([0.1, 0.5, 0.9])
_TO_COEFFICIENTS = np.linalg.inv(np.vander(_KNOTS, increasing=True)).T
_WHOLE_NUMBERS = 2.0**52  # added to a whole float, it leaves that number in the low bits


class Cubics:
    def __init__(self, distribution: Distribution, starts: Array | None = None, width: float = 1 / SLOTS) -> None:
        self._distribution, self._width = distribution, width
        self._starts = np.arange(SLOTS) / SLOTS if starts is None else starts
        with np.errstate(all="ignore"):
            self._table, missed = self._fit()
        self._table[missed] = np.nan
        self._rank = np.cumsum(missed) - 1  # of each missed slot among them
        finer = (self._starts[missed, None] + np.arange(SUBSLOTS) * (width / SUBSLOTS)).ravel()
        worth_it = len(finer) * width / SUBSLOTS > WORTH_A_TABLE and len(finer) <= MOST_SLOTS and width > 1 / SLOTS**2
        self._finer = Cubics(distribution, finer, width / SUBSLOTS) if worth_it else None

    def _fit(self) -> tuple[Array, Array]:
        distribution, starts = self._distribution, self._starts[:, None]
        x = distribution.ppf(np.clip(starts + _KNOTS * self._width, LOWEST, HIGHEST))
        table = (x - x[:, :1]) @ _TO_COEFFICIENTS
        is_flat = x[:, 0] == x[:, -1]
        table[is_flat] = 0.0
        table[:, 0] = x[:, 0]
        if distribution.density.variable.discrete:
            return table, ~is_flat
        found = np.nan_to_num(table @ np.vander(_CHECKS, len(_KNOTS), increasing=True).T)
        error = np.abs(distribution.cdf(found) - (starts + _CHECKS * self._width))
        on_one_float = np.minimum(np.spacing(np.abs(found)) / (x[:, -1:] - x[:, :1]), 0.01) * self._width
        # The outermost quantiles keep their relative accuracy, and stay inside the support.
        outermost = (self._starts == 0) | (self._starts + self._width == 1)
        in_atom = is_flat & (distribution.atoms.at(x[:, 0]) > 0)
        return table, (outermost | ~(error <= TOLERANCE + on_one_float).all(axis=1)) & ~in_atom

    def invert(self, values: Array, scale: float = SLOTS) -> None:
        """Replace each value by its quantile. Times `scale`, it is its slot's number plus its place in the slot."""
        places, positions = [], []
        for start in range(0, len(values), STRIDE):
            x = values[start : start + STRIDE]
            s, whole = scratch("across", (2, len(x)))
            rows = scratch("coefficients", (len(x), len(_KNOTS)))
            np.multiply(x, scale, out=s)
            s -= np.floor(s, out=whole)
            whole += _WHOLE_NUMBERS
            index = whole.view(np.int64)
            index &= 2**32 - 1
            c0, c1, c2, c3 = self._table.take(index, axis=0, out=rows, mode="wrap").T
            np.multiply(c3, s, out=x)
            x += c2
            x *= s
            x += c1
            x *= s
            x += c0
            if len(missed := np.isnan(x).nonzero()[0]):
                places.append(missed + start)
                positions.append((index[missed], s[missed]))
        if places:
            values[np.concatenate(places)] = self._invert_missed(*map(np.concatenate, zip(*positions, strict=True)))

    def _invert_missed(self, slots: Array, s: Array) -> Array:
        if not self._finer:
            return self._distribution.ppf(self._starts[slots] + s * self._width)
        positions: Array = self._rank[slots] + s
        self._finer.invert(positions, SUBSLOTS)
        return positions

"""Means, standard deviations and correlations over a cover, where they exist."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array, log_sum
from sampler_cli.boxes.atlas import Atlas
from sampler_cli.boxes.boxes import near_and_far
from sampler_cli.boxes.cover import Cover, cover_in
from sampler_cli.boxes.divergence import refuse_tails
from sampler_cli.boxes.integrate import Integrator, Weighted
from sampler_cli.errors import BadInput, SamplerError
from sampler_cli.model import Density
from sampler_cli.model.expression import call, make, number, product, total

# Plain points give the moments if the bounds leave under this share of a variance beyond so many standard deviations.
FAR_SHARE, FAR = 1e-4, 16.0
# The scales are right once no moment of z is further from 1 than this factor. One pass mends at least the worst.
MOST_IMBALANCE, MOST_PASSES = 16.0, 6


class Moments(NamedTuple):
    """Estimates from each batch, along the last axis."""

    means: Array
    sds: Array
    correlations: Array
    unseen: Array  # for each variable, the error from places that no point has met


class Tails:
    """Which moments exist, and points that reach far enough out to give them.

    With z = (x - centre)/scale, a moment of order k exists if f times the tilt 1 + |z|**k is a density. Boxes that
    cover that product put their points where the moment lies. They also keep some in the bulk, once the scale has been
    set so that the moment is near 1.
    """

    def __init__(self, covered: Cover, plain: Weighted, centre: Array, scale: Array) -> None:
        self._covered, self._plain, self._centre = covered, plain, centre
        self._sample, self._scale = plain, scale
        # For each variable: the highest order up to 2 that exists, and whether the next is known not to.
        self.orders = [(2, True)] * len(centre)
        if self._are_light():
            self._scale = self._sizes(plain, 1.0) ** 0.5 * scale
            return
        try:
            self._balance(self._cover(self._powers, scale))
        except SamplerError:
            self.orders = [self._order(i) for i in range(len(centre))]
            try:
                if self._powers.any():
                    self._balance(self._cover(self._powers, scale))
            except SamplerError:
                self.orders = [(0, is_decided and not order) for order, is_decided in self.orders]

    @property
    def _powers(self) -> Array:
        return np.array([order for order, _ in self.orders])

    def _are_light(self) -> bool:
        atlas, boxes = self._covered.atlas, self._covered.boxes
        lo, hi = atlas.extent(boxes)
        lo, hi = atlas.shear.variables_over(lo, hi - atlas.integer)
        far = near_and_far(lo - self._centre[:, None], hi - self._centre[:, None])[1]
        spread = self._sizes(self._plain, 1.0) ** 0.5 * self._scale
        shares = np.where(far <= FAR * spread[:, None], -np.inf, boxes.upper_mass + 2 * np.log(far / spread[:, None]))
        return not self._covered.reach and log_sum(shares.ravel()) < boxes.log_total + math.log(FAR_SHARE)

    def _order(self, i: int) -> tuple[int, bool]:
        is_decided = True
        for order in (2, 1):
            try:
                self._cover(order * (np.arange(len(self._centre)) == i), self._scale)
            except SamplerError as error:
                is_decided = isinstance(error, BadInput) and (is_decided or order == 1)
            else:
                return order, is_decided
        return 0, is_decided

    def _cover(self, powers: Array, scales: Array) -> Cover:
        shear = self._covered.atlas.shear
        shear = shear.whole or shear
        terms = [number(1)]
        for row, (centre, scale, power) in enumerate(zip(self._centre, scales, powers, strict=True)):
            if power:
                z = product([total([shear.variable(row), number(-float(centre))])], [number(float(scale))])
                terms.append(make("**", call("abs", z), number(int(power))))
        model = shear.density.model
        tilted = replace(shear, density=Density(replace(model, expression=product([model.expression, total(terms)]))))
        refuse_tails(Atlas(tilted), self._covered.heaviest)  # a quick answer, where there is one
        return cover_in(tilted)

    def _balance(self, tilted: Cover) -> None:
        self._sample = Integrator(tilted).sample()
        for _ in range(MOST_PASSES):
            sizes = np.maximum(self._sizes(self._sample, self._tilt()), self._sizes(self._plain, 1.0))
            sizes = np.where(self._powers > 0, np.where(sizes > 0, sizes, self._sample.unseen), 1.0)
            if np.abs(np.log(sizes)).max() < math.log(MOST_IMBALANCE):
                return
            scale = self._scale * sizes ** (1 / np.maximum(self._powers, 1))
            try:
                self._sample, self._scale = Integrator(self._cover(self._powers, scale)).sample(), scale
            except SamplerError:
                return  # the errors will show what that leaves unknown

    def _z(self, sample: Weighted) -> Array:
        z = (sample.points - self._centre[:, None, None]) / self._scale[:, None, None]
        return np.where((self._powers[:, None, None] > 0) & (sample.weights > 0), z, 0.0)

    def _terms(self, sample: Weighted) -> Array:
        return np.asarray(np.abs(self._z(sample)) ** np.maximum(self._powers, 1)[:, None, None])

    def _tilt(self) -> Array | float:
        return 1.0 if self._sample is self._plain else 1 + self._terms(self._sample).sum(axis=0)

    def _growth(self, sample: Weighted) -> float:
        """The integral that a sample is of, over that of f."""
        return float(np.exp(sample.log_integral - self._plain.log_integral))

    def _sizes(self, sample: Weighted, tilt: Array | float) -> Array:
        """The mean of |z|**k for each variable."""
        shares = np.nansum(self._terms(sample) / tilt * sample.weights, axis=(1, 2)) / sample.weights.sum()
        return np.asarray(shares * self._growth(sample))

    def moments(self) -> Moments:
        z, weights = np.nan_to_num(self._z(self._sample)), self._sample.weights / self._tilt()
        weights = np.nan_to_num(weights / weights.sum(axis=1, keepdims=True))
        means = (z * weights).sum(axis=-1)
        deviations = (z - means.mean(axis=1)[:, None, None]) * np.sqrt(weights)
        covariances = np.einsum("ibn,jbn->ijb", deviations, deviations)
        sds = np.sqrt(np.einsum("iib->ib", covariances))
        unseen, scale = self._sample.unseen * self._growth(self._sample), self._scale[:, None]
        correlations = covariances / (sds * sds[:, None])
        return Moments(self._centre[:, None] + scale * means, scale * sds, correlations, unseen * self._scale)

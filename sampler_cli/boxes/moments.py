"""Means, standard deviations and correlations over a cover, where they exist."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sampler_cli.arrays import Array, log_sum
from sampler_cli.boxes.atlas import Atlas
from sampler_cli.boxes.boxes import near_and_far
from sampler_cli.boxes.cover import Cover, cover
from sampler_cli.boxes.divergence import refuse_tails
from sampler_cli.boxes.integrate import Integrator, Weighted
from sampler_cli.errors import BadInput, Declined
from sampler_cli.model import Density
from sampler_cli.model.expression import call, make, number, product, total

# If the bounds keep the fourth moment under this, in units of the quartiles' range, plain points give the first two.
MOST_KURTOSIS = 300.0


class Tails:
    """Which moments exist, and points that reach far enough out to give them.

    With z = (x - centre)/scale, a moment of order k exists if f times (1 + |z|**k) is a density. Boxes that cover that
    product put their points where the moment lies.
    """

    def __init__(self, covered: Cover, centre: Array, scale: Array) -> None:
        self.covered, self.centre, self.scale = covered, centre, scale
        self.tilted: Cover | None = None
        size = len(centre)
        # For each variable: the highest order up to 2 that exists, and whether the next is known not to.
        self.orders = [(2, True)] * size
        if self._are_light():
            return
        try:
            self.tilted = self._cover([2] * size)
        except (BadInput, Declined):
            self.orders = [self._order(i) for i in range(size)]
            orders = [order for order, _ in self.orders]
            try:
                self.tilted = self._cover(orders) if any(orders) else None
            except (BadInput, Declined):
                self.orders = [(0, is_decided and not order) for order, is_decided in self.orders]

    def _are_light(self) -> bool:
        boxes = self.covered.boxes
        far = near_and_far(*(ends - self.centre[:, None] for ends in self.covered.atlas.extent(boxes)))[1]
        log_moment = log_sum(boxes.upper_mass + 4 * np.log(far / self.scale[:, None]).max(axis=0))
        return not self.covered.reach and log_moment < self.covered.log_total + math.log(MOST_KURTOSIS)

    def _order(self, i: int) -> tuple[int, bool]:
        is_decided = True
        for order in (2, 1):
            try:
                self._cover([order * (j == i) for j in range(len(self.centre))])
            except (BadInput, Declined) as error:
                is_decided = isinstance(error, BadInput) and (is_decided or order == 1)
            else:
                return order, is_decided
        return 0, is_decided

    def _cover(self, orders: Sequence[int]) -> Cover:
        model = self.covered.density.model
        terms = [number(1)]
        for variable, centre, scale, order in zip(model.variables, self.centre, self.scale, orders, strict=True):
            if order:
                z = product([total([variable.expression, number(-float(centre))])], [number(float(scale))])
                terms.append(make("**", call("abs", z), number(order)))
        tilted = replace(model, expression=product([model.expression, total(terms)]))
        refuse_tails(Atlas(Density(tilted)), self.covered.heaviest)  # a quick answer, where there is one
        return cover(tilted)

    def moments(self, sample: Weighted) -> tuple[Array, Array, Array]:
        """Means, standard deviations and correlations of z, with one estimate for each batch along the last axis."""
        if self.tilted:
            sample = Integrator(self.tilted).sample()
        orders = np.array([order for order, _ in self.orders])[:, None, None]
        z = (sample.points - self.centre[:, None, None]) / self.scale[:, None, None]
        z = np.where((orders > 0) & (sample.weights > 0), z, 0.0)
        weights = sample.weights
        if self.tilted:
            weights = weights / (1 + np.where(orders > 0, np.abs(z) ** orders, 0.0).sum(axis=0))
        weights = np.nan_to_num(weights / weights.sum(axis=1, keepdims=True))
        means = np.nansum(z * weights, axis=-1)
        deviations = np.nan_to_num((z - means.mean(axis=1)[:, None, None]) * np.sqrt(weights))
        covariances = np.einsum("ibn,jbn->ijb", deviations, deviations)
        sds = np.sqrt(np.einsum("iib->ib", covariances))
        return means, sds, covariances / (sds * sds[:, None])

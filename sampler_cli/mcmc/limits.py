"""Two things that no amount of running would mend: an infinite integral, and a target too fine for 64-bit floats."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.mcmc.mixture import Mixture
from sampler_cli.mcmc.target import Target
from sampler_cli.words import number_text

# Factors by which points are carried out to infinity, or in to zero. Near any other end, floats run out sooner.
OUTWARDS = np.array([1e60, 1e120, 1e240])
TO_AN_END = np.array([1e-6, 1e-9, 1e-12])
# The mass in each decade counts as steady if its log falls by less than this between two of those factors.
STEADY = 0.02
MOST_PAIRED = 12
# The error in log f, and the float spacing in widths of the target, that would start to show in the draws.
ROUNDING, GRAIN = 1e-3, 1e-2
# The share of draws at the last float before an end. It understates the mass there, which is out of reach.
AT_THE_END = 5e-4
# Chains this far out have run away; and so have chains at the lesser distance, if rounding has also taken over.
RUNAWAY, FAR = 1e150, 1e9

_PROPER = "Look for a missing prior or a lost minus sign, or bound it with --domain {}=LO:HI"
_KEEP_AWAY = "Check the power at that pole, or keep away from it with a constraint or a --domain."


class _Ray(NamedTuple):
    """A way to carry points off: each listed variable's distance from `anchor` is multiplied by its factors."""

    factors: dict[int, Array]
    anchor: float = 0.0

    def carried(self, x: Array) -> Array:
        """With shape (variables, factors, points)."""
        points = np.repeat(x[:, None], len(OUTWARDS), axis=1)
        for i, factors in self.factors.items():
            points[i] = self.anchor + (x[i] - self.anchor) * factors[:, None]
        return points

    def fault(self, names: Sequence[str]) -> str:
        goals: dict[str, list[str]] = {}
        for i, factors in self.factors.items():
            goals.setdefault("infinity" if factors[0] > 1 else number_text(self.anchor), []).append(names[i])
        ways = (f"{', '.join(who)} {'go together' if who[1:] else 'goes'} to {goal}" for goal, who in goals.items())
        return f"{'does not fall fast enough' if 'infinity' in goals else 'rises too fast'} as {' and '.join(ways)}"


def _rays(domain: Sequence[tuple[float, float]]) -> list[_Ray]:
    """Each variable alone, each pair, and all together."""
    out = {i: OUTWARDS for i, (lo, hi) in enumerate(domain) if math.isinf(hi - lo)}
    in_ = {i: 1 / OUTWARDS for i, (lo, hi) in enumerate(domain) if lo <= 0 <= hi}
    singles = [*out.items(), *in_.items()]
    pairs = [dict(pair) for pair in combinations(singles, 2) if len(domain) <= MOST_PAIRED]
    ends = [_Ray({i: TO_AN_END}, end) for i, ends in enumerate(domain) for end in ends if 0 < abs(end) < math.inf]
    several = [factors for factors in (*pairs, out, in_) if len(factors) > 1]
    return [*(_Ray(dict([single])) for single in singles), *ends, *map(_Ray, several)]


def reject_infinite_integral(target: Target, z: Array) -> None:
    """Carry points of the support far along rays.

    If each decade along the way holds as much mass as the one before, the integral is infinite, however faint
    that tail is beside the peak. No chain need ever find it.
    """
    density, x = target.density, target.space.place(z[:, : target.affordable(1e6, 3, 8)])[0]
    # Chains in a neck narrower than floats would stand on a line such as x = y, of which nothing follows.
    x = np.clip(x * (1 + 16 * EPS * np.arange(len(x))[:, None]), target.space.lo, target.space.hi)
    rays = _rays(density.domain)
    carried = np.stack([ray.carried(x) for ray in rays], axis=1)
    logs = density.log_at(*carried[:, :, :2].reshape(len(x), -1)).reshape(len(rays), 2, -1)
    for ray, points, log in zip(rays, carried.swapaxes(0, 1), logs, strict=True):
        log_volume = np.log(np.abs(points[list(ray.factors)] - ray.anchor)).sum(0)
        first, second = log + log_volume[:2]
        if ((second < first - 1) | (second == -np.inf)).all():
            continue
        # Values so far out may be all rounding error, so only their bounds count as proof.
        least, most = target.bounds_at(points.reshape(len(x), -1)).reshape(2, *log_volume.shape) + log_volume
        steady = np.isfinite(least[1]) & (least[1] > most[0] - STEADY) & (most[2] > least[1] - STEADY)
        if np.unique(x[:, steady], axis=1).shape[1] >= 2:  # a single point might lie on a line of no measure
            is_pole = all(factors[0] < 1 for factors in ray.factors.values())
            mend = _KEEP_AWAY if is_pole else _PROPER.format(density.names[min(ray.factors)])
            raise BadInput(f"the integral is infinite: the density {ray.fault(density.names)}.\n{mend}")


def reject_beyond_floats(target: Target, mixture: Mixture, z: Array) -> None:
    """Given where the chains have been. They also end up here when they run along a direction that is flat."""
    space, names = target.space, target.density.names
    x = space.place(z)[0]
    at_end = ((x == space.lo) | (x == space.hi)).mean(1)
    if at_end.max() > AT_THE_END:
        raise Declined(
            f"too much of the mass lies closer to an end of {names[at_end.argmax()]} than 64-bit floats can tell, "
            "or the integral diverges there.\nTry the distance from that end, or its logarithm, as the variable."
        )
    z, x = (points[:, :: -(-z.shape[1] // target.affordable(1e5, 8, 256))] for points in (z, x))
    spacing = np.maximum(np.abs(space.locate(np.nextafter(x, 0)) - space.locate(x)), np.spacing(np.abs(z)))
    grain = np.abs(mixture.inverse_roots[mixture.log_at(z)[1].argmax(0)]).max(1).T * spacing
    if np.mean(grain.max(0) > GRAIN) > 0.1 or np.mean(np.abs(x).max(0) > RUNAWAY) > 0.01:
        worst = np.argmax(np.mean((grain > GRAIN) | (np.abs(x) > RUNAWAY), axis=1))
        raise Declined(
            f"the chains did not converge: at {names[worst]} = {number_text(x[worst, np.abs(x[worst]).argmax()], 3)} "
            "they are beyond what 64-bit floats can resolve. Most likely the integral is infinite.\n"
            f"{_PROPER.format(names[worst])}. If the mass does lie there, shift or rescale the variable."
        )
    if (rough := target.rounding_at(z) > ROUNDING).mean() > 0.02:
        raise lost_to_rounding(target, z[:, rough.argmax()])


def lost_to_rounding(target: Target, z: Array) -> Declined:
    x = target.space.place(z[:, None])[0][:, 0]
    place = target.density.place(x.tolist())
    if np.abs(x).max() > FAR:
        name = target.density.names[np.abs(x).argmax()]
        return Declined(
            f"the chains did not converge: they ran off to {place}, where rounding swamps the density. "
            f"Most likely the integral is infinite.\n{_PROPER.format(name)}"
        )
    return Declined(
        f"rounding leaves the density uncertain where the chains go, as near {place}.\n"
        "If that is far from where the mass should be, the integral may be infinite: look for a missing prior. "
        "Otherwise rewrite the formula so that large terms do not cancel."
    )

"""Two things that no amount of running would mend: an infinite integral, and a target too fine for 64-bit floats."""

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.methods.metropolis.mixture import Mixture
from sampler_cli.methods.metropolis.target import Target
from sampler_cli.words import number_text

# Factors by which points are carried out to infinity, or in to zero. Near any other end, floats run out sooner.
OUTWARDS = np.array([1e60, 1e120, 1e240])
TO_AN_END = np.array([1e-6, 1e-9, 1e-12])
# The mass in each decade counts as steady if its log falls by less than this between two of those factors.
STEADY = 0.02
RAYS = 8
# The error in log f, and the float spacing in widths of the target, that would start to show in the draws.
ROUNDING, GRAIN = 1e-3, 1e-2
# The share of draws at the last float before an end. It understates the mass there, which is out of reach.
AT_THE_END = 5e-4
RUNAWAY = 1e150

_PROPER = "Look for a missing prior or a lost minus sign, or bound it with --domain {}=LO:HI"


def reject_infinite_integral(target: Target, z: Array) -> None:
    """Carry points of the support far along rays, in each variable and in all together.

    If each decade along the way holds as much mass as the one before, the integral is infinite, however faint
    that tail is beside the peak. No chain need ever find it.
    """
    x, names = target.space.place(z[:, :RAYS])[0], target.density.names
    lo, hi = np.array(target.density.domain).T
    unbounded, with_zero = np.isinf(hi - lo), (lo <= 0) & (hi >= 0)
    rays: list[tuple[Array, float, Array]] = []
    for alone, ends in zip(np.eye(len(x), dtype=bool), target.density.domain, strict=True):
        rays += [(alone & unbounded, 0.0, OUTWARDS), (alone & with_zero, 0.0, 1 / OUTWARDS)]
        rays += [(alone, end, TO_AN_END) for end in ends if 0 < abs(end) < np.inf]
    rays += [(unbounded, 0.0, OUTWARDS), (with_zero, 0.0, 1 / OUTWARDS)]
    rays = [ray for ray in rays if ray[0].any()]
    points = np.stack([_carried(x, *ray) for ray in rays], axis=1)  # (variables, rays, factors, points)
    low, high = target.bounds_at(points.reshape(len(x), -1)).reshape(2, *points.shape[1:])
    for i, (moved, anchor, factors) in enumerate(rays):
        log_volume = np.log(np.abs(points[moved, i] - anchor)).sum(0)
        least, most = low[i] + log_volume, high[i] + log_volume
        steady = np.isfinite(least[1]) & (least[1] > most[0] - STEADY) & (most[2] > least[1] - STEADY)
        if np.unique(x[:, steady], axis=1).shape[1] >= 2:
            which = [name for name, is_moved in zip(names, moved, strict=True) if is_moved]
            subject = f"{which[0]} goes" if len(which) == 1 else f"{', '.join(which)} go together"
            trend = "does not fall fast enough" if factors[0] > 1 else "rises too fast"
            goal = "infinity" if factors[0] > 1 else number_text(anchor)
            raise BadInput(
                f"the integral is infinite: the density {trend} as {subject} to {goal}.\n{_PROPER.format(which[0])}"
            )


def _carried(x: Array, moved: Array, anchor: float, factors: Array) -> Array:
    return np.where(moved[:, None, None], anchor + (x[:, None] - anchor) * factors[:, None], x[:, None])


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
    place = target.density.place(target.space.place(z[:, None])[0][:, 0].tolist())
    return Declined(
        f"rounding leaves the density uncertain where the chains go, as near {place}.\n"
        "If that is far from where the mass should be, the integral may be infinite: look for a missing prior. "
        "Otherwise rewrite the formula so that large terms do not cancel."
    )

"""The ratio-of-uniforms region in the (u, v) plane, with its envelope and some accepted and rejected points."""

from typing import BinaryIO

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.methods.ratio_of_uniforms import RatioOfUniforms
from sampler_cli.methods.rectangle import Rectangle
from sampler_cli.plots.figure import BLUE, GREY, PALE_BLUE, RED, drawing
from sampler_cli.stream.seeds import Key, generator
from sampler_cli.survey.cells import EXTRAPOLATED
from sampler_cli.words import exact_text, exp_text, simplest_between

POINTS_SHOWN = 2000
# Beyond this size of log f, the axes are for f divided by a constant.
PLAIN_LOG = 20.0
# An unbounded region is shown out to these multiples of what holds these shares of its points, whichever is nearer.
REACH, SHARES = np.array([[2.5], [12.0]]), (0.95, 0.5)
# A region this many times its own width from x = 0 would be a sliver, so the plane is sheared.
SLIVER = 5.0

_PURPOSE = 9  # a stream of its own, so that the plot does not change the draws


def plot_region(file: BinaryIO, kind: str, sampler: RatioOfUniforms, key: Key) -> None:
    envelope, density, cells = sampler.envelope, sampler.density, sampler.survey.cells
    x, log_height, accepted = envelope.test(generator(key, _PURPOSE).random((3, POINTS_SHOWN)), whole=True)
    typical = float(np.median(log_height))
    log_scale = typical if abs(typical) > PLAIN_LOG else 0.0

    centre, spread = float(np.median(x)), float(np.ptp(np.quantile(x, [0.1, 0.9])))
    shear = simplest_between(centre - spread / 4, centre + spread / 4) if abs(centre) > SLIVER * spread else 0.0

    def plane(x: Array, log_height: Array) -> Array:
        with np.errstate(all="ignore"):
            u = np.exp((log_height - log_scale) / 2)
            return np.array([u, (x - shear) * u]).clip(-1e300, 1e300)

    points, corners = plane(x, log_height), plane(*envelope.outline())
    # Where f is flat, a cell may be wide, and its edge is straight.
    is_flat = (cells.low == cells.high) & (not density.variable.discrete) & ~cells.has(EXTRAPOLATED)
    along = np.where(is_flat, [cells.a, cells.b], cells.point).T.ravel()
    region = plane(along, np.fmin(density.log_at(cells.point), cells.high).repeat(2))
    shown, limit = (corners, np.inf) if isinstance(envelope, Rectangle) else (region, _reach(points))
    lo, hi = shown.min(axis=1).clip(-limit, 0), shown.max(axis=1).clip(0, limit)

    def closed(path: Array) -> Array:
        """Through the origin, and drawn in along its rays to just outside the view."""
        excess = np.maximum((np.abs(path) / (4 * (hi - lo)[:, None])).max(axis=0), 1.0)
        return np.pad(path / excess, ((0, 0), (1, 1)))

    scaled = f", with f divided by {exp_text(log_scale, 3)}" if log_scale else ""
    title = f"f({density.variable.name}) = {density.text}\nthe region 0 < u ≤ √f(v/u){scaled}"
    with drawing(file, kind, title, (6.4, 5.0)) as figure:
        axes = figure.subplots()
        axes.fill(*closed(region), color=PALE_BLUE, alpha=0.5, linewidth=0, label="region")
        axes.plot(*closed(corners), color=GREY, linewidth=1, label="box" if isinstance(envelope, Rectangle) else "fan")
        axes.plot(*points[:, accepted], ".", color=BLUE, markersize=2, label=f"accepted ({accepted.mean():.1%})")
        axes.plot(*points[:, ~accepted], "x", color=RED, markersize=3, markeredgewidth=0.7, label="rejected")
        margin = 0.03 * (hi - lo)
        axes.set(
            xlabel="u",
            ylabel=f"v {'+' if shear < 0 else '−'} {exact_text(abs(shear))} u" if shear else "v",
            xlim=(-margin[0], hi[0] + margin[0]),
            ylim=(lo[1] - margin[1], hi[1] + margin[1]),
        )
        figure.legend(loc="outside lower center", ncols=4, markerscale=2)


def _reach(points: Array) -> Array:
    return np.asarray((REACH * np.quantile(np.abs(points), SHARES, axis=1)).min(axis=0))

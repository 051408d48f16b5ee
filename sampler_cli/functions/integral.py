"""The integral of a positive function up to a point, from a table of polynomials."""

import numpy as np

from sampler_cli.arrays import EPS, LARGEST, Array
from sampler_cli.functions import forms
from sampler_cli.functions.forms import Form
from sampler_cli.program import interval, tree
from sampler_cli.program.interval import Interval


def integral(panels: Array, x: Form, integrand: Form) -> Form:
    """Each panel is a column: its ends, the integral before it, the error after it, and a Chebyshev series."""
    (a, b, before, error), series = panels[:4], panels[4:]
    with np.errstate(all="ignore"):
        least = np.maximum.accumulate(np.where(before < np.inf, before - np.r_[0.0, error[:-1]], LARGEST))

    def panel(u: Array) -> Array:
        return np.asarray(np.maximum(np.searchsorted(a, u, side="right") - 1, 0))

    def value(u: Array, _: object = None) -> Array:
        i = panel(u)
        t = np.clip(2 * ((u - a[i]) / (b[i] - a[i])) - 1, -1, 1)
        return np.asarray(before[i] + np.polynomial.chebyshev.chebval(t, series[:, i], tensor=False))

    def enclose(u: Interval, _: Interval) -> Interval:
        i, j = panel(u.lo), panel(u.hi)
        return interval.outward(np.fmax(value(u.lo) - error[i], least[i]), value(u.hi) + error[j], 4 * EPS)

    op = tree.Op("integral", value, enclose, lambda node, du, _: node.args[1] * du, cost=len(series))
    return forms.plain(op(x.value, integrand.value), sign=tree.ONE)._replace(steep=False)

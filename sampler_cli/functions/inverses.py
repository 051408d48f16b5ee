"""Builders of angles, of the inverse error function, and of the Box-Cox transform and its inverse."""

import numpy as np

from sampler_cli.functions import forms
from sampler_cli.functions.classical import simple
from sampler_cli.functions.forms import Form
from sampler_cli.program import inverses
from sampler_cli.program.elementary import UNIT, every
from sampler_cli.program.tree import ONE, ZERO, at_most

erfinv = simple(inverses.erfinv, "odd", UNIT)


def arctan2(y: Form, x: Form) -> Form:
    angle = inverses.arctan2(y.value, x.value)
    return forms.plain(angle, every(y.real, x.real), ONE if y.sign is ONE else None)._replace(steep=False)


def box_cox(x: Form, power: Form) -> Form:
    value = inverses.box_cox(x.log, power.value)
    return forms.plain(value, every(forms.non_negative(x), power.real))._replace(steep=False)


def inverse_box_cox(y: Form, power: Form) -> Form:
    inside = ONE if power.value is ZERO else at_most(-1.0, power.value * y.value)
    real = every(y.real, power.real, inside)
    return forms.from_log(ONE, inverses.log_inverse_box_cox(y.value, power.value), real)


def may_be_zero(_: Form, power: Form) -> bool:
    """Whether the formula of a Box-Cox transform could divide by its power of 0."""
    return bool(power.value.names) or not np.all(power.value.value)

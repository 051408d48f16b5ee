"""The builder of the Voigt profile."""

from sampler_cli.functions import forms
from sampler_cli.functions.forms import Form
from sampler_cli.program.elementary import every
from sampler_cli.program.tree import ONE
from sampler_cli.program.voigt import log_reduced_voigt


def density(x: Form, sigma: Form, gamma: Form) -> Form:
    log = log_reduced_voigt(x.magnitude / sigma.value, gamma.value / sigma.value) + gamma.log - 2 * sigma.log
    return forms.from_log(ONE, log, every(x.real, sigma.real, gamma.real))

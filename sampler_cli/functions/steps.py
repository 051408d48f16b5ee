"""The functions that round to whole numbers, and the test for what is one already."""

from sampler_cli.errors import BadInput
from sampler_cli.functions import forms
from sampler_cli.functions.forms import Form
from sampler_cli.program import elementary as op
from sampler_cli.program import tree
from sampler_cli.program.tree import Node


def is_whole(node: Node) -> bool:
    """Whether it is an integer wherever its integer variables are."""
    return node.whole and not node.traits & tree.CONTINUOUS


def floor(u: Form) -> Form:
    return forms.plain(op.floor(u.value), u.real)._replace(steep=False)


def ceil(u: Form) -> Form:
    return forms.plain(op.ceil(u.value), u.real)._replace(steep=False)


def mod(x: Form, y: Form) -> Form:
    if y.sign is tree.ZERO:
        raise BadInput("it divides by zero.")
    real = op.every(x.real, y.real, op.absolute(y.sign) if y.can_vanish else tree.ONE)
    return forms.plain(op.remainder(x.value, y.value), real)._replace(steep=False)

"""Rules about a tree that refuse what has two readings, showing both.

The grammar gives a formula the reading of a programming language. A guard objects where a reader of printed
mathematics would as likely take another. It lets pass what nobody would write with the other meaning: in e^-x/x
the exponent is not -x/x.
"""

from collections.abc import Collection

from sampler_cli.formula.guards import comparisons, extents, pasting
from sampler_cli.formula.guards.scope import Scope
from sampler_cli.formula.syntax import Syntax


def refuse_ambiguity(source: str, statement: Syntax, declared: Collection[str]) -> None:
    scope = Scope(source, declared)
    pasting.check(scope, statement)
    extents.check(scope, statement)
    comparisons.check(scope, statement)

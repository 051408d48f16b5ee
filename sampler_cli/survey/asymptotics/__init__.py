"""How a formula behaves towards an infinite end or a point, worked out from its text.

`ranges` has the coefficients, `series` the algebra, and `elementary` and `special` the functions. `expansion` applies
them to an expression, and `asymptote` reads the result.
"""

from sampler_cli.survey.asymptotics.asymptote import Asymptote, asymptote

__all__ = ["Asymptote", "asymptote"]

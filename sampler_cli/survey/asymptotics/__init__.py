"""How a formula behaves towards an infinite end or a point, worked out from its text.

`ranges` has the coefficients, `series` their algebra, `rules` the functions, and `asymptote` what follows.
"""

from sampler_cli.survey.asymptotics.asymptote import Asymptote, asymptote

__all__ = ["Asymptote", "asymptote"]

"""Other ways to state a distribution of one variable than by its density: atoms, a CDF, a survival function, a hazard.

These front ends need integrals, so they come after the survey. Each ends in a `Model`.
"""

from sampler_cli.laws.request import LawOptions, make_law

__all__ = ["LawOptions", "make_law"]

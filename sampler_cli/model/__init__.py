"""A density that can be evaluated and bounded, and the ways to ask for one."""

from sampler_cli.model.density import Density, Flag, LogBounds
from sampler_cli.model.request import DensityOptions, make_density

__all__ = ["Density", "DensityOptions", "Flag", "LogBounds", "make_density"]

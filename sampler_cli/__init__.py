"""Type an unnormalised density, get right samples, fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sampler_cli.errors import BadInput, Declined, SamplerError

if TYPE_CHECKING:
    from sampler_cli.fit import check
    from sampler_cli.joint.description import describe
    from sampler_cli.mcmc import Metropolis
    from sampler_cli.methods.box_muller import BoxMuller
    from sampler_cli.methods.inversion import Inversion
    from sampler_cli.methods.ratio_of_uniforms import RatioOfUniforms
    from sampler_cli.methods.transform import Transform

__version__ = "0.1.0"
__all__ = [
    "BadInput",
    "BoxMuller",
    "Declined",
    "Inversion",
    "Metropolis",
    "RatioOfUniforms",
    "SamplerError",
    "Transform",
    "check",
    "describe",
]

# Loaded on first use, so that `sampler --help` does not wait for NumPy.
_HOMES = {
    "BoxMuller": "methods.box_muller",
    "Inversion": "methods.inversion",
    "Metropolis": "mcmc",
    "RatioOfUniforms": "methods.ratio_of_uniforms",
    "Transform": "methods.transform",
    "check": "fit",
    "describe": "joint.description",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)

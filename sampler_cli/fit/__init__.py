"""Do these draws, from any source, follow this density?"""

from sampler_cli.fit.verdict import Verdict, check

__all__ = ["Verdict", "check"]

"""Do these draws, from any source, follow this density?"""

from sampler_cli.fit.request import check
from sampler_cli.fit.verdict import Verdict

__all__ = ["Verdict", "check"]

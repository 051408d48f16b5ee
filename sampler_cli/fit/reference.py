"""Someone's rows beside exact draws of the density, which are rounded as the rows were."""

from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import Declined
from sampler_cli.fit.pairs import MOST_TERMS, SEED
from sampler_cli.fit.rounding import Rounding, rounding_of
from sampler_cli.methods.ratio_of_uniforms import RatioOfUniforms
from sampler_cli.model import Density
from sampler_cli.survey.distribution import Distribution

# With ten exact draws for each row, their own noise adds a twentieth to a standard error.
EXACT_PER_ROW = 10
FEWEST_EXACT, MOST_EXACT, MOST_VALUES = 2**14, 2**21, 2**24
FEWEST_PILOT, MOST_PILOT = 2**12, 2**15
LOG_DECIMALS = 9  # beyond these, log f of a flat density is noise


class Samples(NamedTuple):
    """The same quantities in each sample. The last axis runs along the sample."""

    rows: Array
    exact: Array
    pilot: Array  # further exact draws. They alone decide where to count, so the counts have their plain laws
    # Some of the pilot, moved as far as rounding twice could move it, in a random direction and in the opposite one.
    moved: Array
    moved_back: Array


def exact_sampler(density: Density) -> RatioOfUniforms:
    try:
        return RatioOfUniforms(density)
    except Declined as error:
        cause = "\n".join(line for line in str(error).splitlines() if not line.startswith("Try `sampler metropolis`"))
        raise Declined(
            f"rows are checked against exact draws, and this density gives none: {cause}\n"
            "If you know the marginal density of some columns, check those against it with --columns."
        ) from None


class Comparison:
    def __init__(self, columns: list[Array], sampler: RatioOfUniforms) -> None:
        self.sampler = sampler
        self.density = sampler.density
        self.names = sampler.density.names
        self.variables = [scalar for variable in self.density.model.variables for scalar in variable.scalars()]
        self.given = columns
        self.n = len(columns[0])
        self.roundings = [rounding_of(np.sort(x), each) for x, each in zip(columns, self.variables, strict=True)]

        affordable = min(MOST_EXACT, MOST_VALUES // len(columns), 8 * MOST_TERMS // self.density.program.width())
        size = max(min(EXACT_PER_ROW * self.n, affordable), self.n, FEWEST_EXACT)
        pilot_size = int(np.clip(size // 8, FEWEST_PILOT, MOST_PILOT))
        drawn = sampler.sample(pilot_size + size, SEED, stream="check").T
        rng = np.random.default_rng(SEED)
        self.columns = [
            _recorded(x, exact.astype(np.float64), pilot_size, rounding, variable.discrete, rng)
            for x, exact, rounding, variable in zip(columns, drawn, self.roundings, self.variables, strict=True)
        ]
        self.log_f = Samples(*(self._log_at(list(sample)) for sample in zip(*self.columns, strict=True)))

    def marginal(self, i: int) -> Distribution:
        """Of a column that is a group by itself."""
        distribution = self.sampler.marginal(self.names[i])
        assert distribution is not None
        return distribution

    def _log_at(self, columns: list[Array]) -> Array:
        """At the nearest point of the domain, since rounding may leave it and the formula may mean nothing there."""
        inside = [
            np.clip(np.rint(x) if variable.discrete else x, *variable.domain)
            for x, variable in zip(columns, self.variables, strict=True)
        ]
        return self.density.log_at(*inside).round(LOG_DECIMALS)


def _recorded(
    rows: Array, drawn: Array, pilot_size: int, rounding: Rounding, discrete: bool, rng: np.random.Generator
) -> Samples:
    pilot = drawn[:pilot_size]
    exact = drawn[pilot_size:]
    some = pilot[:FEWEST_PILOT]
    if rounding.is_negligible or (discrete and not rounding.text):
        return Samples(rows, exact, pilot, some, some)
    slack = rounding.slack(some) * rng.choice([-1, 1], len(some))
    return Samples(*map(rounding.nearest, (rows, exact, pilot, some - slack, some + slack)))

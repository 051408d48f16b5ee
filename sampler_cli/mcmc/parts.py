"""The independent groups of a density's variables, each sampled apart and in the way that suits it.

Where bounds close, proposals come by rejection from the envelope that `rou` uses. Each is tested against f itself, so
its density is f and nothing can be missed (Tierney 1994). A normal needs only its Cholesky factor. The rest get chains.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.boxes.cover import Cover
from sampler_cli.boxes.integrate import Integrator
from sampler_cli.errors import Declined
from sampler_cli.mcmc.collapse import is_normal, target_for
from sampler_cli.mcmc.evidence import Evidence, bridge
from sampler_cli.mcmc.gate import Verdict
from sampler_cli.mcmc.kernel import INDEPENDENCE, Tally
from sampler_cli.mcmc.limits import reject_beyond_floats
from sampler_cli.mcmc.modes import CLUSTERED, Mode, combined, modes_of_draws, modes_of_survey
from sampler_cli.mcmc.search import find_peaks
from sampler_cli.mcmc.target import Effort, Joint, Target, unbijected
from sampler_cli.mcmc.warmup import warm_up
from sampler_cli.methods.ratio_of_uniforms import RatioOfUniforms
from sampler_cli.model import Density, Flag
from sampler_cli.model.expression import product
from sampler_cli.model.model import Model
from sampler_cli.stream.seeds import KEY_BYTES, Key
from sampler_cli.survey.distribution import Distribution
from sampler_cli.survey.survey import Survey

# An envelope is tried for so many variables, if a point costs at most so many operations: for one, and for more.
MOST_ENVELOPED, SURVEY_COST, BOXES_COST = 4, 2e5, 100
# These give log C to a few thousandths.
EVIDENCE_POINTS = 2**14


class Part(ABC):
    """Arrays have a row for each of `names`."""

    names: Sequence[str]
    thin = 1  # sweeps between rows
    is_exact = True  # whether a row owes nothing to the one before
    verdict = Verdict()

    @abstractmethod
    def draw(self, rng: Generator, count: int) -> Array:
        """Independent points."""

    def record(self, x: Array, rng: Generator, draws: int, thin: int, tally: Tally) -> Array:
        """Chains from these points, at every `thin`-th sweep, with shape (variables, chains, draws)."""
        tally[INDEPENDENCE, True] += x.shape[1] * draws
        return self.draw(rng, x.shape[1] * draws).reshape(len(x), -1, draws)

    @abstractmethod
    def modes(self, rng: Generator) -> list[Mode]: ...

    @abstractmethod
    def evidence(self, rng: Generator) -> Evidence: ...


class Enveloped(Part):
    def __init__(self, density: Density) -> None:
        self.sampler, self.names = RatioOfUniforms(density), density.names

    def draw(self, rng: Generator, count: int) -> Array:
        rows = np.empty((count, len(self.names)), self.sampler.columns.drawn_type)
        self.sampler.fill(rows, Key(rng.bytes(KEY_BYTES)), 0, count)
        return rows.T.astype(float)

    def modes(self, rng: Generator) -> list[Mode]:
        marginals = [self.sampler.marginal(name) for name in self.names]
        if all(marginals):
            found = {marginal: modes_of_survey(marginal) for marginal in set(marginals) if marginal}
            return combined([found[marginal] for marginal in marginals if marginal], range(len(marginals)))
        target = unbijected(Joint(self.sampler.density), Effort(1, lambda stage: None))
        return modes_of_draws(target, target.locate(self.draw(rng, CLUSTERED), rng), rng)

    def evidence(self, rng: Generator) -> Evidence:
        log = error = 0.0
        for shape, copies in self.sampler.groups:
            if isinstance(shape, Survey):
                marginal = Distribution(shape.density, shape)
                own = Evidence(marginal.log_normalizer, marginal.normalizer_error)
            elif isinstance(shape, Cover):
                integrator = Integrator(shape)
                own = Evidence(*integrator.constant(integrator.sample(EVIDENCE_POINTS), aim=math.inf))
            else:
                own = Evidence(shape.log_normalizer, shape.error)
            log += len(copies) * own.log
            error += len(copies) * own.error
        return Evidence(log, error)


class Normal(Part):
    def __init__(self, target: Target) -> None:
        self._target, self.names = target, target.view.density.names
        reject_beyond_floats(target, np.empty((0, 1)))

    def draw(self, rng: Generator, count: int) -> Array:
        return self._target.view.complete(np.empty((0, count)), rng.standard_normal((len(self.names), count)))

    def modes(self, rng: Generator) -> list[Mode]:
        return modes_of_draws(self._target, np.empty((0, 64)), rng, single=True)

    def evidence(self, rng: Generator) -> Evidence:
        low, high = self._target.view.bounds_at(np.empty((0, 1)))[:, 0]
        return Evidence((low + high) / 2, (high - low) / 2)


class Chained(Part):
    is_exact = False

    def __init__(self, target: Target, start: Array | None, rng: Generator, rows: int) -> None:
        self.names = target.view.density.names
        target.effort.watch("searching for peaks")
        hints = np.empty((target.outer, 0)) if start is None else target.locate(start, rng)[: target.outer]
        peaks = find_peaks(target, rng, hints)
        self._has_one_peak = len(peaks.places.log) == 1
        self._pilot, self.verdict = warm_up(target, peaks.places, rng, rows)
        self._kernel, self.thin = self._pilot.kernel, self._pilot.thin
        if peaks.unscanned:
            self.verdict = Verdict(f"the density has too many narrow peaks along {peaks.unscanned[0]} to find them all")
        # Where peaks are too many to list, as on a ring, those that warm-up was not told of must be no harder to reach.
        elif peaks.unused.size and not self.verdict.fault:
            unused = self._kernel.at(np.pad(peaks.unused, ((0, target.view.inner), (0, 0))))
            if unused.excess.max() > self._pilot.trace.excess.max():
                self.verdict = Verdict(f"the search had found {len(peaks.places.log)} peaks and was still finding more")

    def draw(self, rng: Generator, count: int) -> Array:
        """Pilot chains chosen at random; if they are too few, also where they stand some rows later."""
        stands = [self._pilot.chains]
        while len(stands) * len(stands[0].log) < count:
            stands.append(self._kernel.record(stands[-1], rng, 1, 2 * self.thin, Tally())[0])
        return self._kernel.target.complete(
            rng.permutation(np.hstack([each.u for each in stands]), axis=1)[:, :count], rng
        )

    def record(self, x: Array, rng: Generator, draws: int, thin: int, tally: Tally) -> Array:
        kernel = self._kernel
        trace = kernel.record(kernel.at(kernel.target.locate(x, rng)), rng, draws, thin, tally)[1]
        return kernel.target.complete(trace.pooled().u, rng).reshape(len(x), -1, draws)

    def modes(self, rng: Generator) -> list[Mode]:
        u = rng.permutation(self._pilot.trace.pooled().u[: self._kernel.target.outer], axis=1)[:, :CLUSTERED]
        return modes_of_draws(self._kernel.target, u, rng, single=self._has_one_peak)

    def evidence(self, rng: Generator) -> Evidence:
        kernel, target = self._kernel, self._kernel.target
        head = kernel.proposal.draw(rng, target.affordable(2e7, 512, EVIDENCE_POINTS))
        proposals = kernel.at(np.vstack([head, rng.standard_normal((target.size - target.head, head.shape[1]))]))
        return bridge(self._pilot.trace.excess, proposals.excess)


def enveloped_groups(density: Density) -> tuple[list[Enveloped], list[Density]]:
    """The groups whose bounds close, and the others. Single variables are taken together, since many may be alike."""
    groups = [part for group in density.model.groups() for part in _apart(group)]
    if len(groups) == 1:
        singles, densities = [], [density]
    else:
        singles = [group for group in groups if len(group.names) == 1 and not group.expression.has_axes]
        densities = [Density(group) for group in groups if group not in singles]
    if len(groups) > 1 and (signed := sum(map(_may_be_negative, densities))) and signed + bool(singles) > 1:
        singles, densities = [], [density]  # two groups may be negative where their product is not
    parts, others = [], []
    if singles:
        variables = tuple(variable for model in singles for variable in model.variables)
        parts.append(Enveloped(Density(Model(variables, product([model.expression for model in singles]), ""))))
    for each in densities:
        cost = Joint(each).cost
        if len(each.names) == 1 and cost <= SURVEY_COST:
            parts.append(Enveloped(each))
            continue
        with suppress(Declined):
            if len(each.names) <= MOST_ENVELOPED and cost <= BOXES_COST:
                parts.append(Enveloped(each))
                continue
        others.append(each)
    return parts, others


def _may_be_negative(density: Density) -> bool:
    return bool(density.over_boxes(*np.array(density.domain).T[..., None]).flags[0] & Flag.MAYBE_FAULTY)


def _apart(model: Model) -> list[Model]:
    """The elements of indexed variables may be independent too, if no other variable ties them together."""
    if len(model.names) > 1 and all(variable.axis for variable in model.variables) and not is_normal(model):
        groups = model.unrolled().groups()
        return groups if len(groups) > 1 else [model]
    return [model]


def part_for(density: Density, start: Array | None, effort: Effort, rng: Generator, rows: int) -> Part:
    target = target_for(density, effort, rng)
    return Chained(target, start, rng, rows) if target.size else Normal(target)


class Product(Part):
    """All the parts, with the variables in the density's order."""

    def __init__(self, names: Sequence[str], parts: Sequence[Part]) -> None:
        self.names, self._parts = names, parts
        column = {name: i for i, name in enumerate(names)}
        self._columns = [[column[name] for name in part.names] for part in parts]
        self._order = np.argsort(np.concatenate(self._columns))
        self.thin = max(part.thin for part in parts)
        self.is_exact = all(part.is_exact for part in parts)
        self.verdict = max((part.verdict for part in parts), key=lambda verdict: bool(verdict.fault))

    def draw(self, rng: Generator, count: int) -> Array:
        return np.concatenate([part.draw(rng, count) for part in self._parts])[self._order]

    def record(self, x: Array, rng: Generator, draws: int, thin: int, tally: Tally) -> Array:
        """A part that mixes sooner than the slowest makes fewer sweeps."""
        traces = [
            part.record(x[columns], rng, draws, math.ceil(thin * part.thin / self.thin), tally)
            for part, columns in zip(self._parts, self._columns, strict=True)
        ]
        return np.concatenate(traces)[self._order]

    def modes(self, rng: Generator) -> list[Mode]:
        return combined([part.modes(rng) for part in self._parts], np.concatenate(self._columns).tolist())

    def evidence(self, rng: Generator) -> Evidence:
        logs, errors = zip(*(part.evidence(rng) for part in self._parts), strict=True)
        return Evidence(float(sum(logs)), math.hypot(*errors))

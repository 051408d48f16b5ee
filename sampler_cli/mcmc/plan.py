"""From a density and the user's choices to a plan for the run: a frozen kernel, starts, burn-in and thinning.

The automatic kernel is always found first. Its chains cover every mode in the right proportion, and so they are
the yardstick for whatever the user has fixed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.mcmc.choices import Choices
from sampler_cli.mcmc.constraints import space_for
from sampler_cli.mcmc.fitting import proposal_from
from sampler_cli.mcmc.gate import agrees
from sampler_cli.mcmc.kernels import Kernel, Move, NormalWalk, SurveyJump, UniformJump, Walk
from sampler_cli.mcmc.mixture import Mixture
from sampler_cli.mcmc.modes import Mode, modes_of_draws, modes_of_survey
from sampler_cli.mcmc.pilot import Pilot, Watcher, population
from sampler_cli.mcmc.search import find_peaks
from sampler_cli.mcmc.space import Space
from sampler_cli.mcmc.target import Target
from sampler_cli.mcmc.trace import LOG_DENSITY
from sampler_cli.mcmc.warmup import WarmUp
from sampler_cli.model import Density
from sampler_cli.survey.distribution import Distribution

# Round numbers, so that chains are usually of one length; and rows enough in each for diagnostics and plots.
CHAIN_COUNTS, ROWS_PER_CHAIN = (4, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000), 100
# A start is forgotten this many times later than a pilot can last see it.
FORGETTING = 4
# A search that ended while still finding peaks is trusted only if they merge into this few modes, as on a ring.
FEW_MODES = 8


@dataclass
class Plan:
    kernel: Kernel
    starts: Array
    burn_in: int
    thin: int
    warm_up: int  # sweeps that the pilot chains made
    modes: Callable[[], list[Mode]]
    warnings: list[str] = field(default_factory=list)

    def heed(self, pilot: Pilot, choices: Choices, mend: str) -> None:
        if fault := pilot.verdict.fault:
            self.fall_short(
                choices, f"a pilot run did not converge: {fault}", f"{mend} --thin gives the chain as it is."
            )

    def fall_short(self, choices: Choices, fault: str, mend: str) -> None:
        """Only --thin asks for the chain as it is."""
        if choices.thin is None:
            raise Declined(f"{fault}.\n{mend}")
        advice = "" if self.warnings else "\nThat is the chain as it is. For independent rows, leave out --thin."
        self.warnings.append(f"{fault}.{advice}")


def make_plan(
    density: Density, survey: Distribution | None, choices: Choices, n: int, rng: Generator, jobs: int, watch: Watcher
) -> Plan:
    if survey:
        pilot, plan = _from_survey(Target(density, Space.plain(density.domain), jobs), survey, rng, watch, n)
    else:
        pilot, plan = _from_search(Target(density, space_for(density), jobs), choices, rng, watch, n)
    if choices.own_moves:
        pilot = _with_own_moves(pilot, choices)
    widest = choices.thin or math.inf
    if (survey or choices.own_moves or widest < pilot.thin) and not plan.warnings:  # a kernel or spacing not yet tried
        pilot.thin = int(min(pilot.thin, widest))
        while not pilot.trial() and pilot.widen(widest):
            pass
        plan.heed(pilot, choices, "Leave out --proposal and --step." if choices.own_moves else "Try sampler rou.")
    plan.kernel, plan.thin, plan.burn_in = pilot.kernel, choices.thin or pilot.thin, choices.burn_in or 0
    plan.warm_up = max(plan.warm_up, pilot.sweeps)

    count = choices.chains or _chain_count(n, len(pilot.chains.log))
    if choices.start is None:
        plan.starts = _starts_from(pilot, count)
    else:
        plan.starts = np.repeat(_located(pilot.kernel.target, choices.start), count, axis=1)
        _allow_for_start(plan, pilot, choices, n)
    return plan


def _from_survey(target: Target, survey: Distribution, rng: Generator, watch: Watcher, n: int) -> tuple[Pilot, Plan]:
    lower, median, upper = survey.ppf([0.25, 0.5, 0.75])
    shape = Mixture.of(np.array([[median]]), np.array([[[upper - lower]]]))
    z = target.space.locate(survey.ppf(rng.random((1, population(target)))))
    kernel = Kernel(target, [SurveyJump(survey.ppf), Walk(1.0)], proposal_from(shape))
    pilot = Pilot(kernel, z[:, np.isfinite(target.log_at(z))], rng, watch, n)
    return pilot, Plan(kernel, z, 0, 1, 0, partial(modes_of_survey, survey))


def _from_search(target: Target, choices: Choices, rng: Generator, watch: Watcher, n: int) -> tuple[Pilot, Plan]:
    watch("searching for peaks")
    hints = np.empty((target.size, 0)) if choices.start is None else _located(target, choices.start)
    peaks = find_peaks(target, rng, hints)
    pilot = WarmUp(target, peaks.places, rng, watch, n)
    pilot.converge()
    modes = partial(modes_of_draws, pilot.trace, pilot.fit, pilot.peaks.centres.T)
    plan = Plan(pilot.kernel, pilot.chains.z, 0, 1, pilot.sweeps, modes)
    name = "the variables" if pilot.verdict.culprit == LOG_DENSITY else pilot.verdict.culprit
    plan.heed(
        pilot,
        choices,
        f"Check that the integral is finite. Try a --domain for {name}, or variables that depend less on each other "
        "(in a hierarchical model, the non-centred form).",
    )
    if not (peaks.exhausted or plan.warnings) and (count := len(modes())) > FEW_MODES:
        plan.fall_short(
            choices,
            f"the search had found {count} modes and was still finding more, so it did not converge",
            "Narrow the --domain, or sample independent groups of variables apart.",
        )
    return pilot, plan


def _with_own_moves(automatic: Pilot, choices: Choices) -> Pilot:
    """A pilot of the user's proposal, from where the automatic chains stand."""
    kernel, z = automatic.kernel, automatic.chains.z
    x = kernel.target.space.place(z)[0]
    spreads = np.diff(np.quantile(x, [0.25, 0.75], axis=1), axis=0)[0]
    own: Move = NormalWalk(spreads / math.sqrt(len(x)) if choices.step is None else choices.step)
    if choices.uniform or choices.walk_only:
        density = kernel.target.density
        target = Target(density, Space.plain(density.domain), kernel.target.jobs)
        kernel, z = Kernel(target, [UniformJump(*choices.uniform) if choices.uniform else own]), x
    else:
        kernel = replace(kernel, moves=[kernel.moves[0], own])
    pilot = automatic.like_this(kernel, z)
    if choices.walk_only and choices.step is None:
        pilot.run(1, 60, tune=True)
    return pilot


def _located(target: Target, start: Array) -> Array:
    z = target.space.locate(start[:, None])
    if not np.isfinite(target.log_at(z)[0]):
        raise BadInput("the start lies on the very edge of the support.\nGive a --start inside it, or leave it out.")
    return z


def _chain_count(n: int, most: int) -> int:
    counts = [count for count in CHAIN_COUNTS if count <= min(most, n / ROWS_PER_CHAIN)] or [CHAIN_COUNTS[0]]
    return next((count for count in counts[:-3:-1] if n % count == 0), counts[-1])


def _starts_from(pilot: Pilot, count: int) -> Array:
    """Pilot chains chosen at random; if they are too few, also where they stand some rows later."""
    stands = [pilot.chains.z]
    while len(stands) * len(pilot.chains.log) < count:
        stands.append(pilot.run(1, FORGETTING * pilot.thin).z[..., 0])
    return pilot.rng.permutation(np.hstack(stands), axis=1)[:, :count]


def _allow_for_start(plan: Plan, pilot: Pilot, choices: Choices, n: int) -> None:
    """Time how long many chains from the user's start take to spread out as the pilot has."""
    crowd = pilot.like_this(pilot.kernel, np.repeat(plan.starts[:, :1], len(pilot.chains.log), axis=1))
    reference = pilot.run(1, 1) if plan.warnings else pilot.trace  # a pilot that was not worth a trial has no trace
    while not agrees(crowd.run(1, max(1, crowd.sweeps // 2)), reference):
        if not crowd.can_afford(crowd.sweeps // 2, leeway=0.05 if plan.warnings else 1.0):
            plan.fall_short(choices, "chains from this start did not converge", "Leave out --start.")
            break
    needed = FORGETTING * max(crowd.sweeps, pilot.thin)
    if choices.burn_in is None:
        plan.burn_in = needed
    # Rows that remember the start may be few enough to vanish in the Monte Carlo error.
    elif (crowd.sweeps - plan.burn_in - 1) // plan.thin * plan.starts.shape[1] > math.sqrt(n) / 2:
        fault = f"a burn-in of {plan.burn_in} is too short for the chains to converge from this start"
        plan.fall_short(choices, fault, f"Try --burn-in {needed}")

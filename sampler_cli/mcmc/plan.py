"""From a density and the user's choices to a plan for the run: frozen moves, starts, burn-in and thinning.

The automatic moves are always found first. Their chains cover every mode in the right proportion, and so they are
the yardstick for whatever the user has fixed.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.errors import Declined
from sampler_cli.mcmc.budget import Limit
from sampler_cli.mcmc.choices import Choices
from sampler_cli.mcmc.gate import LOG_DENSITY, Verdict, agrees, judge
from sampler_cli.mcmc.kernel import Tally
from sampler_cli.mcmc.parts import Part, Product, part_for
from sampler_cli.mcmc.stage import PILOT_DRAWS
from sampler_cli.mcmc.target import Effort, Joint, Target, unbijected
from sampler_cli.mcmc.textbook import WALK, Uniform, Walk
from sampler_cli.model import Density

# Round numbers, so that chains are usually of one length; and rows enough in each for diagnostics and plots.
CHAIN_COUNTS, ROWS_PER_CHAIN = (4, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000), 100
# A start is forgotten this many times later than a pilot can last see it.
FORGETTING = 4
WALK_RATE, TUNING_STEPS = 0.35, 60

Moves = Part | Walk | Uniform


class Plan(NamedTuple):
    automatic: Part
    moves: Moves
    starts: Array
    burn_in: int
    thin: int
    warm_up: int  # sweeps that the pilot chains made
    effort: Effort
    warnings: list[str]
    promises: bool  # that the rows are as good as independent, which then needs checking


def make_plan(
    density: Density,
    ready: Sequence[Part],
    others: Sequence[Density],
    choices: Choices,
    effort: Effort,
    rng: Generator,
    n: int,
    rows: int,
) -> Plan:
    """`ready` are the parts that need no warm-up. The run has n rows, of which this shard has `rows`."""
    warnings: list[str] = []

    def fall_short(fault: str, mend: str) -> None:
        """Only --thin asks for the chain as it is."""
        if choices.thin is None:
            raise Declined(f"{fault}.\n{mend}")
        advice = "" if warnings else "\nThat is the chain as it is. For independent rows, leave out --thin."
        warnings.append(f"{fault}.{advice}")

    def heed(verdict: Verdict, mend: str) -> None:
        if verdict.fault:
            fall_short(f"a pilot run did not converge: {verdict.fault}", f"{mend} --thin gives the chain as it is.")

    start = None if choices.start is None else choices.start[:, None]
    starts = [None if start is None else start[list(map(density.names.index, each.names))] for each in others]
    parts = [part_for(each, x, effort, rng, n) for each, x in zip(others, starts, strict=True)]
    automatic = Product(density.names, [*ready, *parts])
    doubt = "" if np.isfinite(density.domain).all() else "Check that the integral is finite. "
    heed(automatic.verdict, f"{doubt}Try a narrower --domain, or variables that depend less on each other.")

    moves: Moves = automatic
    thin, burn_in, target = automatic.thin, choices.burn_in or 0, unbijected(Joint(density), effort)
    on_trial = choices.own_moves or (choices.thin or math.inf) < thin
    reference = automatic.draw(rng, target.affordable(4e6, 64, 1024)) if on_trial or start is not None else None
    if reference is not None and choices.own_moves:
        moves = _own_moves(target, automatic, reference, choices, rng)
    if reference is not None and on_trial and not warnings:
        thin, verdict = _spaced(
            target, moves, reference, rng, min(thin, choices.thin or thin), choices.thin or math.inf
        )
        heed(verdict, "Leave out --proposal and --step.")
    thin, count = choices.thin or thin, choices.chains or _chain_count(rows)
    if start is not None and reference is not None:
        sweeps = _time_to_forget(moves, start, reference, rng, Limit.from_now(target, 0.05 if warnings else 1.0))
        needed = FORGETTING * max(sweeps or 0, thin)
        if sweeps is None:
            fall_short("chains from this start did not converge", "Leave out --start.")
        # Rows that remember the start may be few enough to vanish in the Monte Carlo error.
        elif choices.burn_in is not None and (sweeps - burn_in - 1) // thin * count > math.sqrt(rows) / 2:
            fall_short(
                f"a burn-in of {burn_in} is too short for the chains to converge from this start",
                f"Try --burn-in {needed}",
            )
        burn_in = needed if choices.burn_in is None else burn_in
    first = automatic.draw(rng, count) if start is None else np.repeat(start, count, axis=1)
    promises = choices.thin is None and (choices.own_moves or not automatic.is_exact)
    return Plan(automatic, moves, first, burn_in, thin, effort.sweeps, effort, warnings, promises)


def _own_moves(target: Target, automatic: Part, x: Array, choices: Choices, rng: Generator) -> Walk | Uniform:
    if choices.uniform:
        return Uniform(target, *choices.uniform)
    if choices.step is not None:
        return Walk(target, choices.step, None if choices.walk_only else automatic)
    lower, upper = np.quantile(x, [0.25, 0.75], axis=1)
    walk = Walk(target, np.maximum(upper - lower, target.space.integers) / math.sqrt(len(x)))
    for _ in range(TUNING_STEPS):
        x = walk.record(x, rng, 1, 1, tally := Tally())[..., 0]
        walk = replace(walk, step=walk.step * math.exp(2 * (tally.rates[WALK] - WALK_RATE)))
    return walk


def _spaced(target: Target, moves: Moves, x: Array, rng: Generator, thin: int, widest: float) -> tuple[int, Verdict]:
    """How far apart rows must be to pass the gate, if that is within reach."""
    limit = Limit.from_now(target)
    while True:  # each pass spends some of the budget
        target.effort.watch(f"testing {x.shape[1]} chains, thinned by {thin:,}")
        trace = moves.record(x, rng, PILOT_DRAWS, thin, Tally())
        log = target.log_at(trace.reshape(len(x), -1)).reshape(trace.shape[1:])
        verdict = judge(dict(zip(target.view.density.names, trace, strict=True)) | {LOG_DENSITY: log})
        wider = int(min(math.ceil(thin * verdict.growth), widest))
        if wider == thin or not limit.allows(PILOT_DRAWS * wider):
            return thin, verdict
        thin = wider


def _time_to_forget(moves: Moves, start: Array, reference: Array, rng: Generator, limit: Limit) -> int | None:
    """The sweeps that many chains from one start take to spread out as the reference has."""
    x, sweeps = np.repeat(start, reference.shape[1], axis=1), 0
    while not sweeps or not agrees(x, reference):
        more = max(1, sweeps // 2)
        if not limit.allows(more):
            return None
        x, sweeps = moves.record(x, rng, 1, more, Tally())[..., 0], sweeps + more
    return sweeps


def _chain_count(n: int) -> int:
    counts = [count for count in CHAIN_COUNTS if count <= n / ROWS_PER_CHAIN] or [CHAIN_COUNTS[0]]
    return next((count for count in counts[:-3:-1] if n % count == 0), counts[-1])

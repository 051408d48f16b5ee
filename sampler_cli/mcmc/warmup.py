"""Warm-up: from the peaks to a kernel that passes the gate. Each phase is a function from one `Stage` to the next.

Chains start at every peak, and can leave one only by a valid move. So a peak never loses its chains to a wrong
guess at its weight, and if moves between peaks fail, the chains disagree and the gate stays shut.
"""

from numpy.random import Generator

from sampler_cli.mcmc.budget import Limit
from sampler_cli.mcmc.climb import Places
from sampler_cli.mcmc.gate import Verdict
from sampler_cli.mcmc.kernel import INDEPENDENCE
from sampler_cli.mcmc.limits import reject_infinite_tails, reject_undecided
from sampler_cli.mcmc.pilot import tested
from sampler_cli.mcmc.stage import GOOD_RATE, PILOT_DRAWS, Stage
from sampler_cli.mcmc.starts import scattered, with_light_tails
from sampler_cli.mcmc.target import Target
from sampler_cli.mcmc.tuning import adapted, fitted, with_hamiltonian


def warm_up(target: Target, peaks: Places, rng: Generator, rows: int) -> tuple[Stage, Verdict]:
    """Tune and test by turns, until the gate opens or the budget is spent."""
    limit = Limit.from_now(target)
    target, peaks = with_light_tails(target, peaks, rng)
    stage = scattered(target, peaks, rng, rows)
    reject_infinite_tails(target, stage.chains.u)
    per_peak = stage.kernel.fit
    anchors = len(per_peak) if len(per_peak) > 1 else 0
    while True:  # each pass spends some of the budget
        stage = adapted(stage, anchors, rng, limit, rows) if target.head == target.size else fitted(stage, anchors, rng)
        if stage.tally.rates[INDEPENDENCE] < GOOD_RATE and target.head > 2:
            stage = with_hamiltonian(stage, per_peak, rng)
        pilot, verdict = tested(stage, rng, rows, limit)
        if not verdict.fault or not limit.allows(2 * PILOT_DRAWS * pilot.thin):
            reject_infinite_tails(target, pilot.chains.u)
            reject_undecided(target, pilot.trace.pooled().u, rng)
            return pilot, verdict
        stage = stage._replace(thin=max(stage.thin, pilot.thin // 2))

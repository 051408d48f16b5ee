"""Choosing the view: integrate out what is normal, and standardise group effects that are nearly so.

Degree analysis finds the variables in which log f is quadratic: regression coefficients, group effects in the centred
or the non-centred form, the amplitudes of a wave. Only the others need a search or a chain.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.functions.forms import Form
from sampler_cli.mcmc.climb import climb
from sampler_cli.mcmc.limits import reject_infinite_tails
from sampler_cli.mcmc.marginal import Marginal, Split, Standardised
from sampler_cli.mcmc.space import Space
from sampler_cli.mcmc.target import Effort, Joint, Target
from sampler_cli.mcmc.walls import space_for
from sampler_cli.model import Density
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable
from sampler_cli.program import axes, elementary, tree
from sampler_cli.program.degree import degree
from sampler_cli.program.taylor import is_element, one_way, split_terms, substituted
from sampler_cli.program.tree import Node

# The most variables that chains take as they are. Fewer may be left by integrating, since their gradient is by
# differences; and only so many that are integrated out may be other than the effects of one kind of group.
MOST_JOINT, MOST_OUTER, MOST_SHARED = 200, 16, 1000
PROBES, LINES = 64, 16
# The rounding in log f at which an expansion is centred again, and that at which it is given up.
FINE, COARSE = 1e-8, 1e-3
NEWTON_STEPS, NEWTON_GAIN, NEWTON_PASSES = 30, 1e-3, 3
# Newton's method takes no further steps at each t if they seldom change the log density by this much.
MOST_SET_STEPS, GOOD_ENOUGH = 3, 1.5
# In log f, below the highest summit.
NEGLIGIBLE = 12.0

_LINE = (-math.inf, math.inf)


def target_for(density: Density, effort: Effort, rng: Generator) -> Target:
    model = density.model
    forms = list(map(Lowering(model.variables), model.factors)) if len(model.variables) > 1 else [density.form]
    z = _normal_variables(model.variables, forms)
    left = {variable.name for variable in model.variables if variable.axis and variable not in z}
    if left and len(density.names) <= MOST_JOINT and _are_normal_apart(density, left):
        return target_for(Density(model.unrolled()), effort, rng)
    target = None
    if bounded := [each for each in model.variables if each.axis and _may_be_loose(each)]:
        wide = tuple(replace(each, domain=_LINE) if each in bounded else each for each in model.variables)
        target = _nearly_normal(density, Density(replace(model, variables=wide)), forms, effort, rng)
    if not target and left:
        target = _nearly_normal(density, density, forms, effort, rng)
    target = target or _loosely_bounded(density, forms, z, effort, rng)
    if z and not target:
        target = _normal(density, forms, z, effort, rng)
    if target:
        return target
    if len(density.names) > MOST_JOINT:
        raise Declined(
            f"{len(density.names):,} variables depend on each other, and the limit is {MOST_JOINT}.\nGroup effects do "
            f"not count if log f is concave in them, as it is for normal, logistic or Poisson ones, and at most "
            f"{MOST_OUTER} other variables are left."
        )
    view = Joint(density)
    return Target(view, space_for(density, view.outer), effort)


def _are_normal_apart(density: Density, names: set[str]) -> bool:
    """Whether log f is quadratic in these indexed variables, though by way of a sum, as in sum(a)**2."""
    free = all(variable.domain == _LINE for variable in density.model.variables if variable.name in names)
    return free and degree(density.form.log, names) <= 2


def is_normal(model: Model) -> bool:
    return len(_normal_variables(model.variables, [Lowering(model.variables)(model.expression)])) == len(
        model.variables
    )


def _greedily(candidates: Sequence[Variable], allowed: Callable[[set[str]], bool]) -> list[Variable]:
    if allowed({variable.name for variable in candidates}):
        return list(candidates)
    chosen: list[Variable] = []
    for variable in candidates:
        if allowed({each.name for each in (*chosen, variable)}):
            chosen.append(variable)
    return chosen


def _normal_variables(variables: Sequence[Variable], forms: list[Form]) -> list[Variable]:
    """Indexed ones are taken first, and then those in fewest factors: in tau*z, z is the one to integrate out."""
    free = [variable for variable in variables if variable.domain == _LINE and not variable.discrete]
    free.sort(key=lambda variable: (-variable.node.width, sum(variable.name in form.log.names for form in forms)))
    log = tree.add(*(form.log for form in forms))

    def allowed(names: set[str]) -> bool:
        if degree(log, names) > 2 or _support(forms, names).names & names:
            return False
        return all(term.is_local for term in split_terms(log, names)[0])

    return _greedily(free, allowed)


def _support(forms: list[Form], names: set[str]) -> Node:
    """1 where f is above zero. A form asks whether its log is -inf, which a polynomial in these variables is not."""
    real = elementary.every(*(form.real for form in forms))
    support = elementary.choose(tree.less(real, 1.0), real, elementary.sign_product(*(form.sign for form in forms)))

    def finite(node: Node) -> Node | None:
        asks = node.op is tree.less and node.args[0].is_number and node.args[0].value <= -elementary.SAFE_RANGE[1]
        return tree.ONE if asks and node.names & names and not node.args[1].traits & tree.INFINITE else None

    return substituted(one_way(support, names), finite)


def _split(density: Density, z: Sequence[Variable], log: Node, support: Node) -> Split | None:
    if len(density.names) - sum(variable.node.width for variable in z) > MOST_OUTER:
        return None
    split = Split(density, z, *split_terms(log, {variable.name for variable in z}), support)
    return split if split.layout.shared <= MOST_SHARED else None


def _normal(density: Density, forms: list[Form], z: list[Variable], effort: Effort, rng: Generator) -> Target | None:
    support = _support(forms, {variable.name for variable in z})
    if not (split := _split(density, z, tree.add(*(form.log for form in forms)), support)):
        return None
    view = Marginal(split, np.zeros(len(split.z)))
    space = space_for(density, view.outer)
    t = space.place(space.probes(rng, Target(view, space, effort).affordable(1e8, 4, PROBES) if view.outer else 1))[0]
    for _ in range(NEWTON_PASSES):
        view.log_at(t)  # refuses a density that grows without end
        rest, normal = view.given(t)
        rounding = np.where(np.isfinite(rest + normal.log_integral), normal.rounding, np.inf)
        relative = rounding / (1 + np.abs(np.nan_to_num(normal.height)))
        best = int(
            np.argmax(np.where(relative < FINE * COARSE, rest + normal.log_integral, -1e300 * np.fmin(relative, 1)))
        )
        if not np.isfinite(rounding[best]) or relative[best] < FINE * COARSE:
            break
        view = Marginal(split, view.centre + normal.solve(np.zeros((1, 1)))[best])
    if relative[best] < COARSE and not (normal.is_flat & np.isfinite(rest))[::2].any():
        return Target(view, space, effort)
    if len(density.names) > MOST_JOINT and np.isfinite(rest).any():
        name = split.z[int(np.argmax(~(normal.pivots[np.isfinite(rest).argmax()] > FINE)))].name
        raise BadInput(
            f"the integral is infinite, as far as 64-bit floats can tell: other variables can make up for any change "
            f"in {name}.\nLook for a missing prior, or an intercept that the group effects already hold."
        )
    return None


def _may_be_loose(variable: Variable) -> bool:
    """Bounds on either side of zero are seldom more than a vague prior."""
    return variable.domain[0] < 0 < variable.domain[1] and variable.domain != _LINE


def _loosely_bounded(
    density: Density, forms: list[Form], z: list[Variable], effort: Effort, rng: Generator
) -> Target | None:
    """More variables may be normal but for bounds that are far from the mass, as those of a vague uniform prior are."""
    model = density.model
    wide = [replace(each, domain=_LINE) if _may_be_loose(each) else each for each in model.variables]
    loose = _normal_variables(wide, forms)
    if sum(each.node.width for each in loose) <= sum(each.node.width for each in z):
        return None
    loose = loose[: len(wide) - 1]
    variables = tuple(free if free in loose else own for free, own in zip(wide, model.variables, strict=True))
    with suppress(BadInput):  # the bounds may be what keeps the integral finite
        if loose and (target := _normal(Density(replace(model, variables=variables)), forms, loose, effort, rng)):
            summits = climb(target, target.space.probes(rng, LINES))[0]
            high = summits.centres[summits.log >= summits.log.max() - NEGLIGIBLE].T
            x, (lo, hi) = target.complete(np.tile(high, PROBES), rng), np.array(density.domain).T[..., None]
            if ((lo <= x) & (x <= hi)).all() and isinstance(target.view, Marginal):
                return replace(target, view=Standardised(density, target.view, None))
    return None


def _nearly_normal(density: Density, wide: Density, forms: list[Form], effort: Effort, rng: Generator) -> Target | None:
    """z is the indexed variables, and the coefficients that are added to them. `wide` may lack their bounds."""
    variables = [variable for variable in wide.model.variables if not variable.discrete]
    effects = [variable for variable in variables if variable.axis]
    indexed = {variable.name for variable in effects}
    log = _opened(tree.add(*(form.log for form in forms)), effects)

    def allowed(names: set[str]) -> bool:
        return all(
            all(each.names & indexed for each in term.predictors) and term.is_local
            if term.body.names & indexed
            else degree(term.body, names) <= 2
            for term in split_terms(log, names | indexed)[0]
        )

    z = effects + _greedily([each for each in variables if not each.axis and each.domain == _LINE], allowed)
    if len(z) == len(density.model.variables):  # the search and the fit need a variable to work on
        z = z[:-1]
    if not effects or len(z) < len(effects) or not allowed(set()) or not (split := _split(wide, z, log, tree.ONE)):
        return None
    view = Marginal(split, np.zeros(len(split.z)))
    target, z_space = Target(view, space_for(density, view.outer), effort), Space.of(split.z)
    u = np.full((target.outer, 1), 0.5)  # zero would give differences no scale

    def log_at(opened: Array) -> Array:
        z, log_jacobian = z_space.place(opened)
        t = np.repeat(target.place(u)[0], z.shape[1], axis=1)
        return np.asarray(
            np.nan_to_num(density.log_at(*split.joined(t, z)) + log_jacobian, nan=-np.inf, neginf=-np.inf)
        )

    for done in range(NEWTON_PASSES):
        if not _is_concave(log_at, view.centre, rng) or not (mode := _at_mode(view, target.place(u)[0], log_at)):
            return None
        view = mode
        fine = replace(target, view=Standardised(density, view, MOST_SET_STEPS))
        if not done:  # a climb would run down an endless neck, where no expansion holds
            reject_infinite_tails(fine, u + np.array([0.0, 0.3]))
        summit = climb(fine, u)[0]
        u = summit.centres.T
    if summit.log[0] == -np.inf:
        return None
    points = rng.standard_normal((target.outer + len(view.centre), PROBES))
    points[: target.outer] = u + summit.roots[0] @ points[: target.outer]
    *rough, fine = (replace(target, view=Standardised(density, view, steps)) for steps in range(MOST_SET_STEPS + 1))
    best = fine.log_at(points)
    return next((each for each in rough if np.mean(np.abs(each.log_at(points) - best) < GOOD_ENOUGH) > 0.85), fine)


def _opened(log: Node, effects: list[Variable]) -> Node:
    """log f in the coordinates that a `Space` gives bounded effects, with the Jacobian."""
    for variable in effects:
        if variable.axis and Space.of([variable]).openings:
            lo, hi = variable.domain
            u = variable.node

            def placed(node: Node, lo: float = lo, hi: float = hi, u: Node = u) -> Node | None:
                if not is_element(node) or node.names != u.names:
                    return None
                if math.isfinite(hi - lo):
                    return lo + (hi - lo) * elementary.sigmoid(node)
                return lo + elementary.exp(node) if math.isfinite(lo) else hi - elementary.exp(node)

            log_slope = u - 2 * elementary.log_add(0.0, u) if math.isfinite(hi - lo) else u
            log = substituted(log, placed) + axes.total(log_slope, variable.axis)
    return log


def _is_concave(log_at: Callable[[Array], Array], centre: Array, rng: Generator) -> bool:
    """Along lines of many lengths, each in a few variables. Otherwise z might have more than one peak."""
    moved = (
        rng.permuted(np.arange(len(centre))[:, None] + np.zeros(LINES, int), axis=0) <= np.arange(LINES) ** 2 // LINES
    )
    lines = moved * 10 ** rng.uniform(-0.5, 1.2, LINES)
    points = centre[:, None, None] + lines[..., None] * np.linspace(-1, 1, LINES + 1)
    log = log_at(points.reshape(len(centre), -1)).reshape(points.shape[1:])
    bends = log[:, 2:] + log[:, :-2] - 2 * log[:, 1:-1]
    return bool(np.isfinite(log).any()) and not (bends > NEWTON_GAIN + FINE * np.abs(log[:, 1:-1])).any()


def _at_mode(view: Marginal, t: Array, log_at: Callable[[Array], Array]) -> Marginal | None:
    """Newton's method, with a line search."""
    for _ in range(NEWTON_STEPS):
        normal = view.given(t)[1]
        if not normal.rounding[0] < COARSE:
            return None
        trials = view.centre[:, None] + normal.solve(np.zeros((1, 1))).T * np.r_[0.0, 2.0 ** -np.arange(-1, 12)]
        log = log_at(trials)
        if not log.max() > log[0] + NEWTON_GAIN:
            return view if np.isfinite(log[0]) else None
        view = Marginal(view.split, trials[:, log.argmax()])
    return None

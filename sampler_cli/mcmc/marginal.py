"""Views in which some variables z are normal, or nearly so, once the others t are given."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.mcmc.normal import Assembly, Conditional, Layout, Scatter
from sampler_cli.mcmc.space import Space
from sampler_cli.mcmc.target import BOUNDS_COST, Joint, View, cost_of, neighbours, place_text
from sampler_cli.model import Density
from sampler_cli.model.variables import Variable, by_variable
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.interval import Interval
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program
from sampler_cli.program.taylor import Term, place_of
from sampler_cli.program.tree import Node

# A value that rounding leaves uncertain by over 1 is still of use if this share of its size covers that.
RELATIVE_ROUNDING = 1e-6
# Beyond so many groups their small departures from the normal add up, and no proposal fits them all at once.
FEW_GROUPS = 24
# Newton's method takes a set number of steps, which keeps the density smooth. Far out it takes up to so many, for as
# long as the next would move a variable by this many widths.
MOST_STEPS, NEAR_MODE = 8, 6.0


class Split:
    """The model's variables as t and z, and log f as `rest`(t) plus `terms`. f is zero unless `support`(t) is 1."""

    def __init__(self, density: Density, z: Sequence[Variable], terms: list[Term], rest: Node, support: Node) -> None:
        self.density, self.terms, self.rest, self.support = density, terms, rest, support
        self.t = [variable for variable in density.model.variables if variable not in z]
        effects = _group_effects(z, terms)
        self.groups = {variable.name: np.arange(variable.node.width) for variable in effects}
        z = [*effects, *(variable for variable in z if variable not in effects)]
        self.z_variables = z
        self.z = [scalar for variable in z for scalar in variable.scalars()]
        sizes = [variable.node.width for variable in z]
        self.layout = Layout(len(effects), sizes[0] if effects else 1, sum(sizes[len(effects) :]))
        places = np.split(np.arange(len(self.z)), np.cumsum(sizes)[:-1])
        self.positions = {variable.name: place for variable, place in zip(z, places, strict=True)}
        column = {name: i for i, name in enumerate(density.names)}
        self.t_columns = [column[name] for variable in self.t for name in variable.names]
        self.z_columns = [column[variable.name] for variable in self.z]

    def joined(self, t: Array, z: Array) -> Array:
        x = np.empty((len(t) + len(z), t.shape[1]))
        x[self.t_columns], x[self.z_columns] = t, z
        return x


def _group_effects(z: Sequence[Variable], terms: list[Term]) -> list[Variable]:
    """The most elements of indexed variables on one axis, such that no term joins two groups."""

    def keeps_apart(variables: list[Variable]) -> bool:
        groups = {variable.name: np.arange(variable.node.width) for variable in variables}
        met = ([place_of(each, groups) for each in term.elements if each.names <= groups.keys()] for term in terms)
        return all(np.all(index == indices[0]) for indices in met for index in indices[1:])

    alike = [[other for other in z if other.axis == variable.axis] for variable in z if variable.axis]
    choices = [*alike, *([variable] for variable in z if variable.axis)]
    return max(filter(keeps_apart, choices), key=lambda each: len(each) * each[0].node.width, default=[])


class Marginal(View):
    """The density of t, with z integrated out. It is exact if log f is quadratic in z, about whatever centre."""

    def __init__(self, split: Split, centre: Array) -> None:
        self.split, self.centre, self.density = split, centre, split.density
        self.outer = [scalar for variable in split.t for scalar in variable.scalars()]
        layout, self.normals = split.layout, len(centre)
        self._assembly = Assembly(layout, (e for term in split.terms for e in term.expansion(centre, split.positions)))
        self._program = Program([split.rest, split.support, *self._assembly.nodes], [each.node for each in split.t])
        self._points = Points(self._program)
        factoring = layout.entries * (6 + layout.shared / 8) + 40 * layout.size
        self.cost = cost_of(self._program.roots) + self._assembly.cost + factoring
        self.bounds_cost = 2 * self.cost + BOUNDS_COST * cost_of([split.rest])

    @cached_property
    def _fixed(self) -> tuple[Array, Conditional]:
        return self._factored([np.atleast_1d(root.value) for root in self._program.roots], np.empty((0, 1)))

    def given(self, t: Array) -> tuple[Array, Conditional]:
        """The part of log f that has no z in it, and the distribution of z."""
        return self._factored(self._points(*by_variable(self.split.t, t)), t) if len(t) else self._fixed

    @cached_property
    def _about_any_centre(self) -> tuple[Assembly, Points]:
        split = self.split
        assembly = Assembly(split.layout, (e for term in split.terms for e in term.expansion(None, split.positions)))
        return assembly, Points(Program(assembly.nodes, [each.node for each in (*split.t, *split.z_variables)]))

    def at_mode(self, t: Array, fewest_steps: int) -> tuple[Array, Conditional]:
        """For each t, a centre near the mode of z, and the normal that fits there."""
        layout, centres = self.split.layout, np.tile(self.centre, (t.shape[1], 1))
        matrix = self._assembly(self._points(*by_variable(self.split.t, t))[2:], len(centres))
        latest = first = Conditional(layout, matrix.copy())
        moving = np.arange(len(centres))
        for step in range(MOST_STEPS):
            widths = np.abs(latest.offsets).max(1)
            if not (far := (widths > NEAR_MODE * (step >= fewest_steps)) & (widths < np.inf)).any():
                break
            steps, moving = latest.solve(np.zeros((1, 1)))[far], moving[far]
            # A long step overshoots on an exponential.
            lengths = np.abs(steps[:, : layout.local]).max(1, keepdims=True, initial=1.0)
            centres[moving] += steps * (1 + np.log(lengths)) / lengths
            assembly, points = self._about_any_centre
            z = by_variable(self.split.z_variables, centres[moving].T)
            matrix[moving] = assembly(points(*by_variable(self.split.t, t[:, moving]), *z), len(moving))
            latest = Conditional(layout, matrix[moving])
        return centres, first if latest is first else Conditional(layout, matrix)

    def _factored(self, values: list[Array], t: Array) -> tuple[Array, Conditional]:
        rest, support, *coefficients = values
        if (suspect := (support < 0) | (support % 1 > 0)).any():  # the density knows what is wrong there, if anything
            self.density.log_at(*self.split.joined(t[:, suspect], self.centre[:, None]))
        rest = np.where(support == 1, rest, np.where(np.isnan(support), np.nan, -np.inf))
        return rest, Conditional(self.split.layout, self._assembly(coefficients, len(rest)))

    def log_at(self, x: Array) -> Array:
        rest, normal = self.given(x)
        if normal.rises is not None and (rises := normal.rises & np.isfinite(rest)[:, None]).any():
            point, i = np.argwhere(rises)[0]
            where = f" at {place_text(self.outer, x[:, point])}" if len(x) else ""
            raise BadInput(
                f"the integral is infinite: the density grows without end as {self.split.z[i].name} does{where}.\n"
                "Look for a lost minus sign, or a variable that needs a --domain."
            )
        known = normal.rounding < np.maximum(1.0, -RELATIVE_ROUNDING * normal.height)
        return np.where(known, rest + normal.log_integral, np.where(rest == -np.inf, -np.inf, np.nan))

    @cached_property
    def _rest_bounds(self) -> Bounds:
        return Bounds(Program([self.split.rest], self._program.inputs))

    def bounds_at(self, x: Array) -> Array:
        rest, normal = self.given(x)
        ends = np.array([rest, rest])
        if len(x):
            lows, highs = (by_variable(self.split.t, end) for end in neighbours(x, self.outer))
            ends = np.where(rest == -np.inf, rest, self._rest_bounds(*map(Interval, lows, highs))[0])
        mean = self.centre + normal.solve(np.zeros((1, 1)))
        error = normal.rounding + (np.spacing(np.abs(mean)) * np.sqrt(normal.pivots)).max(1)
        ends += normal.log_integral + np.array([-error, error])
        return np.where(rest == -np.inf, rest, np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends))

    def gradient_at(self, x: Array) -> Array:
        return x[:0]

    def complete(self, x: Array, normals: Array) -> Array:
        return self.split.joined(x, (self.centre + self.given(x)[1].solve(normals.T)).T)

    def reduce(self, x: Array) -> Array:
        return x[self.split.t_columns]


class Standardised(View):
    """t, and the e from which z follows as if it were normal. With the Jacobian that is exact, and it has no funnel.

    A bounded z is expanded in the coordinates of `space`, or as if it had none of the bounds that only `density` has.
    """

    def __init__(self, density: Density, approximation: Marginal, steps: int | None) -> None:
        """`steps` are those of Newton's method at each t, or None if log f is quadratic in z."""
        self.density, self._steps = density, steps
        self._ends = np.array(self.density.domain).T[..., None]
        self._normal, self._split = approximation, approximation.split
        self._joint, self.space = Joint(approximation.density), Space.of(approximation.split.z)
        self.outer, self.inner = approximation.outer, len(approximation.centre)
        self.cost = (approximation.cost + self._joint.cost) * (1 + 2 * (steps or 0))
        self.bounds_cost = approximation.cost + self._joint.bounds_cost
        self._local = self._split.layout.local  # they are first in z, and last in e
        if self.outer and self._split.layout.groups > FEW_GROUPS:
            self.effects = self._split.layout[:2]

    @cached_property
    def _group_terms(self) -> tuple[Points, list[Scatter]]:
        split, bodies, scatters = self._split, [], []
        for term in split.terms:
            if own := [each for each in term.elements if each.names <= split.groups.keys()]:
                groups = np.atleast_1d(place_of(own[0], split.groups))
                bodies.append(term.body)
                scatters.append(Scatter(np.arange(len(groups)), groups, np.ones(len(groups))))
        return Points(Program(bodies, self.density.inputs)), scatters

    def log_by_group(self, x: Array, others: Array) -> Array:
        (points, scatters), t = self._group_terms, x[: len(self.outer)]
        (centres, normal), logs = self._fitted(t), np.zeros((2, self.effects[1], x.shape[1]))
        for log, e in zip(logs, (x[len(t) :], np.vstack([x[len(t) : -len(others)], others])), strict=True):
            variables = by_variable(
                self.density.model.variables, self._split.joined(t, self._opened(centres, normal, e))
            )
            for scatter, values in zip(scatters, points(*variables), strict=True):
                log[scatter.positions] += scatter(values.reshape(x.shape[1], -1)).T
        return logs

    def _fitted(self, t: Array) -> tuple[Array, Conditional]:
        if self._steps is None:
            return self._normal.centre, self._normal.given(t)[1]
        return self._normal.at_mode(t, self._steps)

    def _opened(self, centres: Array, normal: Conditional, e: Array) -> Array:
        return np.asarray(centres + normal.solve(np.roll(e, self._local, axis=0).T)).T

    def _placed(self, x: Array) -> tuple[Conditional, Array, Array, Array]:
        """The approximation, z in its coordinates, all the variables, and the log of the Jacobian."""
        t, e = x[: len(self.outer)], x[len(self.outer) :]
        centres, normal = self._fitted(t)
        opened = self._opened(centres, normal, e if len(e) else np.zeros((1, x.shape[1])))
        z, log_jacobian = self.space.place(opened)
        whole = self._split.joined(t, z)
        log_jacobian[((whole < self._ends[0]) | (whole > self._ends[1])).any(0)] = -np.inf
        return normal, opened, whole, log_jacobian + normal.log_volume

    def log_at(self, x: Array) -> Array:
        normal, _, whole, log_jacobian = self._placed(x)
        log = self._joint.log_at(np.clip(whole, *self._ends)) + log_jacobian
        return np.where(normal.rounding < 1, log, np.nan)

    def bounds_at(self, x: Array) -> Array:
        normal, _, whole, log_jacobian = self._placed(x)
        ends = self._joint.bounds_at(whole) + log_jacobian + np.array([-normal.rounding, normal.rounding])
        return np.where(np.isnan(ends) | (normal.rounding > 1), [[-np.inf], [np.inf]], ends)

    def gradient_at(self, x: Array) -> Array:
        normal, opened, whole, _ = self._placed(x)
        slopes = self.space.pull_back(opened, self._joint.gradient_at(whole)[self._split.z_columns])
        return np.roll(normal.pull_back(slopes.T).T, -self._local, axis=0)

    def complete(self, x: Array, normals: Array) -> Array:
        return self._placed(x)[2]

    def reduce(self, x: Array) -> Array:
        t, opened = x[self._split.t_columns], self.space.back(x[self._split.z_columns])
        centres, normal = self._fitted(t)
        e = normal.standardise(opened.T - centres).T
        return np.vstack([t, np.roll(e, -self._local, axis=0)])

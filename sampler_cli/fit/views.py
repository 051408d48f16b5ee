"""Where to look in rows of several columns, and how to say what is seen there.

Each test's p-values allow for every column, pair or triple that it could have chosen. So it may choose by the rows
themselves, and count only where a quick screening points.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.fit.counts import Axis, Box, empty_tails, mean_score, strongest_boxes
from sampler_cli.fit.criteria import Sign
from sampler_cli.fit.dependence import Chain
from sampler_cli.fit.reference import Comparison, Samples
from sampler_cli.fit.wording import count_text, draws_text, gap_text, values_text
from sampler_cli.joint.normal import Normal
from sampler_cli.words import LISTED, exact_text, label_text, number_text, simplest_between

MOST_SCREENED = 10  # pairs, and triples, that are counted because of the screening
SCREENED_ROWS, SCREENING_WORK = 2**17, 2e10  # the work is in multiplications
MOST_DIRECTIONS = 6
OUTLIER_LEVEL = 1e-3  # values beyond such quantiles are drawn in, or a few would decide the directions
WEIGHT_FREEDOM = 0.1  # in standard deviations of the sum

Subset = tuple[int, ...]


class Views:
    def __init__(self, comparison: Comparison, chain: Chain | None) -> None:
        self.comparison = comparison
        self.chain = chain
        self.names = [label_text(name) for name in comparison.names]
        self.size = len(self.names)
        self.axes = [
            Axis(values, chain, variable.discrete)
            for values, variable in zip(comparison.columns, comparison.variables, strict=True)
        ]
        groups = comparison.sampler.groups
        # Any shape may hide among these. A normal's pairs are too many, and correlation tells all about them.
        self._coupled = [sorted(each) for shape, copies in groups if not isinstance(shape, Normal) for each in copies]
        self._suspect_pairs = self._screen_pairs()

    def column(self, i: int) -> Iterator[Sign]:
        for sign in _quantity(self.axes[i], self.names[i]):
            yield sign._replace(columns=(i,))

    def correlation(self) -> Iterator[Sign]:
        for i, j in self._suspect_pairs:
            scores = [np.stack(pair) for pair in zip(self._scores(i), self._scores(j), strict=True)]
            seen, expected, rho = (float(_correlations(sample)[0, 1]) for sample in scores[:3])
            # The influence of each row on the correlation, which is far less noisy than the plain product.
            influence = Samples(*(x * y - rho / 2 * (x * x + y * y) for x, y in scores))
            p_value, _ = mean_score(Axis(influence, self.chain), 1)
            how = "too much" if abs(seen) > abs(expected) else "too little"
            if seen * expected < 0 and min(abs(seen), abs(expected)) > abs(seen - expected) / 4:
                how = "in the wrong direction"
            decimals = 1 + math.ceil(-math.log10(np.clip(abs(seen - expected), 1e-6, 0.1)))
            figures = [f"{round(value, decimals) + 0.0:.{decimals}f}" for value in (seen, expected)]
            text = "{} and {} depend on each other {}: a rank correlation of {}, where {} would be expected"
            text = text.format(self.names[i], self.names[j], how, *figures)
            yield Sign(p_value * math.comb(self.size, 2), text, columns=(i, j))

    def pair_boxes(self) -> Iterator[Sign]:
        within_groups = [pair for group in self._coupled for pair in combinations(group, 2)]
        for pair in sorted({*self._suspect_pairs, *within_groups}):
            yield from self._boxes(pair, math.comb(self.size, 2))

    def higher_boxes(self) -> Iterator[Sign]:
        """Triples and quadruples have half of its alpha each."""
        wholes = [tuple(group) for group in (*self._coupled, range(self.size)) if len(group) in (3, 4)]
        for subset in sorted({*self._screen_triples(), *wholes}):
            yield from self._boxes(subset, 2 * math.comb(self.size, len(subset)))

    def directions(self) -> Iterator[Sign]:
        """The longest and shortest principal axes; and the sum of all columns, for a faint factor that they share."""
        pilot = np.array([_tamed(column.pilot) for column in self.comparison.columns])
        scales = pilot.std(axis=1)
        correlations = _correlations(pilot)
        ranks = sorted(range(self.size), key=lambda k: min(k, self.size - 1 - k))[:MOST_DIRECTIONS]
        vectors = [*np.linalg.eigh(correlations)[1].T[ranks], np.ones(self.size)]
        sums = {_round_weights(vector, scales, correlations) for vector in vectors}
        for weights in sorted(sums):
            used = tuple(i for i, weight in enumerate(weights) if weight)
            if len(used) < 2:
                continue
            samples = zip(*self.comparison.columns, strict=True)
            totals = (reduce(np.add, (weights[i] * sample[i] for i in used)) for sample in samples)
            axis = Axis(Samples(*totals), self.chain)
            for sign in _quantity(axis, _sum_text(self.names, weights)):
                yield sign._replace(p_value=sign.p_value * len(sums), columns=used, box=())

    def level_sets(self) -> Iterator[Sign]:
        for sign in _quantity(Axis(self.comparison.log_f, self.chain), "log f"):
            yield sign._replace(columns=tuple(range(self.size)), box=())

    def _boxes(self, subset: Subset, looks: float) -> Iterator[Sign]:
        axes = [self.axes[i] for i in subset]
        for box in strongest_boxes(axes):
            yield _box_sign(box, axes, [self.names[i] for i in subset], looks)._replace(columns=subset)

    def _scores(self, i: int, most: int | None = None) -> list[Array]:
        """A column's normal scores in each sample, at a scale of 1; or those of so many points of each."""
        axis = self.axes[i]
        pilot = axis.score.take(axis.classes.pilot)
        score = ((axis.score - pilot.mean()) / (pilot.std() or 1.0)).astype(np.float32)
        return [score.take(classes[:most]) for classes in axis.classes]

    def _screened(self, most: float) -> Iterator[Array]:
        """The scores of the first rows, and of as many exact draws, with a row for each column."""
        scores = [self._scores(i, int(min(most, SCREENED_ROWS)))[:2] for i in range(self.size)]
        return map(np.array, zip(*scores, strict=True))

    def _screen_pairs(self) -> list[Subset]:
        """Those whose scores, or the sizes of whose scores, are correlated most unlike those of the exact draws."""
        samples = self._screened(SCREENING_WORK / self.size**2)
        seen, expected = (np.arctanh(0.9999 * _correlations(np.r_[z, np.abs(z)])) for z in samples)
        gaps = np.abs(seen - expected).reshape(2, self.size, 2, self.size).max(axis=(0, 2))
        return [pair for _, pair in _largest(gaps)]

    def _screen_triples(self) -> list[Subset]:
        """The same for the products of three scores."""
        seen, expected = map(np.tanh, self._screened(3 * SCREENING_WORK / self.size**3))
        found = []
        for last in range(2, self.size):
            moments = [(z[:last] * z[last]) @ z[:last].T / z.shape[1] for z in (seen, expected)]
            found += [(gap, (*pair, last)) for gap, pair in _largest(np.abs(moments[0] - moments[1]))]
        return [triple for _, triple in sorted(found, reverse=True)[:MOST_SCREENED]]


def _quantity(axis: Axis, name: str) -> Iterator[Sign]:
    """Its location, its spread, its tails and its stretches each have a quarter of its alpha."""
    p_value, too_high = mean_score(axis, 1)
    yield Sign(4 * p_value, f"{name} lies too {'high' if too_high else 'low'}")
    p_value, too_wide = mean_score(axis, 2)
    yield Sign(4 * p_value, f"{name} is spread too {'widely' if too_wide else 'narrowly'}")
    for box in (*empty_tails(axis), *strongest_boxes([axis])):
        yield _box_sign(box, [axis], [name], looks=4)


def _box_sign(box: Box, axes: list[Axis], names: list[str], looks: float) -> Sign:
    sides = zip(names, box.stretches, axes, strict=True)
    place = "with " + " and ".join(_stretch_text(name, lo, hi, axis.discrete) for name, (lo, hi), axis in sides)
    return Sign(looks * box.p_value, _box_text(box, place, axes[0].n), is_gap=not box.rows, box=box.stretches)


def _round_weights(vector: Array, scales: Array, correlations: Array) -> tuple[float, ...]:
    """From a direction in units of `scales`, the simplest weights of the columns that give nearly the same sum."""
    units = np.nan_to_num(1 / scales, posinf=0)
    weights = vector * units
    largest = weights[np.abs(weights).argmax()] or 1.0
    room = WEIGHT_FREEDOM * math.sqrt(abs(vector @ correlations @ vector) / len(vector)) * units / abs(largest)
    weights /= largest
    simplest = np.array(list(map(simplest_between, weights - room, weights + room)))
    return tuple(simplest * np.sign(simplest[np.argmax(simplest != 0)]))


def _sum_text(names: list[str], weights: Sequence[float]) -> str:
    terms = [
        f"{'+' if weight > 0 else '-'} {name if abs(weight) == 1 else f'{exact_text(abs(weight))}*{name}'}"
        for name, weight in zip(names, weights, strict=True)
        if weight
    ]
    if len(terms) > 2 * LISTED:
        terms = [*terms[:LISTED], "+ ...", terms[-1]]
    return " ".join(terms).removeprefix("+ ")


def _tamed(values: Array) -> Array:
    return np.asarray(np.clip(values, *np.quantile(values, [OUTLIER_LEVEL, 1 - OUTLIER_LEVEL])))


def _correlations(columns: Array) -> Array:
    """0 for a column that does not vary."""
    centred = columns - columns.mean(axis=1, keepdims=True, dtype=np.float64)
    products = centred @ centred.T
    sizes = np.sqrt(np.diag(products))
    return np.asarray(np.nan_to_num(products / np.outer(sizes, sizes), posinf=0, neginf=0))


def _largest(gaps: Array) -> Sequence[tuple[float, Subset]]:
    """The largest few above the diagonal, with their places."""
    i, j = np.triu_indices(len(gaps), 1)
    return [(float(gaps[i[k], j[k]]), (int(i[k]), int(j[k]))) for k in np.argsort(-gaps[i, j])[:MOST_SCREENED]]


def _stretch_text(name: str, lo: float, hi: float, discrete: bool = False) -> str:
    """The values above lo and up to hi."""
    sign = "<=" if discrete else "<"
    first = lo + 1 if discrete else lo
    if math.isinf(lo):
        return f"{name} {sign} {number_text(hi, 15)}"
    if math.isinf(hi):
        return f"{name} {sign.replace('<', '>')} {number_text(first, 15)}"
    left, right = values_text(first, hi)
    return f"{name} = {left}" if first == hi else f"{left} {sign} {name} {sign} {right}"


def _box_text(box: Box, place: str, n: int) -> str:
    if not box.mass:
        return f"{draws_text(box.rows)} {place}, where next to none would be expected"
    return count_text(box.rows, place, n * box.mass) if box.rows else gap_text(place, box.mass)

"""Operations of several arguments that are monotone in each, so that two corners of a box bound them."""

import math
from collections.abc import Callable, Sequence

from sampler_cli.arrays import Array
from sampler_cli.program import interval, tree
from sampler_cli.program.interval import Function, Interval
from sampler_cli.program.tree import TRANSCENDENTAL, Node, Op


def corners(args: Sequence[Interval], directions: Sequence[int]) -> tuple[list[Array], list[Array]]:
    """Where a function is least and greatest, if it rises (1) or falls (-1) with each argument as stated."""
    ends = [(u.lo, u.hi) if direction > 0 else (u.hi, u.lo) for u, direction in zip(args, directions, strict=True)]
    return [least for least, _ in ends], [greatest for _, greatest in ends]


def monotone_in_each(
    f: Function, directions: Sequence[int], relative: float, absolute: float, least: float = -math.inf
) -> interval.Rule:
    """`least` is where the domain of every argument begins."""

    def rule(*args: Interval) -> Interval:
        low, high = corners([interval.clip(u, least, math.inf) for u in args], directions)
        return interval.outward(f(*low), f(*high), relative, absolute)

    return rule


def smooth(name: str, f: Function, rule: interval.Rule, partials: Sequence[Callable[..., Node]], cost: int) -> Op:
    """`partials` give its derivative by each argument, from the arguments."""

    def derivative(node: Node, *slopes: Node) -> Node:
        pairs = zip(partials, slopes, strict=True)
        return tree.add(*(partial(*node.args) * slope for partial, slope in pairs if slope is not tree.ZERO))

    return Op(name, f, rule, derivative, traits=TRANSCENDENTAL, cost=cost)

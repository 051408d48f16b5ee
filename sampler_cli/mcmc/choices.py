"""The choices that a user may fix, read and checked. None leaves one automatic."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.formula.tokens import plain_name
from sampler_cli.model import Density
from sampler_cli.model.parameters import read_value, reject_repeats
from sampler_cli.stream.blocks import is_whole_within
from sampler_cli.words import domain_text

MOST_CHAINS = 10_000
MOST_SWEEPS = 10**9

# A value for each variable: "1,2", "x=1,y=2", a sequence or a mapping. A single value serves for all.
Values = float | str | Sequence[float | str] | Mapping[str, float | str]


@dataclass(frozen=True)
class Choices:
    start: Array | None
    chains: int | None
    burn_in: int | None
    step: Array | None
    thin: int | None
    walk_only: bool
    uniform: tuple[float, float] | None

    @property
    def own_moves(self) -> bool:
        return bool(self.uniform) or self.walk_only or self.step is not None


def read_choices(
    density: Density,
    start: Values | None,
    chains: int | None,
    burn_in: int | None,
    step: Values | None,
    proposal: str | None,
    thin: int | None,
) -> Choices:
    uniform = None if proposal is None else _read_proposal(proposal)
    if uniform and step is not None:
        raise BadInput("--step is the size of a normal proposal, and a uniform proposal has none.")
    if uniform and len(density.names) > 1:
        _reject_unreached_domain(density, *uniform)
    return Choices(
        start=None if start is None else _read_start(density, start, uniform),
        chains=_whole(chains, "--chains", 1, MOST_CHAINS),
        burn_in=_whole(burn_in, "--burn-in", 0, MOST_SWEEPS),
        step=None if step is None else _read_step(density, step),
        thin=_whole(thin, "--thin", 1, MOST_SWEEPS),
        walk_only=not uniform and (proposal is not None or (step is not None and thin is not None)),
        uniform=uniform,
    )


def _whole(number: float | None, option: str, least: int, most: int) -> int | None:
    if number is not None and not is_whole_within(number, least, most):
        raise BadInput(f"{option} must be a whole number from {least} to {most:,}, not {number!r}.")
    return None if number is None else int(number)


def _read_proposal(text: str) -> tuple[float, float] | None:
    if text.strip().lower() == "normal":
        return None
    match = re.fullmatch(r"\s*uniform\s*\((.*)\)\s*", text, re.IGNORECASE)
    if not match or len(ends := _items(match[1])) != 2:
        raise BadInput(f'--proposal takes normal or uniform(A,B), not {text!r}.\nTry --proposal "uniform(0,3)"')
    lo, hi = (read_value(end, {}, "--proposal") for end in ends)
    if not 0 < hi - lo < math.inf:
        raise BadInput(f"--proposal {text.strip()} needs finite ends, the lower one first.")
    return lo, hi


def _reject_unreached_domain(density: Density, lo: float, hi: float) -> None:
    """In several variables the mass out of reach cannot be measured, so the bounds must show that there is none."""
    for i, (name, ends) in enumerate(zip(density.names, density.domain, strict=True)):
        for a, b in ((ends[0], np.nextafter(lo, -np.inf)), (np.nextafter(hi, np.inf), ends[1])):
            box = np.array(density.domain)
            box[i] = a, b
            if a < b and density.over_boxes(box[:, :1], box[:, 1:]).high[0] > -np.inf:
                raise BadInput(
                    f"the proposal never leaves {domain_text(lo, hi)}, but the density may have mass at other {name}.\n"
                    f"If you mean to cut it off there, say so with --domain {name}="
                    + domain_text(max(lo, ends[0]), min(hi, ends[1]))
                )


def _items(text: str) -> list[str]:
    """Split at the commas that are outside parentheses."""
    items, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            items.append("")
        else:
            items[-1] += character
    return items


def _read_values(given: Values, names: Sequence[str], option: str) -> Array:
    if isinstance(given, str) and "=" in given:
        pairs = [(plain_name(item.partition("=")[0]), item.partition("=")[2]) for item in _items(given)]
        reject_repeats(name for name, _ in pairs)
        given = dict(pairs)
    if isinstance(given, Mapping):
        items = [given[name] for name in names] if set(given) == set(names) else []
    else:
        items = [*_items(given)] if isinstance(given, str) else np.ravel(given).tolist()
    if len(items) not in (1, len(names)):
        raise BadInput(f"{option} needs one value for each variable ({', '.join(names)}), with commas between.")
    values = np.array([read_value(item, {}, option) for item in items])
    if not np.isfinite(values).all():
        raise BadInput(f"{option} must be finite.")
    return np.resize(values, len(names))


def _read_step(density: Density, given: Values) -> Array:
    step = _read_values(given, density.names, "--step")
    if step.min() <= 0:
        raise BadInput("--step must be above zero.")
    return step


def _read_start(density: Density, given: Values, uniform: tuple[float, float] | None) -> Array:
    start = _read_values(given, density.names, "--start")
    place, mend = density.place(start.tolist()), "\nGive another --start, or leave it out and one will be found."
    for name, x, (lo, hi) in zip(density.names, start, density.domain, strict=True):
        if not lo <= x <= hi:
            raise BadInput(f"the start, {place}, is outside the domain {name}={domain_text(lo, hi)}.{mend}")
        if uniform and not uniform[0] <= x <= uniform[1]:
            raise BadInput(f"the start, {place}, is outside the proposal's range, so no move could be accepted.{mend}")
    if not np.isfinite(density.log_at(*start[:, None])[0]):
        raise BadInput(f"the density is zero, infinite or without a value at the start, {place}.{mend}")
    return start

"""Variables as options declare them: --vars, --domain, --discrete and --integers."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.formula.parse import Formula
from sampler_cli.model.expression import CONSTANTS, Expression
from sampler_cli.model.parameters import read_name, read_value
from sampler_cli.model.variables import Variable
from sampler_cli.program.tree import Axis
from sampler_cli.words import domain_text

if TYPE_CHECKING:
    from sampler_cli.model.data import DataColumns

MOST_VARIABLES = 200
MOST_ELEMENTS = 100_000

Names = str | Sequence[str] | None
Ranges = list[tuple[str, Sequence[Any]]]  # each with its variable's name, or "", and its two ends


class Declared(NamedTuple):
    name: str
    over: str = ""  # what stands in its brackets: a count, or a column of the data


def listed(given: Names) -> list[str]:
    return given.split(",") if isinstance(given, str) and given else list(given or ())


def read_vars(given: Names) -> list[Declared]:
    declared = []
    for text in listed(given):
        match = re.fullmatch(r"(.*)\[\s*([^\[\]\s]+)\s*\]\s*", text)
        declared.append(
            Declared(read_name(match[1], "--vars"), match[2]) if match else Declared(read_name(text, "--vars"))
        )
    if len(declared) > MOST_VARIABLES:
        raise BadInput(
            f"there are {len(declared)} variables, and the limit is {MOST_VARIABLES}.\n"
            'Try an indexed one: --vars "x[500]"'
        )
    return declared


def find_variables(formula: Formula, given: list[str], known: Sequence[str], in_domain: list[str]) -> list[str]:
    """Those `given`, or else the one name that is not `known` as a parameter or a column."""
    used = [name for name in formula.names if name not in known]
    in_head = [name for name in formula.arguments if name not in known]
    names = given or (in_head if len(in_head) == 1 else [])
    free = [name for name in used if name not in CONSTANTS and name not in names]
    if not names and len(free) == 1:
        return free
    if free:
        first = next(name for name in (*names, *in_domain, "x", *free) if name in (*names, *free))
        other = next(name for name in free if name != first)
        place = next(node for node in formula.walk() if node.kind == "name" and node.text == other)
        message = f"'{other}' has no value. Give one with --param {other}=VALUE, or make it a variable "
        message += "in --vars" if given else f"with --vars {','.join([*names, *free])}"
        raise formula.error(place, f"{message}. Euler's number is e." if other == "E" else message)
    if not names and (constants := [name for name in used if name != "inf"]):
        raise BadInput(
            f"the formula has no variable, because '{constants[0]}' is a constant.\n"
            f"If it is meant as the variable, try --vars {constants[0]}"
        )
    return names


def read_domain(given: Any) -> Ranges:
    if isinstance(given, Mapping):
        return [(read_name(name, "--domain"), ends) for name, item in given.items() for _, ends in read_domain(item)]
    if given is None:
        return []
    if isinstance(given, str):
        name, _, ends = given.rpartition("=")
        if ends.count(":") != 1:
            raise BadInput(f"--domain takes LO:HI or NAME=LO:HI, such as 0:, -pi:pi or tau=0:1, not {given!r}.")
        if "[" in name:
            raise BadInput(
                f"a domain applies to every element of a variable.\nTry --domain {name.split('[')[0]}={ends}"
            )
        return [(name and read_name(name, "--domain"), ends.split(":"))]
    if not isinstance(given, Sequence | np.ndarray):
        raise BadInput(f"a domain is a pair such as (0, None), not {given!r}.")
    if len(given) == 2 and not any(isinstance(end, tuple | list) or ":" in str(end) for end in given):
        return [("", ["" if end is None else end for end in given])]
    return [pair for item in given for pair in read_domain(item)]


def assign_domain(ranges: Ranges, names: list[str], params: Mapping[str, Expression]) -> dict[str, tuple[float, float]]:
    found: dict[str, tuple[float, float]] = {}
    for name, ends in ranges:
        if not name and len(names) > 1:
            raise BadInput(f"with several variables a domain needs a name.\nTry --domain {names[0]}=LO:HI")
        name = name or names[0]
        if name not in names:
            raise BadInput(f"--domain names '{name}', but the variables are: {', '.join(names)}.")
        if name in found:
            raise BadInput(f"'{name}' has two domains. For a gap, multiply the formula by a test such as (abs(x) > 1).")
        lo, hi = (
            read_value(end, params, "--domain") if str(end).strip() else default
            for end, default in zip(ends, (-math.inf, math.inf), strict=True)
        )
        if not lo < hi:
            mend = f"\nTry --domain {domain_text(hi, lo)}" if hi < lo else ""
            raise BadInput(f"the domain of {name} is empty: its lower end, {lo:g}, is not below its upper end.{mend}")
        found[name] = (lo, hi)
    return {name: found.get(name, (-math.inf, math.inf)) for name in names}


def read_integers(given: Names, discrete: bool, names: list[str]) -> list[str]:
    integers = [read_name(name, "--integers") for name in listed(given)]
    for name in integers:
        if name not in names:
            raise BadInput(f"--integers names '{name}', but the variables are: {', '.join(names)}.")
    return names if discrete else integers


def make_variable(
    declared: Declared, domain: tuple[float, float], discrete: bool, data: "DataColumns | None"
) -> Variable:
    name, index = declared
    if not index:
        return Variable(name, domain, discrete)
    if index.isdecimal():
        count = min(int(index[:12]), MOST_ELEMENTS + 1)
        elements = tuple(str(i + 1) for i in range(count))
        axis = Axis(f"the elements 1 to {count}", count)
    elif data and (column := read_name(index, "--vars")) in data.names:
        elements = tuple(dict.fromkeys(data.labels(column)))
        axis = Axis(f"the elements for each {column}", len(elements))
    else:
        known = f"Its columns are: {', '.join(data.names)}." if data else "There is no --data."
        raise BadInput(f"--vars {name}[{index}]: the brackets take a count, or a column of --data. {known}")
    if not 0 < len(elements) <= MOST_ELEMENTS:
        raise BadInput(f"--vars {name}[{index}]: a variable has from 1 to {MOST_ELEMENTS:,} elements.")
    return Variable(name, domain, discrete, axis=axis, elements=elements)

"""From what the user gave (formula or table, names, values, domain) to a Density. Every slip is an error."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.errors import BadInput
from sampler_cli.files.hints import NO_HINTS, Hints, hints_in
from sampler_cli.formula.parse import Formula, parse
from sampler_cli.formula.syntax import show
from sampler_cli.formula.tokens import is_name, plain_name
from sampler_cli.functions import forms
from sampler_cli.model.build import CONSTANTS, build, constant_value
from sampler_cli.model.density import Density
from sampler_cli.program import tree
from sampler_cli.words import domain_text, number_text

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

MOST_VARIABLES = 200

Range = str | tuple[float | str | None, float | str | None]
Params = Mapping[str, float | str] | Sequence[str] | None
Path = str | os.PathLike[str]


class DensityOptions(TypedDict, total=False):
    """The keywords that say which density, named after the command's options."""

    log_density: str | None
    table: "Path | tuple[ArrayLike, ArrayLike] | None"
    columns: Sequence[str | int] | None
    domain: Range | Sequence[Range] | Mapping[str, Range] | None
    params: Params
    vars: str | Sequence[str] | None
    data: "Path | Mapping[str, ArrayLike] | None"
    discrete: bool
    skip: int | None
    delimiter: str | None
    encoding: str | None


def make_density(density: "str | Density | None" = None, **options: Unpack[DensityOptions]) -> Density:
    if unknown := options.keys() - DensityOptions.__annotations__:
        raise TypeError(f"unexpected keyword {min(unknown)!r}")
    if isinstance(density, Density):
        if any(value is not None for value in options.values()):
            raise BadInput("a density that is already made takes no further keywords.")
        return density
    log_density, table = options.get("log_density"), options.get("table")
    if [source is None for source in (density, log_density, table)].count(False) != 1:
        raise BadInput('give exactly one of --density, --log-density and --table.\nTry --density "exp(-x**2/2)"')
    if table is None and options.get("columns"):
        raise BadInput("--columns picks from a --table, and there is none.")
    hints = hints_in(options)
    if hints != NO_HINTS and not any(isinstance(file, str | os.PathLike) for file in (table, options.get("data"))):
        raise BadInput("--skip, --delimiter and --encoding say how to read a file, and there is none.")
    params = read_params(options.get("params"))
    given = options.get("vars") or ()
    names = [_name(name, "--vars") for name in (given.split(",") if isinstance(given, str) else given)]
    ranges = _read_domain(options.get("domain"))
    discrete = options.get("discrete", False)
    if table is not None:
        from sampler_cli.model.table import read_points

        if params or options.get("data") is not None or len(names) > 1:
            raise BadInput("a --table has one variable, and takes no --param or --data.")
        name, x, f = read_points(table, options.get("columns"), discrete, hints)
        name = names[0] if names else name
        return _from_table(name, x, f, _assign_domain(ranges, [name], params)[name], discrete)
    source = log_density if density is None else density
    if not isinstance(source, str):
        raise BadInput('a density is a formula in text, such as "exp(-x**2/2)": bounds are proven from its parts.')
    formula, columns, rows, headers = _parse_with_data(source, [*params, *names], options.get("data"), hints)
    try:
        names = _variables(formula, names, params, columns, [name for name, _ in ranges if name])
    except BadInput as error:
        raise BadInput(f"{error}\nThe columns of --data are: {', '.join(headers)}." if headers else error) from None
    reject_unused(options.get("params"), [formula], [end for _, ends in ranges for end in ends])
    reject_repeats([*names, *params, *columns])
    domain = _assign_domain(ranges, names, params)
    return _from_formula(formula, density is None, domain, params, columns, rows, discrete)


def _from_table(*request: Any) -> Density:
    from sampler_cli.model.table import table_density

    density = table_density(*request)
    density.remake = (_from_table, request)
    return density


def _from_formula(
    formula: Formula,
    is_log: bool,
    domain: dict[str, tuple[float, float]],
    params: dict[str, float],
    columns: dict[str, Array],
    rows: int,
    discrete: bool,
) -> Density:
    values = {name: forms.plain(tree.constant(value)) for name, value in (params | columns).items()}
    for name, (lo, hi) in domain.items():
        known_sign = tree.ONE if lo >= 0 else tree.MINUS_ONE if hi <= 0 else None
        values[name] = forms.plain(tree.variable(name), sign=known_sign)
    form, text = build(formula, values, rows, discrete), show(formula.syntax)
    if is_log:
        form, text = forms.exp(form), f"exp({text})"
    if any(node.rows for node in form[:4]):
        raise BadInput("a column of the data has many values, so it belongs inside sum(...) or prod(...).")
    if any(not term.names and not term.value < math.inf for term in tree.parts(tree.ADD, [form.log])) and (
        form.real is not tree.ZERO
    ):
        raise BadInput("a constant in the formula is infinite, or too large even for its logarithm to be a float.")
    text += "".join(f", {name} = {number_text(value, 10)}" for name, value in params.items())
    density = Density(form, text, domain, discrete)
    density.remake = (_from_formula, (formula, is_log, domain, params, columns, rows, discrete))
    return density


def _name(text: str, option: str) -> str:
    name = plain_name(text)
    if not is_name(name):
        raise BadInput(f"{option}: {text!r} is not a name. Use letters, digits and _, beginning with a letter.")
    return name


def reject_repeats(names: Iterable[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise BadInput(f"the name '{name}' is defined twice. Each variable, --param and column needs its own.")
        seen.add(name)


def read_value(value: float | str, params: Mapping[str, float], option: str) -> float:
    """A number, or a constant formula such as pi/2."""
    try:
        number = constant_value(value, params) if isinstance(value, str) else float(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"{option}: {error}") from None
    if math.isnan(number):
        raise BadInput(f"{option}: NaN is not a number.")
    return number


def _param_pairs(given: Params) -> list[tuple[str, float | str]]:
    if isinstance(given, Mapping):
        return list(given.items())
    for item in given or ():
        if "=" not in item:
            raise BadInput(f"--param takes NAME=VALUE, such as k=2.5, not {item!r}.")
    return [(name, value) for name, _, value in (item.partition("=") for item in given or ())]


def read_params(given: Params) -> dict[str, float]:
    """Each value may use the parameters before it."""
    pairs = [(_name(name, "--param"), value) for name, value in _param_pairs(given)]
    reject_repeats(name for name, _ in pairs)
    params: dict[str, float] = {}
    for name, value in pairs:
        params[name] = read_value(value, params, f"--param {name}")
    return params


def reject_unused(given: Params, formulas: Sequence[Formula], ends: Iterable[object] = ()) -> None:
    """A parameter may also be used by another, or by the `ends` of a domain."""
    names = [plain_name(name) for name, _ in _param_pairs(given)]
    texts = [text for text in (*ends, *dict(_param_pairs(given)).values()) if isinstance(text, str) and text.strip()]
    used = [name for formula in formulas for name in formula.names]
    for name in names:
        if name not in used and all(name not in parse(text, names).names for text in texts):
            glued = [(word, word.replace(name, "", 1)) for word in used if name in word and word not in names]
            hint = f"\nDid you mean {name}*{glued[0][1]} for '{glued[0][0]}'?" if glued else ""
            raise BadInput(f"--param {name} is not used in the formula.{hint}")


def _parse_with_data(
    source: str, declared: list[str], data: "Path | Mapping[str, ArrayLike] | None", hints: Hints
) -> tuple[Formula, dict[str, Array], int, list[str]]:
    """The formula, the columns of the data that it uses, the number of rows, and all the columns' names."""
    if data is None:
        return parse(source, declared), {}, 0, []
    from sampler_cli.model.data import DataColumns

    available = DataColumns(data, hints)
    formula = parse(source, [*declared, *available.names])
    columns = available.select(formula.names)
    if not columns:
        raise BadInput(f"the formula uses no column of --data. The columns are: {', '.join(available.names)}.")
    if clash := columns.keys() & CONSTANTS.keys():
        raise BadInput(f"'{min(clash)}' is both a constant and a column of --data.\nRename the column.")
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1 or 0 in lengths:
        raise BadInput("the columns of the data must have one length, of at least one row.")
    return formula, columns, lengths.pop(), available.names


def _variables(
    formula: Formula, given: list[str], params: Mapping[str, float], columns: Mapping[str, Array], in_domain: list[str]
) -> list[str]:
    used = [name for name in formula.names if name not in params and name not in columns]
    in_head = [name for name in formula.arguments if name not in params and name not in columns]
    names = given or (in_head if len(in_head) == 1 else [])
    free = [name for name in used if name not in CONSTANTS and name not in names]
    if not names and len(free) == 1:
        return free
    if free:
        first = next(name for name in (*names, *in_domain, "x", *free) if name in (*names, *free))
        others = [name for name in free if name != first]
        place = next(node for node in formula.syntax.walk() if node.kind == "name" and node.text == others[0])
        raise formula.error(
            place,
            f"'{others[0]}' has no value. Give one with --param {others[0]}=VALUE, "
            f"or make it a variable with --vars {','.join([*names, *free])}"
            + (". Euler's number is e." if others[0] == "E" else ""),
        )
    if not names and (constants := [name for name in used if name != "inf"]):
        raise BadInput(
            f"the formula has no variable, because '{constants[0]}' is a constant.\n"
            f"If it is meant as the variable, try --vars {constants[0]}"
        )
    if not names and columns:
        raise BadInput(f"the formula has no variable: {', '.join(columns)} are all columns of --data.")
    if len(names) > MOST_VARIABLES:
        raise BadInput(f"there are {len(names)} variables, and the limit is {MOST_VARIABLES}.")
    return names or in_domain[:1] or ["x"]


def _read_domain(given: Any) -> list[tuple[str, Sequence[Any]]]:
    """Each range as its variable's name (or "") and its two ends."""
    if isinstance(given, Mapping):
        return [(_name(name, "--domain"), ends) for name, item in given.items() for _, ends in _read_domain(item)]
    if given is None:
        return []
    if isinstance(given, str):
        name, _, ends = given.rpartition("=")
        if ends.count(":") != 1:
            raise BadInput(f"--domain takes LO:HI or NAME=LO:HI, such as 0:, -pi:pi or tau=0:1, not {given!r}.")
        return [(name and _name(name, "--domain"), ends.split(":"))]
    if not isinstance(given, Sequence | np.ndarray):
        raise BadInput(f"a domain is a pair such as (0, None), not {given!r}.")
    if len(given) == 2 and not any(isinstance(end, tuple | list) or ":" in str(end) for end in given):
        return [("", ["" if end is None else end for end in given])]
    return [pair for item in given for pair in _read_domain(item)]


def _assign_domain(
    ranges: list[tuple[str, Sequence[Any]]], names: list[str], params: Mapping[str, float]
) -> dict[str, tuple[float, float]]:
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

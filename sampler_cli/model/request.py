"""From what the user gave (formula or table, names, values, domain) to a model. Every slip is an error."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict, Unpack

from sampler_cli.errors import BadInput
from sampler_cli.files.hints import NO_HINTS, hints_in
from sampler_cli.formula.parse import Formula, parse
from sampler_cli.model import declarations
from sampler_cli.model.declarations import Declared, Names
from sampler_cli.model.density import Density
from sampler_cli.model.expression import CONSTANTS, Expression, call, number
from sampler_cli.model.model import Model
from sampler_cli.model.parameters import Parameters, Params, named_values, reject_repeats
from sampler_cli.model.point_masses import reject_point_masses
from sampler_cli.model.scope import ROWS, Scope
from sampler_cli.model.variables import Variable

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from sampler_cli.model.data import DataColumns

Range = str | tuple[float | str | None, float | str | None]
Path = str | os.PathLike[str]
Derive = Mapping[str, str] | Sequence[str] | None


class DensityOptions(TypedDict, total=False):
    """The keywords that say which density, named after the command's options."""

    log_density: str | None
    table: "Path | ArrayLike | Mapping[str, Path | ArrayLike] | None"
    table_as: str | Mapping[str, str] | None
    columns: Sequence[str | int] | Mapping[str, Sequence[str | int]] | None
    domain: Range | Sequence[Range] | Mapping[str, Range] | None
    params: Params
    vars: Names
    data: "Path | Mapping[str, ArrayLike] | None"
    discrete: bool
    integers: Names
    derive: Derive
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
    log_density, table = options.get("log_density"), _table_alone(options, density)
    if [source is None for source in (density, log_density, table)].count(False) != 1:
        raise BadInput('give exactly one of --density, --log-density and --table.\nTry --density "exp(-x**2/2)"')
    if hints_in(options) != NO_HINTS and not files_in(options):
        raise BadInput("--skip, --delimiter and --encoding say how to read a file, and there is none.")
    if table is not None:
        return Density(_from_table(options))
    source = log_density if density is None else density
    if not isinstance(source, str):
        raise BadInput('a density is a formula in text, such as "exp(-x**2/2)": bounds are proven from its parts.')
    made = Density(formula_model(source, density is None, options))
    reject_point_masses(made.model)
    if options.get("table"):
        from sampler_cli.model.tables.exponents import reject_powers_of_nothing

        reject_powers_of_nothing(made)
    return made


def files_in(options: DensityOptions) -> list[Path]:
    """The tables and the data that are to be read from files."""
    table = options.get("table")
    given = [*(table.values() if isinstance(table, Mapping) else [table]), options.get("data")]
    return [file for file in given if isinstance(file, str | os.PathLike)]


def _table_alone(options: DensityOptions, density: str | None) -> object:
    """The table, if it is the density by itself. Those with names are functions in a formula."""
    table = options.get("table")
    has_formula = density is not None or options.get("log_density") is not None
    if table is None and (options.get("columns") or options.get("table_as")):
        option = "--columns picks from" if options.get("columns") else "--table-as says how to read"
        raise BadInput(f"{option} a --table, and there is none.")
    if isinstance(table, Mapping) and table and not has_formula:
        raise BadInput(f'a table with a name is a function for a formula.\nTry --density "{next(iter(table))}(x)"')
    if table is not None and not isinstance(table, Mapping) and has_formula:
        raise BadInput(
            "give exactly one of --density, --log-density and --table, or name the table for use in the formula.\n"
            'Try --table flux=FILE --density "flux(x)*x^2"'
        )
    return None if isinstance(table, Mapping) else table


def _from_table(options: DensityOptions) -> Model:
    from sampler_cli.model.tables.request import table_model

    params, ranges = Parameters(options.get("params")), declarations.read_domain(options.get("domain"))
    model = table_model(options, ranges, params)
    derived, formulas = derive_columns(Scope(params.values, model.variables), options.get("derive"))
    params.reject_unused(formulas, [end for _, ends in ranges for end in ends])
    return replace(model, derived=derived)


def _with_tables(params: Parameters, options: DensityOptions) -> Parameters:
    if options.get("table"):
        from sampler_cli.model.tables.request import add_tables

        add_tables(options, params)
    return params


def formula_model(source: str, is_log: bool, options: DensityOptions) -> Model:
    params, data = _with_tables(Parameters(options.get("params")), options), _read_data(options)
    headers = data.names if data else []
    declared = declarations.read_vars(options.get("vars"))
    ranges = declarations.read_domain(options.get("domain"))
    indexed = [name for name, index in declared if index]
    formula = parse(source, [*params.values, *(name for name, _ in declared), *headers], indexed)
    declared = _with_variable(formula, declared, params, headers, [name for name, _ in ranges if name])
    names = [name for name, _ in declared]
    reject_repeats([*names, *params.values, *(name for name in formula.names if name in headers)])

    domain = declarations.assign_domain(ranges, names, params.values)
    integers = declarations.read_integers(options.get("integers"), options.get("discrete", False), names)
    variables = [declarations.make_variable(each, domain[each.name], each.name in integers, data) for each in declared]
    scope = Scope(params.values, variables, data)
    expression = scope.bind(formula)
    if expression.axis:
        raise BadInput(
            f"the formula has a value for each of {expression.axis.name}.\nPut it inside sum(...) or prod(...)."
        )

    derived, formulas = derive_columns(scope, options.get("derive"), headers)
    formulas.insert(0, formula)
    params.reject_unused(formulas, [end for _, ends in ranges for end in ends])
    reject_unused_definitions(formulas)
    if data:
        _check_columns(data, [*(name for each in formulas for name in each.names), *(index for _, index in declared)])
    text = formula.text
    if is_log:
        expression = call("exp", expression)
        definitions, separator, last = text.rpartition("; ") if formula.definitions else ("", "", text)
        text = f"{definitions}{separator}exp({last})"
    return Model(tuple(variables), expression, text + params.text, derived)


def _read_data(options: DensityOptions) -> "DataColumns | None":
    if options.get("data") is None:
        return None
    from sampler_cli.model.data import DataColumns

    return DataColumns(options["data"], hints_in(options))


def _with_variable(
    formula: Formula, declared: list[Declared], params: Parameters, headers: list[str], in_domain: list[str]
) -> list[Declared]:
    """Those that --vars declares, or else the one that the formula shows."""
    try:
        given = [name for name, _ in declared]
        names = declarations.find_variables(formula, given, [*params.values, *headers], in_domain)
    except BadInput as error:
        raise BadInput(f"{error}\nThe columns of --data are: {', '.join(headers)}." if headers else error) from None
    if not names and (columns := [name for name in formula.names if name in headers]):
        raise BadInput(f"the formula has no variable: {', '.join(columns)} are all columns of --data.")
    return declared or [Declared((names or in_domain or ["x"])[0])]


def derive_columns(
    scope: Scope, given: Derive, headers: Sequence[str] = ()
) -> tuple[dict[str, Expression], list[Formula]]:
    """Each may use the names of the scope, and those before it. Also gives their formulas."""
    derived: dict[str, Expression] = {}
    formulas = []
    indexed = [name for name, variable in scope.variables.items() if variable.axis]
    for name, source in named_values(given, "--derive", "r=sqrt(x**2+y**2)"):
        formula = parse(str(source), [*scope.values, *headers], indexed)
        expression = scope.bind(formula)
        # A definition may be written out under its own name, as in --derive r=r.
        if name in (*scope.variables, *derived) or scope.values.get(name, expression) is not expression:
            raise BadInput(f"--derive {name}: that name is taken. Give the column a new one.")
        if expression.axis and expression.axis.name == ROWS:
            raise BadInput(f"--derive {name} has a value for each of {ROWS}.\nPut it inside sum(...) or mean(...).")
        derived[name] = scope.values[name] = expression
        formulas.append(formula)
    return derived, formulas


def derived_model(variables: Sequence[Variable], given: Derive, values: Params) -> Model:
    """A model for its derived columns alone, where the variables' distribution is not given by a formula."""
    params = Parameters(values)
    reject_repeats([*(variable.name for variable in variables), *params.values])
    derived, formulas = derive_columns(Scope(params.values, variables), given)
    params.reject_unused(formulas)
    reject_unused_definitions(formulas)
    return Model(tuple(variables), number(1), "1", derived)


def reject_unused_definitions(formulas: Sequence[Formula]) -> None:
    used = {node.text for formula in formulas for node in formula.walk() if node.kind == "name"}
    for formula in formulas:
        for name, syntax in formula.definitions:
            if name not in used:
                raise formula.error(syntax, f"the definition of '{name}' is not used. Use it, or remove it.")


def _check_columns(data: "DataColumns", names: list[str]) -> None:
    used = set(names) & set(data.names)
    if not used:
        raise BadInput(f"the formula uses no column of --data. The columns are: {', '.join(data.names)}.")
    if clash := used & CONSTANTS.keys():
        raise BadInput(f"'{min(clash)}' is both a constant and a column of --data.\nRename the column.")
    data.check_used(names)

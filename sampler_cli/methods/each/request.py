"""What the columns of --each mean to a request: which it uses, what it derives from them, and its family if any."""

import itertools
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER, Array
from sampler_cli.errors import BadInput, SamplerError
from sampler_cli.formula.parse import Formula, parse
from sampler_cli.formula.syntax import COMPARISONS, as_function
from sampler_cli.formula.tokens import plain_name
from sampler_cli.laws.atoms import atom_pairs
from sampler_cli.methods.columns import columns_of
from sampler_cli.methods.each.family import Family
from sampler_cli.model.declarations import read_domain, read_vars
from sampler_cli.model.density import Density
from sampler_cli.model.expression import CONSTANTS, Expression, digest, make, number
from sampler_cli.model.integers import ROUNDING
from sampler_cli.model.model import Model
from sampler_cli.model.parameters import Parameters, named_values, reject_repeats
from sampler_cli.model.point_masses import may_have_point_masses
from sampler_cli.model.request import DensityOptions, derive_columns, formula_model, make_density
from sampler_cli.model.scope import Scope
from sampler_cli.model.transforms import transform_model
from sampler_cli.model.variables import Variable
from sampler_cli.program.order import in_order
from sampler_cli.words import names_text

# The keywords that hold a formula of the variable.
SOURCES = ("density", "log_density", "cdf", "survival", "hazard")
# Those that a family takes into account. With any other, each row goes alone to the method, which knows them all.
UNDERSTOOD = {"density", "log_density", "atom", "domain", "params", "vars", "discrete", "integers", "derive", "data"}
UNDERSTOOD |= {"points", "table", "table_as", "columns", "skip", "delimiter", "encoding"}


class RowRequest:
    """The `options` of a method, or the `formulas` of a transform, with columns of these `names` as parameters."""

    def __init__(self, formulas: Sequence[str], options: Mapping[str, Any], names: Sequence[str]) -> None:
        self.formulas, self._options = formulas, options
        self._params = dict(pairs := named_values(options.get("params"), "--param", "k=2.5"))
        self._source = next((key for key in SOURCES if options.get(key) is not None), None)
        self._ranges = read_domain(options.get("domain"))
        declared = read_vars(options.get("vars"))
        tables = options["table"] if isinstance(options.get("table"), Mapping) else ()
        known = [*names, *self._params, *(name for name, _ in declared), *(as_function(plain_name(t)) for t in tables)]
        indexed = [name for name, over in declared if over]
        texts = [*formulas, *([options[self._source]] if self._source else [])]
        further = [value for _, value in (*pairs, *named_values(options.get("derive"), "--derive", "r=x/k"))]
        self._atoms = atom_pairs(options["atom"]) if "atom" in options else []
        further += [side for pair in (*(ends for _, ends in self._ranges), *self._atoms) for side in pair]
        parsed = [parse(text, known, indexed) for text in (*texts, *further) if isinstance(text, str) and text.strip()]
        mentioned = {name for formula in parsed for name in formula.names}
        self.used = [name for name in names if name in mentioned]
        reject_repeats([*self.used, *(set(names) - {*self.used}), *(name for name, _ in pairs)])
        if clash := CONSTANTS.keys() & self.used:
            raise BadInput(f"'{min(clash)}' is both a constant and a column of --each.\nRename the column.")
        if formulas:
            _check_uniforms(mentioned - {*known}, names)
        self._symbols = {name: Variable(name).expression for name in self.used or ["_no_column"]} | self._params
        if self._source and parsed and not declared:
            self._require_variable(parsed[0])

        model = self._model()
        self.variables = model.variables  # those that are drawn
        self.model = replace(model, variables=(*model.variables, *map(Variable, self.used)))
        ranges = [ends for _, ends in self._ranges] or [("", "")]
        self._placing = [end for lo, hi in ranges for end in (self._bound(lo, -np.inf), self._bound(hi))]
        self._placing += [self._bound(side) for pair in self._atoms for side in pair]
        # What is only derived must not change the draws.
        own = dict(list(model.derived.items())[: len(formulas)])
        deciding = make("stack", model.expression, *own.values(), *self._placing)
        self.deciding = [name for name in self.used if name in deciding.variables]
        spaces = [(variable.names, variable.discrete) for variable in model.variables]
        self.key = digest(deciding, spaces, list(own), self._source, [name for name, _ in self._ranges])

    def _require_variable(self, formula: Formula) -> None:
        columns = [name for name in formula.names if name in self.used]
        has_name = formula.arguments or any(name for name, _ in self._ranges) or self._options.get("data") is not None
        if columns and not has_name and set(formula.names) <= {*self._symbols, *CONSTANTS}:
            raise BadInput(
                f"the formula has no variable, because --each gives {names_text(columns)}.\n"
                "Give the variable a name that is not a column's. For a constant density, try --vars x"
            )

    @property
    def label(self) -> str:
        """What the model's text is."""
        return "formula" if self.formulas else self._source if self._source in SOURCES[2:] else "density"

    def keywords(self, row: Sequence[float]) -> dict[str, Any]:
        """Those that make the method's own sampler for one row."""
        values = [int(value) if value.is_integer() and abs(value) <= LARGEST_INTEGER else value for value in row]
        return {**self._options, "params": dict(zip(self.used, values, strict=True)) | self._params}

    def _model(self) -> Model:
        """With the columns left open, and without the domains, which may depend on them."""
        options: Any = {**self._options, "params": self._symbols}
        if self.formulas:
            model, texts = transform_model(self.formulas, self._symbols, options.get("derive"))
            return replace(model, text="; ".join(map(" = ".join, zip(model.derived, texts, strict=False))))
        if not self._source:
            return self._table_model()
        if not isinstance(options[self._source], str):
            raise BadInput("with parameters by the row, the density must be a formula in text.")
        options["domain"] = {name: (None, None) for name, _ in self._ranges if name}
        return formula_model(options[self._source], self._source == "log_density", options)

    def _table_model(self) -> Model:
        """Of a table that is the density. Only the names and kinds of its variables are needed here."""
        fixed = [f"{name}={lo}:{hi}".removeprefix("=") for name, (lo, hi) in self._ranges if self._is_fixed(lo, hi)]
        keywords: Any = {key: value for key, value in self._options.items() if key in DensityOptions.__annotations__}
        if keywords.get("table_as") == "grid" and len(fixed) < len(self._ranges):
            raise BadInput("a grid lies over its --domain, which therefore cannot come from --each.")
        table = make_density(**keywords | {"params": None, "derive": None, "domain": fixed})
        kinds = zip(table.names, columns_of(table, None).whole, strict=True)
        variables = tuple(Variable(name, discrete=is_whole) for name, is_whole in kinds)
        derived, _ = derive_columns(Scope(Parameters(self._symbols).values, variables), self._options.get("derive"))
        return Model(variables, table.model.expression, table.text, derived)

    def _is_fixed(self, *ends: Any) -> bool:
        return all(not str(end).strip() or CONSTANTS.keys() >= {*parse(str(end), self._symbols).names} for end in ends)

    def _bound(self, text: Any, default: float = np.inf) -> Expression:
        values = Parameters(self._symbols).values
        return Scope(values).bind(parse(str(text), values)) if str(text).strip() else number(default)

    def whole(self, variable: Variable) -> bool:
        """Whether its draws are integers, which an atom at inf is not."""
        places = [str(place) for place, _ in self._atoms]
        return variable.discrete and all(re.fullmatch(r"\s*[-+]?\d+(\.0*)?\s*", place) for place in places)

    def family(self, columns: Mapping[str, Array]) -> Family | None:
        """For rows like these, of which it may assume that a column is positive or whole if it is so in all."""
        variable, *others = self.variables
        if not (self._source and UNDERSTOOD.issuperset(self._options)) or others or variable.axis:
            return None
        parameters = [_parameter(name, columns[name], variable.discrete) for name in self.used]
        counted = replace(self.model, variables=(variable, *(replace(each, discrete=True) for each in parameters)))
        if may_have_point_masses(counted) or _rounding_decides(self.model.expression, variable, parameters):
            return None
        with suppress(SamplerError):  # as for a function whose order must be a constant
            family = Family(replace(self.model, variables=(variable, *parameters)), self._placing, columns)
            return family.preferred() if self._stays_on_tables(family, columns) else None
        return None

    def _stays_on_tables(self, family: Family, columns: Mapping[str, Array]) -> bool:
        """Whether all the rows together pass the test of tables in exponents, which the method makes of each."""
        parts = in_order([self.model.expression])
        exponents = [part.args[-1] for part in parts if part.kind == "**" or part.text in ("exp", "pow")]
        tables = [part for part in in_order(exponents) if part.kind == "table"]
        if any(table.variables.intersection(self.used) for table in tables):
            return False
        if tables:
            from sampler_cli.model.tables.exponents import reject_powers_of_nothing

            ranges = [Variable(name, (columns[name].min(), columns[name].max())) for name in self.used]
            variables = (replace(self.variables[0], domain=family.hull), *ranges)
            reject_powers_of_nothing(Density(replace(self.model, variables=variables)))
        return True


def _check_uniforms(free: set[str], columns: Sequence[str]) -> None:
    """Any free name that begins with u or v is a uniform, so a column that is misspelled would become one."""
    uniforms = sorted(name for name in free if name[0] in "uvUV")
    for name, column in itertools.product(uniforms, columns):
        if name.casefold() == column.casefold():
            raise BadInput(
                f"'{name}' would be a uniform, and --each has a column '{column}'.\nUse that, or rename one."
            )
    if not uniforms and (taken := [name for name in columns if name[0] in "uvUV"]):
        raise BadInput(f"the formulas have no uniform: --each gives {names_text(taken)}.\nCall the uniform u1, say.")


def _parameter(name: str, values: Array, for_counts: bool) -> Variable:
    is_whole = for_counts and bool(((np.floor(values) == values) & (np.abs(values) <= LARGEST_INTEGER)).all())
    return Variable(name, (0.0 if (values > 0).all() else -np.inf, np.inf), is_whole, given=True)


def _rounding_decides(expression: Expression, variable: Variable, parameters: list[Variable]) -> bool:
    """Whether an integer meets a fraction inside a step, as in k*p <= 7. Only a row's own formula is exact there."""
    fractions = {parameter.name for parameter in parameters if not parameter.discrete}
    steps = [part for part in in_order([expression]) if part.kind in COMPARISONS or part.text in (*ROUNDING, "round")]
    sides = [arg.variables for step in steps for arg in (step.args if step.kind in COMPARISONS else [step])]
    return variable.discrete and any(variable.name in names and names & fractions for names in sides)

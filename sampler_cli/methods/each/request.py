"""What the columns of --each mean to a request: which it uses, what it derives from them, and its family if any."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from sampler_cli.arrays import LARGEST_INTEGER, Array
from sampler_cli.errors import BadInput, SamplerError
from sampler_cli.formula.parse import Formula, parse
from sampler_cli.formula.syntax import as_function
from sampler_cli.formula.tokens import plain_name
from sampler_cli.methods.columns import columns_of
from sampler_cli.methods.each.family import Family
from sampler_cli.model.declarations import read_domain, read_vars
from sampler_cli.model.expression import CONSTANTS, Expression, digest, make, number
from sampler_cli.model.model import Model
from sampler_cli.model.parameters import Parameters, named_values, reject_repeats
from sampler_cli.model.point_masses import may_have_point_masses
from sampler_cli.model.request import DensityOptions, derive_columns, formula_model, make_density
from sampler_cli.model.scope import Scope
from sampler_cli.model.transforms import transform_model
from sampler_cli.model.variables import Variable
from sampler_cli.words import names_text

# The keywords that hold a formula of the variable. A family can be made of the first two.
SOURCES = ("density", "log_density")
# Those that a family takes into account. With any other, each row goes alone to the method, which knows them all.
UNDERSTOOD = {*SOURCES, "domain", "params", "vars", "discrete", "integers", "derive", "data", "points"}
UNDERSTOOD |= {"table", "table_as", "columns", "skip", "delimiter", "encoding"}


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
        further += [end for _, ends in self._ranges for end in ends]
        parsed = [parse(text, known, indexed) for text in (*texts, *further) if isinstance(text, str) and text.strip()]
        mentioned = {name for formula in parsed for name in formula.names}
        self.used = [name for name in names if name in mentioned]
        reject_repeats([*self.used, *(name for name, _ in pairs)])
        reject_repeats([*dict.fromkeys(names), *self._params])
        if clash := CONSTANTS.keys() & self.used:
            raise BadInput(f"'{min(clash)}' is both a constant and a column of --each.\nRename the column.")
        self._symbols = {name: Variable(name).expression for name in self.used} | self._params
        if self._source and parsed and not declared:
            self._require_variable(parsed[0])

    def _require_variable(self, formula: Formula) -> None:
        columns = [name for name in formula.names if name in self.used]
        has_name = formula.arguments or any(name for name, _ in self._ranges) or self._options.get("data") is not None
        if columns and not has_name and set(formula.names) <= {*self._symbols, *CONSTANTS}:
            raise BadInput(
                f"the formula has no variable, because --each gives {names_text(columns)}.\n"
                "Give the variable a name that is not a column's. For a constant density, try --vars x"
            )

    def keywords(self, row: Sequence[float]) -> dict[str, Any]:
        """Those that make the method's own sampler for one row."""
        values = [int(value) if value.is_integer() and abs(value) <= LARGEST_INTEGER else value for value in row]
        return {**self._options, "params": dict(zip(self.used, values, strict=True)) | self._params}

    def model(self) -> Model:
        """Its variables are those drawn, and then the columns. Their domains are not known."""
        options: Any = {**self._options, "params": self._symbols}
        if self.formulas:
            model, texts = transform_model(self.formulas, self._symbols, options.get("derive"))
            model = replace(model, text="; ".join(texts))
        elif self._source and isinstance(options[self._source], str):
            options["domain"] = {name: (None, None) for name, _ in self._ranges if name}
            model = formula_model(options[self._source], self._source == "log_density", options)
        else:
            model = self._table_model()
        return replace(model, variables=(*model.variables, *map(Variable, self.used)))

    def _table_model(self) -> Model:
        """Of a table that is the density. Only the names and kinds of its variables are needed here."""
        fixed = [f"{name}={lo}:{hi}".removeprefix("=") for name, (lo, hi) in self._ranges if self._is_fixed(lo, hi)]
        keywords: Any = {key: value for key, value in self._options.items() if key in DensityOptions.__annotations__}
        table = make_density(
            self._options.get("density"), **keywords | {"params": None, "derive": None, "domain": fixed}
        )
        kinds = zip(table.names, columns_of(table, None).whole, strict=True)
        variables = tuple(Variable(name, discrete=is_whole) for name, is_whole in kinds)
        derived, _ = derive_columns(Scope(Parameters(self._symbols).values, variables), self._options.get("derive"))
        return Model(variables, table.model.expression, table.text, derived)

    def _is_fixed(self, *ends: Any) -> bool:
        return all(not str(end).strip() or CONSTANTS.keys() >= {*parse(str(end), self._symbols).names} for end in ends)

    def shaping(self, model: Model) -> list[str]:
        """The columns that decide the draws, as opposed to those that are only derived from."""
        roots = [*self._drawn_from(model), *(end for _, ends in self._ranges for end in self._bound(ends))]
        return [name for name in self.used if any(name in root.variables for root in roots)]

    def key(self, model: Model) -> bytes:
        """All that decides the draws, apart from the rows."""
        ends = [end for _, ends in self._ranges for end in self._bound(ends)]
        variables = [
            (variable.names, variable.discrete) for variable in model.variables if variable.name not in self.used
        ]
        names = list(model.derived)[: len(self.formulas)]
        return digest(make("stack", *self._drawn_from(model), *ends), variables, names)

    def _drawn_from(self, model: Model) -> list[Expression]:
        return [model.expression, *list(model.derived.values())[: len(self.formulas)]]

    def family(self, model: Model, columns: Mapping[str, Array]) -> Family | None:
        """For rows like these, of which it may assume that a column is positive or whole if it is so in all."""
        variable, *others = model.variables
        is_understood = UNDERSTOOD.issuperset(self._options)
        if not (is_understood and self._source) or len(others) > len(self.used) or variable.axis:
            return None
        if may_have_point_masses(replace(model, variables=(variable, *(replace(v, discrete=True) for v in others)))):
            return None
        parameters = [_parameter(name, columns[name], variable.discrete) for name in self.used]
        ends = self._ranges[0][1] if self._ranges else ("", "")
        with suppress(SamplerError):  # as for a function whose order must be a constant
            return Family(variable, parameters, model.expression, self._bound(ends), columns)
        return None

    def _bound(self, ends: Sequence[Any]) -> list[Expression]:
        values = Parameters(self._symbols).values
        return [
            Scope(values).bind(parse(str(end), values)) if str(end).strip() else number(default)
            for end, default in zip(ends, (-np.inf, np.inf), strict=True)
        ]


def _parameter(name: str, values: Array, for_counts: bool) -> Variable:
    is_whole = for_counts and bool(((np.floor(values) == values) & (np.abs(values) <= LARGEST_INTEGER)).all())
    return Variable(name, (0.0 if (values > 0).all() else -np.inf, np.inf), is_whole, given=True)

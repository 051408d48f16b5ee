"""Formulas of independent uniforms as a model: the uniforms are its variables, and every column is derived."""

import re
from collections.abc import Sequence

from sampler_cli.errors import BadInput
from sampler_cli.formula.parse import parse
from sampler_cli.formula.tokens import plain_name, tokenize
from sampler_cli.model.expression import CONSTANTS, number
from sampler_cli.model.model import Model
from sampler_cli.model.parameters import Parameters, Params, reject_repeats
from sampler_cli.model.request import Derive, derive_columns, reject_unused_definitions
from sampler_cli.model.scope import Scope
from sampler_cli.model.variables import Variable

# A block of rows is held for each uniform and each column.
MOST_COLUMNS = 100

_GLUED = re.compile(r"(?:[uvUV]\d*){2,}")
_NAMED = re.compile(r"\s*([^\W\d]\w*)\s*=(?!=)[^;]*;?\s*")


def transform_model(sources: Sequence[str], given: Params = None, derive: Derive = None) -> tuple[Model, list[str]]:
    """The model, with a column for each formula and then those of `derive`; and each formula as it was understood."""
    params = Parameters(given)
    named = [_name_of(source) for source in sources]
    names = [name or ("x" if len(named) == 1 else f"x{i + 1}") for i, name in enumerate(named)]
    declared = [*params.values, *filter(None, named)]
    formulas = []
    for source in sources:
        formulas.append(parse(source, [*declared, *_numbered_uniforms(source)]))
        declared += dict(formulas[-1].definitions)
    used = {name for formula in formulas for name in formula.names}
    uniforms = sorted(name for name in used if name[0] in "uvUV" and name not in declared)
    if glued := next(filter(_GLUED.fullmatch, uniforms), None):
        raise BadInput(f"'{glued}' is ambiguous. For a product of uniforms, put * between them.")
    reject_repeats([*names, *params.values])
    if max(len(formulas), len(uniforms)) > MOST_COLUMNS:
        raise BadInput(f"the limit is {MOST_COLUMNS} formulas and {MOST_COLUMNS} uniforms.")

    scope = Scope(params.values, [Variable(name, (0.0, 1.0)) for name in uniforms])
    columns = {}
    for formula, name in zip(formulas, names, strict=True):
        unknown = set(formula.names) - scope.values.keys() - CONSTANTS.keys()
        for node in formula.walk():
            if node.kind == "name" and node.text in unknown:
                mend = f"A uniform's name begins with u or v; for a number, give --param {node.text}=VALUE."
                raise formula.error(node, f"'{node.text}' has no value. {mend}")
        columns[name] = scope.values[name] = scope.bind(formula)
    derived, further = derive_columns(scope, derive)
    reject_repeats([*columns, *derived])
    params.reject_unused([*formulas, *further])
    reject_unused_definitions([*formulas, *further])
    if not uniforms:
        raise BadInput('give at least one formula of a uniform, such as "-log(u)".')
    model = Model(tuple(scope.variables.values()), number(1), "1", columns | derived)
    return model, [formula.text for formula in formulas]


def _name_of(source: str) -> str:
    """That of its last statement, if it has one."""
    match = _NAMED.fullmatch(source.rstrip("; \n").rpartition(";")[2])
    return plain_name(match[1]) if match else ""


def _numbered_uniforms(text: str) -> list[str]:
    """Names that are uniforms even before a bracket, as in u1(1 - u2)."""
    defined = re.findall(r"(\w+)\s*=(?!=)", text)
    return [
        token.text for token in tokenize(text) if re.fullmatch(r"[uvUV]\d*", token.text) and token.text not in defined
    ]

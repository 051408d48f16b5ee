"""From --table, --table-as and --columns to a model, or to functions for a formula."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.files.hints import hints_in
from sampler_cli.functions import table as builtins
from sampler_cli.model import declarations
from sampler_cli.model.atoms import with_atoms
from sampler_cli.model.expression import CONSTANTS, number
from sampler_cli.model.model import Model
from sampler_cli.model.parameters import Parameters, read_name, reject_repeats
from sampler_cli.model.tables.bins import read_bins, read_cdf
from sampler_cli.model.tables.grid import grid_model
from sampler_cli.model.tables.points import read_points
from sampler_cli.model.tables.source import Curve, Domain, Source
from sampler_cli.model.variables import Variable
from sampler_cli.words import domain_text

KINDS = ("points", "loglog", "bins", "cdf", "grid")
EVERYWHERE = (-math.inf, math.inf)


def table_model(options: Mapping[str, Any], ranges: declarations.Ranges, params: Parameters) -> Model:
    """Of a table that is the density by itself."""
    kind, columns = _checked(options.get("table_as")), options.get("columns")
    declared = declarations.read_vars(options.get("vars"))
    names = [name for name, _ in declared]
    discrete = bool(options.get("discrete") or options.get("integers"))
    if options.get("data") is not None or any(index for _, index in declared) or (len(names) > 1 and kind != "grid"):
        raise BadInput("a --table has one variable, or two with --table-as grid, and takes no --data.")
    if isinstance(columns, Mapping):
        raise BadInput("--columns takes a table's name only where tables are functions in a formula.")
    if discrete and kind in ("loglog", "bins", "grid"):
        raise BadInput(f"--table-as {kind} gives a continuous density.\nFor weights on points, use --discrete alone.")
    if kind == "grid":
        if columns:
            raise BadInput("a grid takes all its columns.\nLeave out --columns.")
        reject_repeats(names)
        domains = declarations.assign_domain(ranges, names, params.values) if len(names) == 2 else {}
        return grid_model(options["table"], hints_in(options), [Variable(*each) for each in domains.items()])
    # The variable's name may come from the table, which is read in the light of the domain.
    (domain,) = declarations.assign_domain([("x", ends) for _, ends in ranges[:1]], ["x"], params.values).values()
    curve = _curve(Source(options["table"], columns, hints_in(options)), kind, domain, discrete)
    name = names[0] if names else curve.name
    declarations.read_integers(options.get("integers"), discrete, [name])
    declarations.assign_domain(ranges, [name], params.values)
    model = curve._replace(name=name).model(domain, discrete)
    return model if curve.jumps is None else _with_jumps(model, curve, domain)


def _with_jumps(model: Model, curve: Curve, domain: Domain) -> Model:
    """Those of a cumulative table are point masses."""
    assert curve.jumps is not None
    x, weights = curve.jumps[:, (domain[0] <= curve.jumps[0]) & (curve.jumps[0] <= domain[1])]
    return with_atoms(model, x, weights, float(np.diff(np.clip(curve.x, *domain)) @ curve.f[:-1]))


def add_tables(options: Mapping[str, Any], params: Parameters) -> None:
    """Make each table a function that formulas may call."""
    tables = options["table"]
    for key in ("table_as", "columns"):
        if isinstance(given := options.get(key), Mapping) and given.keys() - tables.keys():
            raise BadInput(f"--{key.replace('_', '-')} needs the name of a table here: {', '.join(tables)}.")
    for key, table in tables.items():
        name = read_name(key, "--table")
        if builtins.lookup(name) or name in CONSTANTS:
            raise BadInput(f"--table {name}: formulas already know that name. Give the table another.")
        kind, columns = _own(options.get("table_as"), key), _own(options.get("columns"), key)
        if _checked(kind) == "grid":
            raise BadInput("a grid cannot be a function in a formula.\nMultiply its weights, and give it by itself.")
        curve = _curve(Source(table, columns, hints_in(options), name), kind, EVERYWHERE, discrete=False)
        if curve.jumps is not None:
            raise BadInput(f"--table {name}: its cumulative values jump, and a function cannot hold a point mass.")
        how = {"bins": "weight over width in ", "cdf": "the slope of "}.get(kind, "")
        text = f"{how}{curve.text}, zero outside {domain_text(curve.x[0], curve.x[-1])}"
        params.add_table(name, curve.of(number(0)), text)


def _own(given: Any, name: str) -> Any:
    """An option without names is for every table."""
    return given.get(name) if isinstance(given, Mapping) else given


def _checked(kind: Any) -> Any:
    if isinstance(kind, Mapping):
        raise BadInput("--table-as takes a table's name only where tables are functions in a formula.")
    if kind is not None and kind not in KINDS:
        raise BadInput(f"--table-as takes {', '.join(KINDS[:-1])} or {KINDS[-1]}, not {kind!r}.")
    return kind


def _curve(source: Source, kind: str | None, domain: Domain, discrete: bool) -> Curve:
    if kind == "bins":
        return read_bins(source)
    return read_cdf(source, domain, discrete) if kind == "cdf" else read_points(source, kind, discrete)

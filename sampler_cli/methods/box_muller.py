"""The Box-Muller transform: with r = sqrt(-2 log u) and a uniform angle, r cos and r sin are independent normals.

Needs: means with standard deviations or a covariance matrix, or a formula that is Gaussian.
Cost: one logarithm, root and tangent for two values; if they are correlated, also a product with a matrix.
Fails: by refusing any other density. A 53-bit uniform reaches 8.57 standard deviations, beyond which lies 1e-17.
Source: Box and Muller (1958).

Whatever reads a formula or a file is imported where it is used, so that a plain run starts at once.
"""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from sampler_cli.arrays import Array, first_true
from sampler_cli.errors import BadInput, Declined
from sampler_cli.methods.columns import Columns, Selection, columns_of
from sampler_cli.methods.independent import IndependentSampler
from sampler_cli.methods.normals import CorrelatedNormals, IndependentNormals
from sampler_cli.methods.sampler import Line
from sampler_cli.stream.seeds import Key, request_key
from sampler_cli.words import LISTED, names_text, number_text, shortened

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from sampler_cli.methods.covariance import Covariance
    from sampler_cli.model import Density, DensityOptions
    from sampler_cli.model.variables import Variable
    from sampler_cli.survey.distribution import Distribution

FURTHEST = 9.0  # standard deviations, more than any draw reaches
# The float spacing, in standard deviations, at which one float would carry 1% of the mass.
COARSEST = 0.025
# Two variables lie on a line, and have no density in the plane, if their correlation is this near to 1 in size.
COLLINEAR = 1e-9


class BoxMuller(IndependentSampler):
    """Normal draws. `mean` and `std` are numbers for one variable, and arrays for several."""

    def __init__(
        self,
        density: str | None = None,
        *,
        mean: "ArrayLike | None" = None,
        std: "ArrayLike | None" = None,
        cov: "ArrayLike | os.PathLike[str] | None" = None,
        select: Selection = None,
        **options: "Unpack[DensityOptions]",
    ) -> None:
        self._formula: str | None = None
        self._covariance: Covariance | None = None
        if density is None and options.get("log_density") is None:
            self._means, self._factor = self._from_numbers(mean, std, cov, select, options)
        elif mean is None and std is None and cov is None:
            self._means, self._factor = self._from_formula(density, select, options)
        else:
            raise BadInput("give either a density or --mean with --std or --cov, not both.")
        # The factor of independent variables is only its diagonal.
        are_independent = self._factor.ndim == 1
        with np.errstate(all="ignore"):
            self._stds = self._factor if are_independent else np.hypot.reduce(self._factor, axis=1)
            _reject_beyond_floats(self._means, self._stds)
        self._source = (IndependentNormals if are_independent else CorrelatedNormals)(self._means, self._factor)
        self.mean: Any = self._means if len(self._means) > 1 else float(self._means[0])
        self.std: Any = self._stds if len(self._stds) > 1 else float(self._stds[0])
        self.title = self._formula or f"normal: {self._text()}"
        numbers = (self.mean, self.std) if len(self._means) == 1 else (self._means.tobytes(), self._factor.tobytes())
        self._request = request_key("box-muller", self.columns.drawn, *numbers)

    def _from_formula(self, formula: str | None, select: Selection, options: "DensityOptions") -> tuple[Array, Array]:
        from sampler_cli.methods import gaussian
        from sampler_cli.model import make_density

        density = make_density(formula, **options)
        density.model.reject_atoms("box-muller")
        self.columns = columns_of(density, select)
        if len(density.names) > 1:
            self._formula = density.text
            return gaussian.mean_and_factor(density)
        self.distribution = gaussian.surveyed(density)
        mean, std = gaussian.mean_and_std(self.distribution)
        return np.array([mean]), np.array([std])

    def _from_numbers(
        self, mean: Any, std: Any, cov: Any, select: Selection, options: "DensityOptions"
    ) -> tuple[Array, Array]:
        _reject_options(options, reads_file=isinstance(cov, str | os.PathLike))
        if cov is not None:
            from sampler_cli.files.hints import hints_in
            from sampler_cli.methods.covariance import read_covariance

            self._covariance = read_covariance(cov, hints_in(options))
        matrix = self._covariance
        header = (matrix.names if matrix else ()) or _labels(mean) or _labels(std)
        variables = _declared(options, header)
        names = [name for variable in variables for name in variable.names] or list(header)
        means = _numbers("--mean", 0.0 if mean is None else mean, header)
        stds = _numbers("--std", 1.0 if std is None else std, header)
        size = _common_size(matrix, {"--vars": len(names), "--mean": len(means), "--std": len(stds)})
        if (i := first_true(stds <= 0)) is not None:
            raise BadInput(f"--std must be above zero, not {stds[i]:g}.")
        names = names or ([f"x{i + 1}" for i in range(size)] if size > 1 else ["x"])
        self.columns = _columns(names, variables, select, options)
        means, stds = np.resize(means, size), np.resize(stds, size)
        if not matrix:
            return means, stds
        if std is not None and not np.allclose(matrix.std, 1.0):
            raise BadInput(
                "with --std, --cov must hold correlations, but its diagonal is not all ones.\nLeave out --std."
            )
        factor = stds[:, None] * matrix.factor
        return means, np.diag(factor) if np.array_equal(factor, np.diag(matrix.std * stds)) else factor

    @property
    def cov(self) -> Array:
        """The covariance matrix."""
        return np.diag(self._factor**2) if self._factor.ndim == 1 else np.asarray(self._factor @ self._factor.T)

    @cached_property
    def distribution(self) -> "Distribution":
        """In one variable, the normalised density, with `pdf`, `cdf` and `ppf`."""
        if len(self._means) > 1:
            raise BadInput("each of several variables has its own distribution.\nTry marginal(name).")
        return self._marginal(0)

    def marginal(self, name: str) -> "Distribution | None":
        if name not in self.columns.drawn:
            return None
        i = self.columns.drawn.index(name)
        if not self._stds[i]:
            return None
        return self.distribution if len(self._means) == 1 else self._marginal(i)

    def _marginal(self, i: int) -> "Distribution":
        from sampler_cli.methods.gaussian import normal_distribution

        return normal_distribution(self.columns.drawn[i], self._means[i], self._stds[i])

    def joint_density(self) -> "Density | None":
        from sampler_cli.methods.gaussian import bivariate_density

        if len(self._means) != 2 or not self._stds.all():
            return None
        correlation = 0.0 if self._factor.ndim == 1 else float(np.dot(*(self._factor / self._stds[:, None])))
        return bivariate_density(self._means, self._stds, correlation) if abs(correlation) < 1 - COLLINEAR else None

    def fill(self, out: Array, key: Key, start: int, n: int) -> None:
        self._source.fill(out, key, start)

    def summary(self) -> list[Line]:
        lines = [("density", shortened(self._formula))] if self._formula else []
        lines.append(("normal", self._text()))
        if (matrix := self._covariance) and matrix.rank < len(self._means):
            text = f"singular, of rank {matrix.rank:,} in {len(self._means):,} variables"
            if matrix.moved:
                text += f", after undoing its rounding: correlations moved by up to {number_text(matrix.moved, 1)}"
            lines.append(("cov", text))
        return lines

    def report(self) -> dict[str, Any]:
        record = {"mean": np.asarray(self.mean).tolist(), "std": np.asarray(self.std).tolist()}
        if self._factor.ndim == 2:
            record["cov"] = self.cov.tolist()
        return record

    def _text(self) -> str:
        if len(self._means) == 1:
            return f"mean {number_text(self.mean, 12)}, sd {number_text(self.std, 12)}"
        kind = "independent" if self._factor.ndim == 1 else "correlated"
        return f"mean ({_listed(self._means)}), sd ({_listed(self._stds)}), {kind}"


def _listed(values: Array) -> str:
    texts = [number_text(x) for x in values[:LISTED]]
    return ", ".join(texts if len(values) <= LISTED else [*texts, "..."])


def _reject_options(options: "DensityOptions", reads_file: bool) -> None:
    """Where numbers say which normal, parameters can serve only derived columns."""
    allowed = ["vars"]
    if options.get("derive"):
        allowed += ["derive", "params"]
    if reads_file:
        allowed += ["skip", "delimiter", "encoding"]
    if any(value for key, value in options.items() if key not in allowed):
        raise BadInput(
            "without a density, box-muller takes only --mean, --std, --cov and --vars.\n"
            "To cut the normal, try `sampler rou`."
        )


def _reject_beyond_floats(means: Array, stds: Array) -> None:
    is_too_narrow = (np.spacing(np.abs(means)) > COARSEST * stds) & (stds > 0)
    if is_too_narrow.any() or not np.isfinite(np.abs(means) + 2 * FURTHEST * stds).all():
        raise Declined("64-bit floats cannot carry a normal this narrow or this wide.\nTry other units, or --mean 0")


def _labels(given: Any) -> tuple[str, ...]:
    """The keys of a mapping or a Series, if they are names."""
    keys = tuple(given.keys()) if hasattr(given, "keys") else ()
    return keys if all(isinstance(key, str) for key in keys) else ()


def _numbers(option: str, given: Any, names: Sequence[str]) -> Array:
    """From a number, a list of them, text with commas, or a mapping or Series whose keys are the names."""
    if labels := _labels(given):
        if sorted(labels) != sorted(names):
            raise BadInput(f"the labels of {option} must be the variables' names: {names_text(names)}.")
        given = [given[name] for name in names]
    try:
        values = np.array(given.split(",") if isinstance(given, str) else given, np.float64, ndmin=1)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise BadInput(f"{option} takes one finite number, or one for each variable, as in 1,2.5; not {given!r:.60}.")
    return values


def _common_size(matrix: "Covariance | None", counts: dict[str, int]) -> int:
    """How many variables there are. One value serves for all, but one name does not."""
    sizes = {"--cov": len(matrix.factor)} if matrix else {}
    sizes |= {option: count for option, count in counts.items() if count > (0 if option == "--vars" else 1)}
    first, size = next(iter(sizes.items()), ("", 1))
    for option, count in sizes.items():
        if count != size:
            raise BadInput(
                f"the number of variables is {size:,} in {first}, but {count:,} in {option}.\n"
                "--mean and --std take one value for all, or one for each."
            )
    return size


def _declared(options: "DensityOptions", header: Sequence[str]) -> "list[Variable]":
    """Those of --vars. They name the columns of a matrix anew, and so must not seem to reorder them."""
    if not options.get("vars"):
        return []
    from sampler_cli.model.declarations import make_variable, read_vars
    from sampler_cli.model.parameters import reject_repeats

    variables = [make_variable(each, (-np.inf, np.inf), False, None) for each in read_vars(options["vars"])]
    reject_repeats([variable.name for variable in variables])
    names = [name for variable in variables for name in variable.names]
    if any(name != own and name in header for name, own in zip(names, header, strict=False)):
        raise BadInput(
            f"--vars names the columns in their order, which is {names_text(header)}.\n"
            "To pick or reorder them, try --select"
        )
    return variables


def _columns(names: list[str], variables: "list[Variable]", select: Selection, options: "DensityOptions") -> Columns:
    """In a derived column's formula, the header `dose (mg)` is dose_mg, as with --data."""
    if not options.get("derive"):
        return Columns(names, [False] * len(names), select=select)
    from sampler_cli.model.data import usable_name
    from sampler_cli.model.derived import Derived
    from sampler_cli.model.request import derived_model
    from sampler_cli.model.variables import Variable

    variables = variables or [Variable(usable_name(name, i)) for i, name in enumerate(names)]
    model = derived_model(variables, options.get("derive"), options.get("params"))
    return Columns(names, [False] * len(names), Derived(model), select)

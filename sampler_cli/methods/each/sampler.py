"""The sampler of --each: its table, its request, and the columns that it writes."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from sampler_cli.errors import BadInput
from sampler_cli.files.hints import Hints, hints_in
from sampler_cli.methods.columns import Columns, Selection, picked
from sampler_cli.methods.each.request import RowRequest
from sampler_cli.methods.each.run import EachRun
from sampler_cli.methods.each.tables import RowSource, split_arrays
from sampler_cli.methods.independent import IndependentSampler
from sampler_cli.methods.sampler import Sampler, Settings
from sampler_cli.methods.transform import Transform
from sampler_cli.model.data import usable_name
from sampler_cli.model.derived import Derived
from sampler_cli.model.request import DensityOptions, files_in
from sampler_cli.stream.seeds import request_key
from sampler_cli.words import names_text


class EachRow(Sampler[EachRun]):
    """n draws for each row, in order. With `beside`, the table's own columns may be selected, for a writer to add."""

    def __init__(
        self,
        method: type[IndependentSampler],
        formulas: Sequence[str],
        options: Mapping[str, Any],
        beside: bool = False,
    ) -> None:
        options = {key: value for key, value in options.items() if value is not None}
        if formulas and method is not Transform:
            formulas, options["density"] = (), *formulas
        elif not formulas and method is Transform:
            raise BadInput('give at least one formula of a uniform, such as "-log(u)".')
        arrays, options["params"] = split_arrays(options.get("params"))
        if arrays and "each" in options:
            raise BadInput("the rows come from `each` or from arrays in `params`, not from both.")
        self.method = method
        self.points = options.get("points", "random")
        self.source = RowSource(options.get("each", arrays), hints_in(options))
        self.inputs = [usable_name(header, i) for i, header in enumerate(self.source.names)]
        self.request = _request_for(formulas, options, self.inputs)
        self.drawn = [name for variable in self.request.variables for name in variable.names]

        model = self.request.model
        inputs = "all uniforms inside (0, 1)" if formulas else "every draw"
        self.derived = Derived(model, f"It must be finite for {inputs}.") if model.derived else None
        new = self._new_columns()
        self.layout = self._written(list(new), options.get("select"), beside)
        selected = [name for name in self.layout if isinstance(name, str)]
        self.columns = Columns(tuple(new), tuple(new.values()), select=selected)
        self.title = f"{model.text}, for each row"
        self._request = request_key("each", method.__name__, self.points, self.request.key)

    def _new_columns(self) -> dict[str, bool]:
        """Their names, and whether they hold integers. The uniforms of a transform are not among them."""
        variables = [] if self.request.formulas else self.request.variables
        new = {name: self.request.whole(variable) for variable in variables for name in variable.names}
        if self.derived:
            new.update(zip(self.derived.names, self.derived.whole, strict=True))
        for name in new:
            if name in self.inputs:
                raise BadInput(f"--each already has a column '{name}'.\nGive the new one another name.")
        return new

    def _written(self, new: list[str], select: Selection, beside: bool) -> list[int | str]:
        """Each is a column of the table, by its number, or a new one, by its name."""
        own = range(len(self.source.headers) if beside else 0)
        offered: list[int | str] = [*own, *new]
        if not select:
            return offered
        return [offered[i] for i in picked([*(self.inputs[i] for i in own), *new], select)]

    def _start(self, settings: Settings) -> EachRun:
        if len(settings.rows) != settings.n:
            raise BadInput("--shard does not go with --each.\nSplit the file instead, and run each piece.")
        return EachRun(self, settings)


def _request_for(formulas: Sequence[str], options: dict[str, Any], inputs: list[str]) -> RowRequest:
    """From the keywords that concern one row."""
    spent = ["each", "select"]
    if not files_in(cast(DensityOptions, options)):
        spent += Hints._fields
    if options.get("envelope") == "fan":
        spent.append("envelope")
    try:
        return RowRequest(formulas, {key: value for key, value in options.items() if key not in spent}, inputs)
    except BadInput as error:
        if "has no value" not in str(error):
            raise
        raise BadInput(f"{error}\nThe columns of --each are: {names_text(inputs)}.") from None

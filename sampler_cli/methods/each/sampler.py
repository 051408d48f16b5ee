"""The sampler of --each: its table, its request, and the columns that it writes."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from sampler_cli.errors import BadInput
from sampler_cli.files.hints import Hints, hints_in
from sampler_cli.methods.columns import Columns, picked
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
        self.source = RowSource(options.pop("each", arrays), hints_in(options))
        if not files_in(cast(DensityOptions, options)):
            options = {key: value for key, value in options.items() if key not in Hints._fields}
        if options.get("envelope") == "fan":
            del options["envelope"]
        select, self.points = options.pop("select", None), options.get("points", "random")
        self.method, headers = method, self.source.headers
        self.inputs = [usable_name(header, i) for i, header in enumerate(self.source.names)]
        try:
            self.request = RowRequest(formulas, options, self.inputs)
        except BadInput as error:
            listing = f"\nThe columns of --each are: {names_text(self.inputs)}." if "has no value" in str(error) else ""
            raise BadInput(f"{error}{listing}") from None
        model, own = self.request.model, self.request.variables
        self.drawn = [name for variable in own for name in variable.names]
        advice = (
            "It must be finite for all uniforms inside (0, 1)." if formulas else "It must be finite for every draw."
        )
        self.derived = Derived(model, advice) if model.derived else None
        new = [] if formulas else [(name, self.request.whole(variable)) for variable in own for name in variable.names]
        new += zip(self.derived.names, self.derived.whole, strict=True) if self.derived else ()
        if taken := [name for name, _ in new if name in self.inputs]:
            raise BadInput(f"--each already has a column '{taken[0]}'.\nGive the new one another name.")
        # What is written: each is a column of the table, by its number, or a new one, by its name.
        offered: list[int | str] = [*(range(len(headers)) if beside else ()), *(name for name, _ in new)]
        if select:
            spellings = [self.inputs[column] if isinstance(column, int) else column for column in offered]
            offered = [offered[i] for i in picked(spellings, select)]
        self.layout = offered
        names, whole = zip(*new, strict=True)
        self.columns = Columns(names, whole, select=[name for name in offered if isinstance(name, str)])
        self.title = f"{model.text}, for each row"
        self._request = request_key("each", method.__name__, self.points, self.request.key)

    def _start(self, settings: Settings) -> EachRun:
        if len(settings.rows) != settings.n:
            raise BadInput("--shard does not go with --each.\nSplit the file instead, and run each piece.")
        return EachRun(self, settings)

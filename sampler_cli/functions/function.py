"""One row of the table of functions: how it is called, and what it means."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from sampler_cli.functions.forms import Form

# R's switches, by the part that a function plays for its distribution.
SWITCHES = {"": (), "density": ("log",), "cdf": ("lower.tail", "log.p"), "quantile": ("lower.tail", "log.p")}
# The parameter through which a formula or a builder gets lower.tail, as 1 or 0.
LOWER = "lower"

_MEANINGS = {"cdf": "its CDF", "quantile": "its quantile function"}


def later(name: str) -> Callable[..., Any]:
    """A function of this package, such as "tails.gamma_cdf". Its file loads at the first call, to spare start-up."""
    module, _, function = name.partition(".")
    return lambda *args: getattr(import_module(f"{__package__}.{module}"), function)(*args)


@cache
def _items(signature: str) -> list[str]:
    return signature[:-1].partition("(")[2].split(", ")


@cache
def _listed(signature: str) -> dict[str, float | None]:
    pairs = (item.partition("=") for item in _items(signature) if item != "*")
    return {name: float(default) if default else None for name, _, default in pairs}


class Function(NamedTuple):
    """Rows that share a name differ in their last parameter, and a call takes the first of them that it fits."""

    signature: str  # such as "dexp(x, rate=1)"; what follows a * must be given by name
    rule: Callable[..., Form] | str  # how to build its form, or a formula that defines it
    aliases: str = ""
    meaning: str = ""
    formula: str = ""  # beside a rule: the same function in plain terms, for reasoning about it
    needs: str = ""  # what its arguments must satisfy, such as "rate > 0, 0 <= p <= 1"
    role: str = ""  # a key of SWITCHES
    only_if: Callable[..., bool] | None = None  # for other arguments than these, the formula serves as the rule
    source: str = ""  # the package whose arguments it follows, where that is not evident
    variant: bool = False  # an earlier row has the same name

    @property
    def name(self) -> str:
        return self.signature.partition("(")[0]

    @property
    def key(self) -> str:
        """What a tree calls it."""
        return f"{self.name}:{self._items[-1]}" if self.variant else self.name

    @property
    def definition(self) -> str:
        return self.rule if isinstance(self.rule, str) else self.formula

    @property
    def description(self) -> str:
        meaning = self.meaning or _MEANINGS.get(self.role, self.definition)
        source = f"as in {self.source}" if self.source else ""
        also = f"also {', '.join(self.aliases.split())}" if self.aliases else ""
        return "; ".join(filter(None, [meaning, source, also]))

    @property
    def _items(self) -> list[str]:
        return _items(self.signature)

    @property
    def listed(self) -> dict[str, float | None]:
        """Each parameter of the signature, with its default if it has one."""
        return _listed(self.signature)

    @property
    def parameters(self) -> dict[str, float | None]:
        """Those that its rule takes."""
        return self.listed | ({LOWER: 1.0} if "lower.tail" in self.switches else {})

    @property
    def switches(self) -> tuple[str, ...]:
        return SWITCHES[self.role]

    @property
    def positional(self) -> list[str]:
        """What may be given without its name, in order."""
        if "*" in self._items:
            return list(self.listed)[: self._items.index("*")]
        return [*self.listed, *self.switches]

    def builds(self, args: Sequence[Form]) -> bool:
        """Whether a builder gives its form for these arguments."""
        return not isinstance(self.rule, str) and (not self.only_if or self.only_if(*args))

    def spelled(self, args: Sequence[str]) -> str:
        """A call that reads back to these arguments."""
        words = []
        for name, arg in zip(self.parameters, args, strict=True):
            if name in self.positional:
                words.append(arg)
            elif name != LOWER:
                words.append(f"{name}={arg}")
            elif arg != "1":
                words.append(f"lower.tail={'FALSE' if arg == '0' else arg}")
        return f"{self.name}({', '.join(words)})"

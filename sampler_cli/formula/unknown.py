"""What to say of a function that is not in the table. A suggestion mends a slip of the fingers, and nothing else.

Libraries make new functions by changing a letter at either end (rnorm, erfi, sind) or a digit (exp2), or by putting
one after R's prefix (dtnorm). So nearness alone is no sign of a slip.
"""

from collections.abc import Collection, Iterator
from itertools import pairwise

from sampler_cli.functions import table

SHORTEST_MENDED = 3

# Letters that are typed for each other: neighbours along the keyboard's rows, vowels, and mirror images.
_RUNS = ("qwertyuiop", "asdfghjkl", "zxcvbnm", "aeiaoeuoi", "pq", "bd")
_CONFUSED = {pair for run in _RUNS for text in (run, run[::-1]) for pair in pairwise(text)}
# Functions elsewhere that the rules below would take for slips, or for products.
_ELSEWHERE = (
    "acot acoth acsc acsch amax amin asec asech cor cosd digamma exit exp1 expt fmod fprod fsum igamma lag ldexp mad "
    "mood nbinom nprod nstr nsum oct pareto rbeta rbinom rexp rgamma sem"
)
_ADVICE = {
    "sinc": "'sinc' is ambiguous. Did you mean sin(x)/x or sin(pi*x)/(pi*x)?",
    "gammainc": "the order of gammainc's arguments differs between languages. Write pgamma(x, shape).",
    "betainc": "the order of betainc's arguments differs between languages. Write pbeta(x, shape1, shape2).",
    **{
        f"bessel{kind}": f"the order of bessel{kind.upper()}'s arguments differs between languages. "
        f"Write {kind}v(order, x)."
        for kind in "ijk"
    },
}


def unknown_function(name: str, values: Collection[str]) -> str:
    """`values` are the names that the formula uses for values."""
    if name.lower() in _ADVICE:
        return _ADVICE[name.lower()]
    meant = set() if name.lower() in _ELSEWHERE.split() else _products(name, values) or _mended(name.lower())
    if len(meant) == 1:
        return f"unknown function '{name}'. Did you mean '{meant.pop()}'?"
    return f"unknown function '{name}'. For a product, write {name}*(...); `sampler formulas` lists the functions."


def _products(name: str, values: Collection[str]) -> set[str]:
    """As xexp is, where x is a value."""
    factors = [
        value for value in (*values, "pi") if name.startswith(value) and len(name) >= len(value) + SHORTEST_MENDED
    ]
    return {f"{value}*{name[len(value) :]}" for value in factors if table.lookup(name[len(value) :])}


def _mended(name: str) -> set[str]:
    if len(name) < SHORTEST_MENDED or (len(name) > SHORTEST_MENDED and table.lookup(name[1:])):
        return set()
    alike = [known for known in table.NAMES if abs(len(known) - len(name)) <= 1 and known[0] in name[:2]]
    return {known for known in alike if name in _slips(known) or _has_stray_letter(name, known)}


def _slips(name: str) -> Iterator[str]:
    """The name with two letters swapped; or with one, after the first, left out or mistaken."""
    for i in range(1, len(name)):
        before, letter, after = name[:i], name[i], name[i + 1 :]
        if letter.isdigit():
            continue
        yield before[:-1] + letter + before[-1] + after
        if after or letter == before[-1]:
            yield before + after
        yield from (before + other + after for first, other in _CONFUSED if first == letter)


def _has_stray_letter(name: str, known: str) -> bool:
    """Whether it is the known name with a letter doubled, or with a neighbouring key struck inside it."""
    for i in range(2, len(name)):
        if name[:i] + name[i + 1 :] == known and name[i].isalpha():
            touched = [(name[i], other) in _CONFUSED for other in known[i - 1 : i + 1]]
            if name[i] == name[i - 1] or (i < len(known) and any(touched)):
                return True
    return False

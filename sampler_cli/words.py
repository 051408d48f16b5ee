"""Numbers and intervals as messages, summaries and plots spell them."""

import math
import textwrap
from collections.abc import Sequence

# Items of a list that a line of text shows.
LISTED = 4
# Characters in a line of a summary, and in the name of a column there or on an axis.
SUMMARY_WIDTH, LABEL_WIDTH = 100, 40


def number_text(x: float, digits: int = 6) -> str:
    return f"{x + 0.0:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def digits_for(centre: float, spread: float, more: int) -> int:
    """Significant digits enough to see the spread around the centre, and so many more."""
    return min(15, more + len(f"{abs(centre) / (spread or 1.0):.0f}"))


def known_text(value: float, error: float, most_digits: int) -> str:
    """Down to the last decimal place that is larger than the error."""
    if not error:
        return number_text(value, most_digits)
    if abs(value) <= error:
        return "0"
    digits = math.floor(math.log10(abs(value))) - math.ceil(math.log10(error)) + 1
    return number_text(value, max(1, min(most_digits, digits)))


def exp_text(log: float, digits: int = 6) -> str:
    """exp(log), also where that is outside the float range."""
    if abs(log) < 700 or not math.isfinite(log):
        return number_text(math.exp(log), digits)
    if abs(log) > 1e9:  # the log no longer holds any digits of the mantissa
        return f"exp({number_text(log, 15)})"
    exponent, fraction = divmod(log / math.log(10), 1)
    return f"{10**fraction:.{min(digits, 15 - len(str(int(exponent))))}g}e{exponent:.0f}"


def share_text(share: float) -> str:
    if 0.99 < share < 0.99995:
        return f"{share:.2%}"
    return f"{100 * share:#.2g}".rstrip(".").replace("1.0e+02", "100") + "%" if share >= 1e-4 else number_text(share, 2)


def off_axes_text(unseen: int, n: int) -> str:
    return f"{share_text(unseen / n) if unseen else 'none'} off the axes"


def simplest_between(lo: float, hi: float) -> float:
    """The number with the fewest digits in [lo, hi]."""
    if lo <= 0 <= hi:
        return 0.0
    middle = lo / 2 + hi / 2
    return next((x for digits in range(1, 18) if lo <= (x := float(f"{middle:.{digits}g}")) <= hi), lo)


def exact_text(x: float) -> str:
    return next(text for digits in (6, 15, 16, 17) if float(text := number_text(x, digits)) == x)


def domain_text(lo: float, hi: float) -> str:
    """As --domain takes it."""
    return ":".join("" if math.isinf(end) else exact_text(end) for end in (lo, hi))


def stretch_text(name: str, lo: float, hi: float) -> str:
    digits = next((d for d in (6, 9, 12) if number_text(lo, d - 2) != number_text(hi, d - 2)), 15)
    left, right = number_text(lo, digits), number_text(hi, digits)
    if math.isinf(lo):
        return f"all {name}" if math.isinf(hi) else f"{name} < {right}"
    return f"{name} > {left}" if math.isinf(hi) else f"{left} < {name} < {right}"


def direction_text(names: Sequence[str], parts: Sequence[float]) -> str:
    """By the few variables that move most along it."""
    largest = max(parts, key=abs)
    moving = [i for i, part in enumerate(parts) if abs(part) > 1e-6 * abs(largest)]
    shown = sorted(sorted(moving, key=lambda i: -abs(parts[i]))[: 2 * LISTED])
    if len(moving) == 1:
        return f"along {names[moving[0]]}"
    more = ["..."] if len(moving) > len(shown) else []
    left = ", ".join([*(names[i] for i in shown), *more])
    right = ", ".join([*(number_text(parts[i] / largest, 2) for i in shown), *more])
    return f"along the direction ({left}) = ({right})"


def support_text(name: str, support: Sequence[tuple[float, float]], discrete: bool = False) -> str:
    """The first few stretches."""
    texts = [
        f"{number_text(lo, 15)}{'' if lo == hi else f' to {number_text(hi, 15)}'}"
        if discrete
        else stretch_text(name, lo, hi)
        for lo, hi in support[:LISTED]
    ]
    if len(support) > LISTED:
        texts.append("...")
    return f"{name} = {', '.join(texts)}" if discrete else ", ".join(texts)


def table_rows(rows: Sequence[Sequence[str]]) -> list[str]:
    """Cells in columns, set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in rows]


def shortened(formula: str) -> str:
    return (
        formula if len(formula) <= 3 * SUMMARY_WIDTH else textwrap.shorten(formula, SUMMARY_WIDTH, placeholder=" ...")
    )


def label_text(name: str) -> str:
    """Any text as one short line, with escapes for what cannot be printed."""
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)
    return text if len(text) <= LABEL_WIDTH else f"{text[: LABEL_WIDTH - 15]}...{text[-12:]}"


def names_text(names: Sequence[str]) -> str:
    shown = names if len(names) <= 2 * LISTED else [*names[:2], "...", names[-1]]
    return ", ".join(map(label_text, shown))

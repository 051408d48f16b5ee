"""--cdf and --survival: the density is the formula's derivative, and its jumps are atoms.

The density's integral and the jumps must add up to the rise of the formula over the domain, so nothing can be missed.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sampler_cli.arrays import Array, first_true
from sampler_cli.errors import BadInput, SamplerError
from sampler_cli.laws.calculus import ONE, ZERO, difference, elementary, negative, slope, substituted
from sampler_cli.laws.jumps import Reader, find_jumps
from sampler_cli.laws.parts import MARGIN, ROUNDING, Parts, integral_of, negative_means, unaccounted
from sampler_cli.model import Density
from sampler_cli.model.expression import Expression, call, make, number, total
from sampler_cli.model.model import Model
from sampler_cli.survey.survey import TRIAL_EFFORT, Survey
from sampler_cli.words import domain_text, number_text

# The formula is looked at here, for its range and its limits.
_POWERS = 2.0 ** np.arange(-60, 1024)
_LADDER = np.r_[-_POWERS[::-1], 0.0, _POWERS]
# A value on the ladder that is this close to a limit has reached it.
SETTLED = 1e-9
# An end of a domain that is offered may move by this share of itself, to be a round number.
NEAR = 1e-3
# So many floats from an end, a step there has been taken however it was rounded.
PAST_A_STEP = 64


class Cumulative:
    """F is the CDF. A survival function is 1 - F, and differs only in what messages say."""

    def __init__(self, typed: Model, is_survival: bool, is_trial: bool = False) -> None:
        self._is_trial = is_trial
        self._typed, self._is_survival = typed, is_survival
        self._variable = typed.variables[0]
        self._lo, self._hi = self._variable.domain
        if self._variable.discrete:
            self._lo, self._hi = float(np.ceil(self._lo)), float(np.floor(self._hi))
        self._noun = "survival function" if is_survival else "CDF"
        self._fault = "the survival function rises" if is_survival else "the CDF falls"
        self._cdf = elementary(total([ONE, negative(typed.expression)]) if is_survival else typed.expression)
        self._reader = Reader(self._cdf, typed.names, self._variable.discrete)
        self._ladder = np.unique(np.floor(_LADDER)) if self._variable.discrete else _LADDER

    @np.errstate(all="ignore")
    def parts(self) -> Parts:
        least, most = self._range()
        at_lo, at_hi = np.clip(self._reader.at(np.nan_to_num([self._lo, self._hi])), 0.0, 1.0)
        bottom = 0.0 if math.isinf(self._lo) or np.isnan(at_lo) else float(at_lo)
        top = 1.0 if math.isinf(self._hi) or np.isnan(at_hi) else float(at_hi)
        if self._variable.discrete:
            x = p = np.empty(0)
            density, bottom = self._masses(bottom)
        else:
            density = slope(self._cdf)
            x, p, bottom, top = self._jumps(bottom, top)
        name = "steps" if self._variable.discrete or density is ZERO else "slope"
        model = replace(self._typed, expression=density, text=f"the {name} of the {self._noun} {self._typed.text}")
        try:
            with negative_means(self._fault):
                rest, error, _ = integral_of(model) if density is not ZERO else (0.0, 0.0, None)
        except BadInput as refusal:
            raise self._with_advice(str(refusal)) if str(refusal).startswith(self._fault) else refusal from None
        if self._lo == 0 and bottom > ROUNDING and not self._variable.discrete:
            self._reject_two_readings(bottom)
        found = rest + math.fsum(p)
        # A rough integral must not hide that F stops short of 0 or 1.
        short = least * math.isinf(self._lo) + (1 - most) * math.isinf(self._hi)
        missing, doubt = top - bottom - found, MARGIN * (error + ROUNDING)
        if abs(missing) <= doubt and not (short > SETTLED and abs(missing - short) <= doubt):
            return Parts(model, rest, x, p)
        if math.isinf(self._lo) and least > SETTLED:
            raise BadInput(
                f"the {self._noun} levels off at {self._shown(least)} towards -inf, so {number_text(least)} of the "
                "probability lies nowhere.\nIf that is a point mass at 0, try --domain 0:"
            )
        if math.isinf(self._hi) and abs(most - bottom - found) <= SETTLED + MARGIN * error:
            return Parts(model, rest, x, p, 1 - most)
        raise unaccounted(found, top - bottom, self._noun)

    def _shown(self, value: float) -> str:
        return number_text(1 - value if self._is_survival else value, 10)

    def _place(self, x: float) -> str:
        return f"{self._variable.name} = {number_text(x, 12)}"

    def _range(self) -> tuple[float, float]:
        """The least and the greatest value that F is seen to reach. They must be probabilities."""
        x = np.r_[self._ladder, self._lo, self._hi]
        x = x[np.isfinite(x) & (self._lo <= x) & (x <= self._hi)]
        x = x[np.argsort(np.abs(np.abs(x) - 1), kind="stable")]  # so that an example is a plain number
        lows, highs = self._reader.around(x)
        if (i := first_true((highs < -ROUNDING) | (lows > 1 + ROUNDING))) is not None:
            value = self._shown(float(self._reader.at(x[i : i + 1])[0]))
            raise self._with_advice(f"a {self._noun} lies from 0 to 1, and this is {value} at {self._place(x[i])}.")
        return float(np.fmin.reduce(highs, initial=1.0)), float(np.fmax.reduce(lows, initial=0.0))

    def _with_advice(self, cause: str) -> BadInput:
        """Offer a domain on which the formula works, if one is found."""
        for lo, hi in () if self._is_trial else self._likely_domains():
            with suppress(SamplerError):
                Cumulative(self._typed.on_domain((lo, hi)), self._is_survival, is_trial=True).parts()
                return BadInput(f"{cause}\nTry --domain {domain_text(lo, hi)}")
        other = "a CDF, try --cdf" if self._is_survival else "a survival function, try --survival"
        return BadInput(f"{cause}\nCheck the formula and its --domain. If it is {other}.")

    def _likely_domains(self) -> Iterator[tuple[float, float]]:
        """The positive half, and the last stretch on which F rises between 0 and 1."""
        if self._lo < 0 < self._hi:
            yield 0.0, self._hi
        with suppress(SamplerError):
            steepness = ZERO if self._variable.discrete else slope(self._cdf)
            tests = [make("<", self._cdf, ONE)]
            if steepness is not ZERO:  # it may come closer to 1 than bounds can tell
                tests = [make("<", self._cdf, number(1 + ROUNDING)), make(">=", steepness, ZERO)]
            weight = call("dcauchy", self._variable.expression, ZERO, ONE)
            stretches = Density(replace(self._typed, expression=make("*", make(">", self._cdf, ZERO), *tests, weight)))
            lo, hi = map(self._plain, Survey(stretches, TRIAL_EFFORT).support[-1])
            if self._lo <= lo < (hi := min(hi + self._variable.discrete, self._hi)):
                yield lo, hi

    def _plain(self, end: float) -> float:
        """The roundest number at which F is as at this end."""
        rounded = np.array([round(end, digits) for digits in range(17)] + [end])
        values = self._reader.at(rounded)
        is_alike = (np.abs(values - values[-1]) <= 2 * ROUNDING) & (np.abs(rounded - end) <= NEAR * max(abs(end), NEAR))
        return float(rounded[is_alike][0]) if is_alike.any() else end

    def _masses(self, bottom: float) -> tuple[Expression, float]:
        """F(k) - F(k - 1), and F just below the domain. There the formula is believed only if it could be a CDF."""
        k = self._variable.expression
        masses = difference(
            self._cdf, lambda part: substituted(part, total([k, number(-1)])), lambda part: part, is_near=True
        )
        if math.isinf(self._lo):
            return masses, 0.0
        first = float(Reader(masses, self._typed.names, discrete=True).at(np.array([self._lo]))[0])
        first = first if 0 <= first <= bottom else bottom
        return call("where", make(">", k, number(self._lo)), masses, number(first)), bottom - first

    def _jumps(self, bottom: float, top: float) -> tuple[Array, Array, float, float]:
        """Their places and sizes, and F just below the domain and at its top, given its values at the two ends."""
        x, p = find_jumps(self._cdf, self._variable)
        inside = (self._lo < x) & (x < self._hi) & ~np.isnan(p)
        if (i := first_true(inside & (p < 0))) is not None:
            raise self._with_advice(f"{self._fault} by {number_text(-p[i])} at {self._place(x[i])}.")
        # Outside the domain the formula need not be a CDF, so a jump at an end stops at 0 or 1.
        first, last = (float(np.nansum(p[x == end])) for end in (self._lo, self._hi))
        if self._lo in x:
            bottom = self._beside(self._lo, 1)
            first = min(max(first, 0.0), bottom)
        if self._hi in x:
            top = self._beside(self._hi, -1)
            last = 1 - top if top + last > 1 + ROUNDING else max(last, 0.0)
        if bottom - first > ROUNDING and self._is_level_below(bottom - first):
            first = bottom
        x, p = np.r_[self._lo, x[inside], self._hi], np.r_[first, p[inside], last]
        return x[p > 0], p[p > 0], bottom - first, top + last

    def _beside(self, end: float, side: int) -> float:
        """The limit of F at an end, from inside the domain."""
        inside = substituted(self._cdf, self._variable.expression, number(end + side * PAST_A_STEP * math.ulp(end)))
        (value,) = Reader(inside, self._typed.names).at(np.array([end]))
        return float(np.clip(np.nan_to_num(value), 0.0, 1.0))

    def _is_level_below(self, level: float) -> bool:
        """Whether the formula places nothing below the domain. Then what it has at the lower end is a point mass."""
        lows, highs = self._reader.around(self._lo - _POWERS[self._lo - _POWERS < self._lo])
        return not ((highs < level - ROUNDING) | (lows > level + ROUNDING)).any()

    def _reject_two_readings(self, level: float) -> None:
        """On 0:, pnorm(x) is cut off. But 1 - 0.7*exp(-x) is no CDF below 0, and more likely has a point mass there."""
        lows, highs = self._reader.around(self._ladder[self._ladder < 0])
        furthest = highs[highs - lows < SETTLED][:1]
        if (np.abs(furthest) < SETTLED).any():
            return
        outside, clipped = ("1", "min(..., 1)") if self._is_survival else ("0", "max(..., 0)")
        raise BadInput(
            f"the {self._noun} is {self._shown(level)} where the domain begins, which has two readings.\n"
            f"For a point mass at 0, write where({self._variable.name} < 0, {outside}, ...). "
            f"To cut off what lies below, write {clipped}."
        )

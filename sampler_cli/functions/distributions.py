"""The rows of the table that belong to distributions: d for the density, p for the CDF and q for the quantiles.

Names and arguments are R's. For a law that base R lacks, the row names the package that it follows.
"""

from functools import partial

from sampler_cli.functions.function import Function, later

# Each function takes the switches of its role. A quantile function also needs 0 <= p <= 1.
d = partial(Function, role="density")
p = partial(Function, role="cdf")
q = partial(Function, role="quantile")

_SIDE = "(2*lower - 1)"
_BELOW = "where(lower, p, 1 - p)"
_ABOVE = "where(lower, 1 - p, p)"
# The count up to which a CDF sums. It stays a valid shape even in a branch that is not taken.
_COUNT = "min(max(floor(q), 0), 1e300)"
_BY_MEAN = "expit(log(size) - log(mu))"


def _law(needs: str, *rows: Function) -> list[Function]:
    """The functions of one law, which all need the same of its parameters."""
    return [row._replace(needs=f"0 <= p <= 1, {needs}" if row.role == "quantile" else needs) for row in rows]


def _variant(needs: str, *rows: Function) -> list[Function]:
    return [row._replace(variant=True) for row in _law(needs, *rows)]


DISTRIBUTIONS = (
    *_law(
        "sd > 0",
        d("dnorm(x, mean=0, sd=1)", "exp(-((x - mean)/sd)**2/2)/(sd*sqrt(2*pi))", "normpdf"),
        p("pnorm(q, mean=0, sd=1)", f"erfc({_SIDE}*(mean - q)/sd/sqrt(2))/2", "normcdf ndtr Phi"),
        q(
            "qnorm(p, mean=0, sd=1)",
            later("tails.normal_quantile"),
            "norminv ndtri",
            formula=f"mean + {_SIDE}*sd*sqrt(2)*erfinv(2*p - 1)",
        ),
    ),
    *_law(
        "sdlog > 0",
        d("dlnorm(x, meanlog=0, sdlog=1)", "(x > 0)*dnorm(log(x), meanlog, sdlog)/x"),
        p("plnorm(q, meanlog=0, sdlog=1)", "where(q > 0, pnorm(log(q), meanlog, sdlog, lower.tail=lower), 1 - lower)"),
        q("qlnorm(p, meanlog=0, sdlog=1)", "exp(qnorm(p, meanlog, sdlog, lower.tail=lower))"),
    ),
    *_law(
        "min < max",
        d("dunif(x, min=0, max=1)", "(min <= x <= max)/(max - min)"),
        p("punif(q, min=0, max=1)", "pmin(pmax(where(lower, q - min, max - q)/(max - min), 0), 1)"),
        q("qunif(p, min=0, max=1)", "where(lower, min + p*(max - min), max - p*(max - min))"),
    ),
    *_law(
        "rate > 0",
        d("dexp(x, rate=1)", "(x >= 0)*rate*exp(-rate*x)"),
        p("pexp(q, rate=1)", "where(q > 0, where(lower, -expm1(-rate*q), exp(-rate*q)), 1 - lower)"),
        q("qexp(p, rate=1)", f"-log({_ABOVE})/rate"),
    ),
    *_law(
        "shape > 0, rate > 0",
        d(
            "dgamma(x, shape, rate=1)",
            later("counts.gamma_density"),
            formula="(x >= 0)*rate**shape*x**(shape - 1)*exp(-rate*x)/gamma(shape)",
            only_if=later("counts.has_large_shape"),
        ),
        p("pgamma(q, shape, rate=1)", later("tails.gamma_cdf")),
        q("qgamma(p, shape, rate=1)", later("tails.gamma_quantile")),
    ),
    *_variant(
        "shape > 0, scale > 0",
        d("dgamma(x, shape, *, scale)", "dgamma(x, shape, 1/scale)"),
        p("pgamma(q, shape, *, scale)", "pgamma(q, shape, 1/scale, lower.tail=lower)"),
        q("qgamma(p, shape, *, scale)", "qgamma(p, shape, 1/scale, lower.tail=lower)"),
    ),
    *_law(
        "shape > 0, scale > 0",
        d(
            "dinvgamma(x, shape, scale=1)",
            later("counts.inverse_gamma_density"),
            formula="(x > 0)*scale**shape*x**(-shape - 1)*exp(-scale/x)/gamma(shape)",
            only_if=later("counts.has_large_shape"),
            source="MCMCpack",
        ),
        p("pinvgamma(q, shape, scale=1)", "where(q > 0, pgamma(q**-1, shape, scale, lower.tail=1 - lower), 1 - lower)"),
        q("qinvgamma(p, shape, scale=1)", "qgamma(p, shape, scale, lower.tail=1 - lower)**-1"),
    ),
    *_law(
        "df > 0",
        d("dchisq(x, df)", "dgamma(x, df/2, 1/2)"),
        p("pchisq(q, df)", "pgamma(q, df/2, 1/2, lower.tail=lower)"),
        q("qchisq(p, df)", "qgamma(p, df/2, 1/2, lower.tail=lower)"),
    ),
    *_variant(
        "df > 0, ncp >= 0",
        d(
            "dchisq(x, df, ncp)",
            later("bessel.noncentral_chi_squared"),
            meaning="noncentral, with a constant df",
            formula="(x >= 0)*exp(-(x + ncp)/2)*(x/ncp)**(df/4 - 1/2)*iv(df/2 - 1, sqrt(ncp*x))/2",
        ),
    ),
    *_law(
        "shape1 > 0, shape2 > 0",
        d(
            "dbeta(x, shape1, shape2)",
            later("counts.beta_density"),
            formula="(0 <= x <= 1)*x**(shape1 - 1)*(1 - x)**(shape2 - 1)/beta(shape1, shape2)",
            only_if=later("counts.has_large_shapes"),
        ),
        p("pbeta(q, shape1, shape2)", later("tails.beta_cdf")),
        q("qbeta(p, shape1, shape2)", later("tails.beta_quantile")),
    ),
    *_law(
        "df > 0",
        d("dt(x, df)", "(1 + x**2/df)**(-(df + 1)/2)/(sqrt(df)*beta(1/2, df/2))"),
        p("pt(q, df)", f"tail = pf(q**2, 1, df, lower.tail=FALSE)/2; where({_SIDE}*q < 0, tail, 1 - tail)"),
        q("qt(p, df)", later("tails.t_quantile")),
    ),
    *_law(
        "df1 > 0, df2 > 0",
        d(
            "df(x, df1, df2)",
            later("counts.f_density"),
            formula="(x >= 0)*(df1/df2)**(df1/2)*x**(df1/2 - 1)*(1 + df1*x/df2)**(-(df1 + df2)/2)/beta(df1/2, df2/2)",
            only_if=later("counts.has_large_shape"),
        ),
        p("pf(q, df1, df2)", later("tails.f_cdf")),
        q("qf(p, df1, df2)", later("tails.f_quantile")),
    ),
    *_law(
        "scale > 0",
        d("dcauchy(x, location=0, scale=1)", "1/(pi*scale*(1 + ((x - location)/scale)**2))"),
        p("pcauchy(q, location=0, scale=1)", f"atan2(scale, {_SIDE}*(location - q))/pi"),
        q("qcauchy(p, location=0, scale=1)", "location + scale*qt(p, 1, lower.tail=lower)"),
        d("dlogis(x, location=0, scale=1)", "expit((x - location)/scale)*expit((location - x)/scale)/scale"),
        p("plogis(q, location=0, scale=1)", f"expit({_SIDE}*(q - location)/scale)"),
        q("qlogis(p, location=0, scale=1)", f"location + {_SIDE}*scale*logit(p)"),
        d("dlaplace(x, location=0, scale=1)", "exp(-abs(x - location)/scale)/(2*scale)", source="VGAM"),
        p(
            "plaplace(q, location=0, scale=1)",
            f"z = {_SIDE}*(q - location)/scale; where(z < 0, exp(z)/2, 1 - exp(-z)/2)",
        ),
        q(
            "qlaplace(p, location=0, scale=1)",
            f"location + {_SIDE}*scale*where(p < 1/2, log(2*p), -log(1 - p) - log(2))",
        ),
    ),
    *_law(
        "shape > 0, scale > 0",
        d("dweibull(x, shape, scale=1)", "(x >= 0)*(shape/scale)*(x/scale)**(shape - 1)*exp(-(x/scale)**shape)"),
        p("pweibull(q, shape, scale=1)", "where(q > 0, pexp((abs(q)/scale)**shape, lower.tail=lower), 1 - lower)"),
        q("qweibull(p, shape, scale=1)", "scale*qexp(p, lower.tail=lower)**(1/shape)"),
        d("dpareto(x, scale, shape)", "(x >= scale)*shape*scale**shape*x**(-shape - 1)", source="VGAM"),
        p("ppareto(q, scale, shape)", "where(q > scale, pexp(log(q/scale), shape, lower.tail=lower), 1 - lower)"),
        q("qpareto(p, scale, shape)", f"scale*{_ABOVE}**(-1/shape)"),
    ),
    *_law(
        "scale > 0",
        d(
            "dgev(x, loc=0, scale=1, shape=0)",
            "z = (x - loc)/scale; t = inv_boxcox(-z, -shape); where(shape*z > -1, t**(1 + shape)*exp(-t)/scale, 0)",
            meaning="generalised extreme value; shape > 0 is the heavy tail, as in evd (SciPy's c is -shape)",
        ),
        p(
            "pgev(q, loc=0, scale=1, shape=0)",
            "z = (q - loc)/scale; t = inv_boxcox(-z, -shape); "
            "where(shape*z > -1, where(lower, exp(-t), -expm1(-t)), (z > 0) == lower)",
        ),
        q("qgev(p, loc=0, scale=1, shape=0)", f"loc - scale*boxcox(-log({_BELOW}), -shape)"),
    ),
    d(
        "dvonmises(x, mu, kappa)",
        "exp(kappa*(cos(x - mu) - 1))/(2*pi*i0(kappa)*exp(-kappa))",
        meaning="exp(kappa*cos(x - mu))/(2*pi*i0(kappa)), as in circular; periodic, so it needs a --domain",
        needs="kappa >= 0",
    ),
    d(
        "dvoigt(x, sigma, gamma)",
        later("voigt.density"),
        "voigt_profile",
        "a normal of sd sigma convolved with a Cauchy of half-width gamma, as in SciPy",
        needs="sigma > 0, gamma > 0",
    ),
    *_law(
        "lambda >= 0",
        d("dpois(k, lambda)", later("counts.poisson"), formula="(k >= 0)*(k == floor(k))*lambda**k*exp(-lambda)/k!"),
        p("ppois(q, lambda)", f"where(q < 0, 1 - lower, pgamma(lambda, {_COUNT} + 1, lower.tail=1 - lower))"),
        q("qpois(p, lambda)", later("tails.poisson_quantile")),
    ),
    *_law(
        "whole size, size >= 0, 0 <= prob <= 1",
        d(
            "dbinom(k, size, prob)",
            later("counts.binomial"),
            formula="(0 <= k <= size)*(k == floor(k))*binomial(size, k)*prob**k*(1 - prob)**(size - k)",
        ),
        p(
            "pbinom(q, size, prob)",
            f"k = {_COUNT}; "
            "where(0 <= q < size, pbeta(prob, k + 1, max(size - k, 1), lower.tail=1 - lower), (q >= 0) == lower)",
        ),
        q("qbinom(p, size, prob)", later("tails.binomial_quantile")),
    ),
    *_law(
        "0 < prob <= 1",
        d("dgeom(k, prob)", later("counts.geometric"), formula="(k >= 0)*(k == floor(k))*prob*(1 - prob)**k"),
        p("pgeom(q, prob)", "pnbinom(q, 1, prob, lower.tail=lower)"),
        q("qgeom(p, prob)", f"where(prob < 1, max(ceil(log({_ABOVE})/log(1 - prob) - 1 - 1e-12), 0), 0)"),
    ),
    *_law(
        "size > 0, 0 < prob <= 1",
        d(
            "dnbinom(k, size, prob)",
            later("counts.negative_binomial"),
            formula="(k >= 0)*(k == floor(k))*gamma(k + size)*prob**size*(1 - prob)**k/(gamma(size)*k!)",
        ),
        p(
            "pnbinom(q, size, prob)",
            f"where(q < 0, 1 - lower, pbeta(prob, size, {_COUNT} + 1, lower.tail=lower))",
        ),
        q("qnbinom(p, size, prob)", later("tails.negative_binomial_quantile")),
    ),
    *_variant(
        "size > 0, mu >= 0",
        d("dnbinom(k, size, *, mu)", f"dnbinom(k, size, {_BY_MEAN})", meaning="dnbinom with prob = size/(size + mu)"),
        p("pnbinom(q, size, *, mu)", f"pnbinom(q, size, {_BY_MEAN}, lower.tail=lower)"),
        q("qnbinom(p, size, *, mu)", f"qnbinom(p, size, {_BY_MEAN}, lower.tail=lower)"),
    ),
    d(
        "dhyper(x, m, n, k)",
        later("counts.hypergeometric"),
        meaning="x white among k drawn from m white and n black",
        formula="(x == floor(x))*comb(m, x)*comb(n, k - x)/comb(m + n, k)",
        needs="whole m, whole n, whole k, m >= 0, n >= 0, k >= 0",
    ),
)

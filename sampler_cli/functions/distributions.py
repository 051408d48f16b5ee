"""The rows of the table that belong to distributions, with R's names and arguments."""

from functools import partial

from sampler_cli.functions import counts
from sampler_cli.functions.function import Function

density = partial(Function, role="density")
cdf = partial(Function, role="cdf")

DISTRIBUTIONS = (
    density("dnorm(x, mean=0, sd=1)", "exp(-((x - mean)/sd)**2/2)/(sd*sqrt(2*pi))", "normpdf", needs="sd > 0"),
    cdf("pnorm(q, mean=0, sd=1)", "erfc((2*lower - 1)*(mean - q)/sd/sqrt(2))/2", "normcdf ndtr Phi", needs="sd > 0"),
    cdf("plogis(q, location=0, scale=1)", "expit((2*lower - 1)*(q - location)/scale)", needs="scale > 0"),
    density("dexp(x, rate=1)", "(x >= 0)*rate*exp(-rate*x)", needs="rate > 0"),
    density(
        "dgamma(x, shape, rate=1)",
        counts.gamma_density,
        formula="(x >= 0)*rate**shape*x**(shape - 1)*exp(-rate*x)/gamma(shape)",
        needs="shape > 0, rate > 0",
        only_if=lambda x, shape, _: counts.has_large_shapes(x, shape),
    ),
    density("dgamma(x, shape, *, scale)", "dgamma(x, shape, 1/scale)", needs="shape > 0, scale > 0", variant=True),
    density(
        "dbeta(x, shape1, shape2)",
        counts.beta_density,
        formula="(0 <= x <= 1)*x**(shape1 - 1)*(1 - x)**(shape2 - 1)/beta(shape1, shape2)",
        needs="shape1 > 0, shape2 > 0",
        only_if=counts.has_large_shapes,
    ),
    density("dt(x, df)", "(1 + x**2/df)**(-(df + 1)/2)/(sqrt(df)*beta(1/2, df/2))", needs="df > 0"),
    density("dcauchy(x, location=0, scale=1)", "1/(pi*scale*(1 + ((x - location)/scale)**2))", needs="scale > 0"),
    density("dlnorm(x, meanlog=0, sdlog=1)", "(x > 0)*dnorm(log(x), meanlog, sdlog)/x", needs="sdlog > 0"),
    density("dchisq(x, df)", "dgamma(x, df/2, 1/2)", needs="df > 0"),
    density("dunif(x, min=0, max=1)", "(min <= x <= max)/(max - min)", needs="min < max"),
    density(
        "dpois(k, lambda)",
        counts.poisson,
        formula="(k >= 0)*(k == floor(k))*lambda**k*exp(-lambda)/k!",
        needs="lambda >= 0",
    ),
    density(
        "dbinom(k, size, prob)",
        counts.binomial,
        formula="(0 <= k <= size)*(k == floor(k))*binomial(size, k)*prob**k*(1 - prob)**(size - k)",
        needs="whole size, size >= 0, 0 <= prob <= 1",
    ),
)

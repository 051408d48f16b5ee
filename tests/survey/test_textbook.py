"""Densities from physics, astronomy, finance and Bayesian texts, typed as they are printed.

Each true log C comes from a closed form, or from quadrature or summation with mpmath.
"""

import math

import pytest

from sampler_cli import Inversion, RatioOfUniforms

TEXTBOOK = {
    "maxwell-si": (
        "4π (m/(2π k T))^(3/2) v² exp(−m v²/(2 k T))",
        {"domain": (0, None), "params": {"m": 4.65e-26, "k": 1.380649e-23, "T": 300}},
        0.0,
    ),
    "planck-wavelength": (
        "2 h c^2/λ^5 * 1/(exp(h c/(λ k T)) - 1)",
        {"domain": (0, None), "params": {"h": 6.62607015e-34, "c": 299792458.0, "k": 1.380649e-23, "T": 5778}},
        16.8170960449919,
    ),
    "planck-frequency": (
        "(8π h ν³/c³)/(e^(h ν/(k T)) − 1)",
        {"domain": (0, None), "params": {"h": 6.62607015e-34, "c": 299792458.0, "k": 1.380649e-23, "T": 2.725}},
        -30.8078585062278,
    ),
    "fermi-dirac-joules": (
        "sqrt(E)/(exp((E-μ)/(k*T))+1)",
        {"domain": (0, None), "params": {"μ": 1.12e-18, "k": 1.380649e-23, "T": 300}},
        -62.4052527182997,
    ),
    "bose-einstein": ("sqrt(ε)/(exp(ε)-1)", {"domain": (0, None)}, 0.83947766509554),
    "maxwell-juttner": (
        "γ^2*sqrt(1-1/γ^2)/(θ*kv(2,1/θ))*exp(-γ/θ)",
        {"domain": (1, None), "params": {"θ": 0.001}},
        0.0,
    ),
    "breit-wigner-z": (
        "1/((E^2-M^2)^2+M^2 Γ^2)",
        {"domain": (0, None), "params": {"M": 91.1876, "Γ": 2.4952}},
        -9.48890469579845,
    ),
    "klein-nishina": (
        "(1/(1+a(1-cos(θ))))^2*(1/(1+a(1-cos(θ)))+1+a(1-cos(θ))-sin(θ)^2)*sin(θ)",
        {"domain": (0, math.pi), "params": {"a": 1.2955}},
        0.0263986746884333,
    ),
    "rutherford": ("sin(θ)/sin(θ/2)^4", {"domain": (0.001, math.pi)}, 15.8949519329774),
    "henyey-greenstein": ("(1-g^2)/(1+g^2-2g μ)^(3/2)", {"domain": (-1, 1), "params": {"g": 0.99}}, 0.693147180559945),
    "watt": ("exp(-E/0.988)*sinh(sqrt(2.249E))", {"domain": (0, None)}, 0.82185472700194),
    "moyal": ("exp(-(x+e^(-x))/2)/√(2π)", {}, 0.0),
    "beta-decay": (
        "sqrt(T^2+2T m)*(T+m)*(Q-T)^2",
        {"domain": (0, 0.0186), "params": {"m": 0.511, "Q": 0.0186}},
        -16.4728588682384,
    ),
    "gamow-peak": (
        "exp(-E/(k T) - sqrt(EG/E))",
        {"domain": (0, None), "params": {"k": 1.380649e-23, "T": 15000000.0, "EG": 7.9e-14}},
        -48.3144276268072,
    ),
    "hydrogen-3s": (
        "r^2 (27-18r/a+2r^2/a^2)^2 exp(-2r/(3a))",
        {"domain": (0, None), "params": {"a": 5.29177e-11}},
        -62.4856334814733,
    ),
    "oscillator-n4": ("(16x^4-48x^2+12)^2 e^(-x^2)", {}, 6.52300749551243),
    "airy-disc": ("(2 j1(x)/x)^2 x", {"domain": (0, 30)}, 0.671350097328503),
    "double-slit": ("cos(5x)^2 (sin(x)/x)^2", {"domain": (-10, 10)}, 0.417772733290291),
    "debye": ("x^4 e^x/(e^x-1)^2", {"domain": (0, None)}, 3.25716370341528),
    "crystal-ball": ("exp(-x^2/2) if x > -1.5 else (4/1.5)^4*exp(-1.5^2/2)*(4/1.5-1.5-x)^(-4)", {}, 0.966126987162943),
    "argus": ("m*sqrt(1-(m/5.29)^2)*exp(-20*(1-(m/5.29)^2))", {"domain": (0, None)}, -1.97589134744085),
    "wigner-surmise": ("(32/π²) s² exp(−4s²/π)", {"domain": (0, None)}, 0.0),
    "marchenko-pastur": ("sqrt((2.25-x)(x-0.25))/(2π*0.25x)", {"domain": (0, None)}, 0.0),
    "tsallis-pt": ("pT*(1+(sqrt(pT^2+0.14^2)-0.14)/(7*0.12))^-7", {"domain": (0, None)}, -3.1437683523814),
    "schechter-luminosity": (
        "(L/Ls)^α exp(-L/Ls)/Ls",
        {"domain": (1e33, None), "params": {"α": -1.25, "Ls": 5e36}},
        3.3581657287074,
    ),
    "schechter-magnitude": (
        "0.4 ln(10) (10^(0.4(Ms-M)))^(α+1) exp(-10^(0.4(Ms-M)))",
        {"domain": (None, -16), "params": {"α": -1.05, "Ms": -20.44}},
        1.36862894505877,
    ),
    "chabrier": (
        "ifelse(m<=1, 0.158/m*exp(-(log10(m)-log10(0.079))^2/(2*0.69^2)), 0.0443*m^-2.3)",
        {"domain": (0, None)},
        -0.464158458420822,
    ),
    "nfw": ("4π r²/((r/rs)(1+r/rs)²)", {"domain": (0, 6e21), "params": {"rs": 6e20}}, 146.459381591661),
    "hernquist": ("r^2/(r (r+1)^3)", {"domain": (0, None)}, -0.693147180559945),
    "plummer": ("r^2 (1+r^2)^(-5/2)", {"domain": (0, None)}, -1.09861228866811),
    "de-vaucouleurs": ("R exp(-7.669((R/2)^(1/4)-1))", {"domain": (0, None)}, 2.66926025304342),
    "king-speed": ("v^2 (exp(6-v^2/2)-1)", {"domain": (0, 3.4641016151377544)}, 6.19038406739731),
    "sech-disc": ("sech(z/600)^2", {}, 7.09007683577609),
    "sheth-tormen": ("(1+(0.707ν^2)^-0.3) exp(-0.707ν^2/2)", {"domain": (0, None)}, 1.5317872602762),
    "madau-dickinson": ("0.015(1+z)^2.7/(1+((1+z)/2.9)^5.6)", {"domain": (0, None)}, -0.713266445288508),
    "parallax-posterior": ("r^2 exp(-r/1350) dnorm(0.0003, 1/r, 0.0002)", {"domain": (0, None)}, 29.6155007643931),
    "jonswap": (
        "0.0081*9.81^2/ω^5*exp(-1.25(0.8/ω)^4)*3.3^exp(-(ω-0.8)^2/(2*where(ω<=0.8,0.07,0.09)^2*0.8^2))",
        {"domain": (0, None)},
        -0.543989666411102,
    ),
    "black-scholes": (
        "1/(S σ sqrt(2π t)) * exp(-(ln(S/100)-(r-σ^2/2)t)^2/(2σ^2 t))",
        {"domain": (0, None), "params": {"σ": 0.2, "t": 0.5, "r": 0.03}},
        0.0,
    ),
    "variance-gamma": ("exp(-0.3x) |x|^0.3 kv(0.3, 2|x|)", {}, 0.0494830304626908),
    "hyperbolic": ("Exp[-80 Sqrt[0.01^2 + (x - 0.001)^2] - 5 (x - 0.001)]", {}, -4.05583674104651),
    "cir-transition": ("exp(-40-v)*(v/40)^(1.5/2)*iv(1.5,2*sqrt(40*v))", {"domain": (0, None)}, 0.0),
    "first-passage": (
        "@(t) a./sqrt(2*pi*t.^3).*exp(-(a-0.05*t).^2./(2*t))",
        {"domain": (0, None), "params": {"a": 2}},
        0.0,
    ),
    "meixner-hypsec": ("exp(0.5x)/cosh(π x/2)", {}, 0.823731421003668),
    "gev": ("(1+ξ x)^(-1/ξ-1) exp(-(1+ξ x)^(-1/ξ))", {"params": {"ξ": 0.3}}, 0.0),
    "johnson-su": ("1.5/sqrt(2*pi*(1+x^2))*exp(-0.5*(0.4+1.5*asinh(x))^2)", {}, 0.0),
    "kou-jumps": ("0.4*25*exp(-25y)*(y>=0)+0.6*10*exp(10y)*(y<0)", {}, 0.0),
    "emg": ("exp((0.25-2x)/2)*erfc((0.25-x)/(sqrt(2)*0.5))/2", {}, 0.0),
    "linkage": ("(2+θ)^125 (1-θ)^38 θ^34", {"domain": (0, 1)}, 65.3300671204784),
    "laplace-births": ("θ^241945 (1-θ)^251527", {"domain": (0, 1)}, -341962.019333124),
    "cauchy-normal-posterior": ("dcauchy(theta)*dnorm(8, mean=theta, sd=1)", {}, -5.27134770058314),
    "horseshoe-bound": ("log(1+4/θ^2)", {}, 2.53102424696929),
    "dp-concentration": ("α^(7+1) exp(-α) Gamma(α)/Gamma(α+100)", {"domain": (0, None)}, -364.015722000416),
    "correlation-posterior": ("(1-ρ^2)^((50-1)/2)/(1-0.9ρ)^(50-3/2)", {"domain": (-1, 1)}, 37.227385068344),
    "probit-posterior": ("pnorm(b)^17*(1-pnorm(b))^3*dnorm(b,0,10)", {}, -11.8274299694263),
    "t-dof-posterior": ("(ν/2)^(20ν/2)/gamma(ν/2)^20*exp(-12ν)", {"domain": (0, None)}, -18.4711569054721),
    "logit-log-density": (None, {"log_density": "30*b-100*log(1+exp(b))-b^2/200"}, -61.6905289883301),
    "binomial-1e6": (
        "choose(n,k) p^k (1-p)^(n-k)",
        {"domain": (0, None), "discrete": True, "params": {"n": 1000000.0, "p": 0.3}},
        0.0,
    ),
    "negative-binomial": ("gamma(k+2.5)/(k! gamma(2.5))*0.01^2.5*0.99^k", {"domain": (0, None), "discrete": True}, 0.0),
    "hypergeometric": (
        "nchoosek(500,k)*nchoosek(9500,1000-k)/nchoosek(10000,1000)",
        {"domain": (0, None), "discrete": True},
        0.0,
    ),
    "yule-simon": ("3.5*beta(k,4.5)", {"domain": (1, None), "discrete": True}, 0.0),
    "log-series": ("0.999^k/k", {"domain": (1, None), "discrete": True}, 1.93264473391607),
    "beta-binomial": ("choose(50,k)*beta(k+0.5,50-k+0.7)/beta(0.5,0.7)", {"domain": (0, 50), "discrete": True}, 0.0),
    "thermal-photons": ("nb^n/(1+nb)^(n+1)", {"domain": (0, None), "discrete": True, "params": {"nb": 10000.0}}, 0.0),
    "poisson-greek": ("λ^k e^(−λ)/k!", {"domain": (0, None), "discrete": True, "params": {"λ": 3.7}}, 0.0),
}


@pytest.mark.parametrize("name", TEXTBOOK)
def test_a_textbook_density_works_as_printed(name):
    formula, options, log_c = TEXTBOOK[name]
    inversion = Inversion(formula, **options)
    assert inversion.distribution.log_normalizer == pytest.approx(log_c, abs=1e-9)
    # Two methods that share no arithmetic beyond the bounds must agree.
    median = inversion.ppf(0.5)
    below = (RatioOfUniforms(formula, **options).sample(10**5, seed=1) <= median).mean()
    assert below == pytest.approx(inversion.cdf(median), abs=5 * 0.5 / math.sqrt(10**5))

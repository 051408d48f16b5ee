"""Definitions, indexed names and labels, as syntax."""

import re

import pytest

from sampler_cli import BadInput
from sampler_cli.formula.parse import parse
from sampler_cli.formula.statements import MOST_STATEMENTS

BELL = "z = x - 3; exp(-z**2)"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("z=x-3; exp(-z^2)", BELL),
        ("z = x-3\nf = exp(-z²)", BELL),
        ("z := x-3;;\r\n\r\nf(x) = exp(-z^2);  # done; really\n", BELL),
        ("# it's a bell\nz = x -\n  3  # centred\n# now\np(x; a) ∝ exp(-z^2)", BELL),
        ("z <- x-3\nf <- exp(-z^2)", BELL),
        ("z<-x-3; exp(-z^2)", BELL),
        ("z <- x-3\nf <- function(x) exp(-z^2)", BELL),
        ("z = x-3\n@(x) exp(-z.^2)", BELL),
        ("z = x²\nf = z(1-z)", "z = x**2; z*(1 - z)"),
        ("λ = 2; lambda x", "lambda = 2; lambda*x"),
        ("s = 2\nf = dnorm(x,\nmean = 1,\nsd = s)", "s = 2; dnorm(x, 1, s)"),
        ("\ufeff# a normal\nf(x) = exp(-x^2)\n", "exp(-x**2)"),
        ("y = exp(-y)", "exp(-y)"),
        ("x<-1", "x < -1"),
        ("a = 2; x<-a", "a = 2; x < -a"),
        ("x>-3 and\nx<-1", "(x > -3) & (x < -1)"),
        ("inside = x<1; inside and not big", "inside = x < 1; inside & (~big)"),
        ("theta[school] + theta['A'] theta[3]^2", "theta[school] + theta['A']*theta[3]**2"),
        ("x*(arm==“it's #1; new”)", 'x*(arm == "it\'s #1; new")'),
        ("(arm != ‘ a ’) + TRUE - false", "(arm != ' a ') + 1 - 0"),
        ("Exp[-x] + 2[x+1] + x*[1-x] + π[1+x]", "exp(-x) + 2*(x + 1) + x*(1 - x) + pi*(1 + x)"),
        ("sum((y - mean(y))/sd(y))", "sum((y - mean(y))/sd(y))"),
        ("dnorm(x, mean=mean, sd=sd) sd sqrt(2) mean(1-x)", "dnorm(x, mean, sd)*sd*sqrt(2)*mean*(1 - x)"),
    ],
)
def test_statements_are_read_and_read_back(source, text):
    assert parse(source, ["y"], ["theta"]).text == text
    assert parse(text, ["y"], ["theta"]).text == text


def test_names_are_the_free_ones_in_order():
    formula = parse("m = mu + z[school]; r = y - m\nf(mu) = -sum(r^2)/s + true", ["true"], ["z"])
    assert formula.names == ["mu", "z", "school", "y", "s", "true"]
    assert [name for name, _ in formula.definitions] == ["m", "r"]
    assert formula.arguments == ("mu",)


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("a = 2\nexp(-a*x^2)", "';'"),
        ("a = 2\n-a*x^2", "End it with ';'"),
        ("a = a + 1; a*x", "uses itself"),
        ("a = b; b = 2; a*x", "'b' is used before"),
        ("f = exp(-a*x)\na = 2", "'a' is used before"),
        ("exp(-a*x); a = 2", "definitions first"),
        ("a = 1; a = 2; a*x", "defined twice"),
        ("y = 1; y*x", "defined twice"),
        ("x = 1; f(x) = x", "defined twice"),
        ("g(t) = t^2; exp(-g(x))", "cannot take arguments"),
        ("x² = 2; x", "not a name"),
        ("a = ; a*x", "empty"),
        ("a = (x; a", "expected ')'"),
        ("x <- 1", "ambiguous"),
        ("a = 1\nb = 2 $\nf = a", "\n  b = 2 $\n        ^"),
        ("sum(y[school])", '--vars "y[school]"'),
        ("gamma[school]*x", '--vars "gamma[school]"'),
        ("x[1]", '--vars "x[N]"'),
        ("x*x[1-x]", "x*(...)"),
        ("theta(school)", "theta[school]"),
        ("theta[i+1]", "an index is one"),
        ("theta[1", "matching ']'"),
        ("theta[", "an index is one"),
        ("x*'a'", "label"),
        ("arm=='new", "not closed"),
        ("mean*mean(y)", "both a function and a value"),
        ("exp(x, lower.tail=FALSE)", "'lower.tail=' does not fit"),
        ("".join(f"a{i} = 1;" for i in range(MOST_STATEMENTS)) + "x", "the limit is 1,000 statements"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_name_the_cause(source, says):
    with pytest.raises(BadInput, match=re.escape(says)):
        parse(source, ["y"], ["theta"])

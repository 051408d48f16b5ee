"""The command asks only for the Run interface, so any sampler gets its writers, summary, report and plots."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

import sampler_cli
from sampler_cli import BadInput
from sampler_cli.methods.columns import Columns
from sampler_cli.methods.independent import IndependentSampler
from sampler_cli.stream.seeds import generator

ODD = ["mu", "a[new, high dose]", 'a[5" $x^$]', "a[two\r\nlines]", "a[x], y]", "a[x]", "theta"]


class Numbered(IndependentSampler):
    """Column j holds j, plus a uniform unless it is whole."""

    title = "numbered"
    _request = b""

    def __init__(self, names, whole, select=None, **_):
        self.columns = Columns(names, whole, select=select)
        self._whole = np.array(whole)

    def fill(self, out, key, start, n):
        out[:] = np.arange(out.shape[1]) + generator(key, 0, start).random(out.shape) * ~self._whole

    def summary(self):
        return [("method", "numbered")]

    def report(self):
        return {}


@pytest.fixture
def numbered(command, monkeypatch):
    def run(names, whole, *args):
        monkeypatch.setattr(sampler_cli, "BoxMuller", lambda **keywords: Numbered(names, whole, **keywords))
        return command("box-muller", "--seed", 1, *args)

    return run


def test_integers_print_as_integers_in_any_position(numbered):
    names, whole = "abcd", [False, True, False, True]
    rows = list(csv.reader(io.StringIO(numbered(names, whole, "--no-header")[0])))
    assert {(row[1], row[3]) for row in rows} == {("1", "3")}
    numbered(names, whole, "-o", "mixed.npy")
    assert np.array_equal(np.load("mixed.npy"), np.array(rows, float))
    numbered(names, whole, "-o", "whole.npy", "--select", "d,b")
    assert np.load("whole.npy").dtype == np.int64
    assert np.load("whole.npy").tolist() == [[3, 1]] * 1000


def test_any_name_stays_text_in_a_header_a_summary_a_report_and_a_plot(numbered):
    names = ODD[1:4]
    summary = numbered(names, [False, True, False], "-o", "a.csv", "--plot", "a.svg", "--report", "r.json")[1]
    with open("a.csv", newline="") as file:
        assert next(csv.reader(file)) == names
    assert len(summary.splitlines()) == 5
    assert list(json.loads(Path("r.json").read_text())["diagnostics"]["draws"]) == names
    assert ODD[2] in Path("a.svg").read_text()


def test_thousands_of_columns_have_a_short_summary_and_small_blocks(numbered):
    names, whole = [f"x[{i}]" for i in range(3000)], [False] * 3000
    summary = numbered(names, whole, "-n", 600, "-o", "a.npy")[1]
    assert len(summary.splitlines()) == 15
    assert "2,988 more" in summary
    blocks = list(Numbered(names, whole).blocks(600, seed=1))
    assert len(blocks) > 1
    assert np.array_equal(np.concatenate(blocks), np.load("a.npy"))


@pytest.mark.parametrize(
    ("select", "picked"),
    [
        ("θ, mu", [6, 0]),
        ("a", [1, 2, 3, 4, 5]),
        ("a[new, high dose],mu", [1, 0]),
        ("a['new, high dose']", [1]),
        ("a[x], y],a[x]", [4, 5]),
        ([ODD[3], "mu,theta"], [3, 0, 6]),
    ],
)
def test_select_takes_names_elements_and_indexed_names(select, picked):
    sampler = Numbered(ODD, [True] * len(ODD), select)
    assert sampler.names == tuple(ODD[i] for i in picked)
    assert sampler.sample(1, seed=1).ravel().tolist() == picked


@pytest.mark.parametrize(
    ("select", "says"),
    [("nu", "from: mu, a, theta"), ("a[old, low],mu", r"'a\[old, low\]'"), ("a,a[x]", "twice"), ("mu,", "no column")],
)
def test_a_slip_in_select_is_refused(select, says):
    with pytest.raises(BadInput, match=says):
        Numbered(ODD, [True] * len(ODD), select)


def test_transform_lists_its_uniforms(command):
    assert "uniforms  u, v0, volume\n" in command("transform", "u*v0/volume")[1]


def test_a_derived_integer_prints_as_one(command):
    request = ("rou", "--density", "k==0", "--discrete", "-n", 1, "--derive", "half=k+0.5", "--derive", "minus=-k")
    assert command(*request)[0] == "k,half,minus\n0,0.5,0\n"


@pytest.mark.parametrize(("select", "has_curve"), [("x", True), ("y", False)])
def test_only_a_drawn_column_is_plotted_against_the_density(select, has_curve, command):
    command("rou", "--density", "exp(-x^2)", "--derive", "y=x^2", "--select", select, "--plot", "a.svg")
    assert ("f / C" in Path("a.svg").read_text()) == has_curve

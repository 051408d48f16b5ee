"""The plot of two columns: its counts, its contours, and what it says."""

import math
from pathlib import Path

import numpy as np
import pytest

from sampler_cli import RatioOfUniforms
from sampler_cli.diagnostics.plane import Plane
from sampler_cli.model import make_density
from sampler_cli.plots.contours import Surface

ANYWHERE = [(-math.inf, math.inf)] * 2
BELL = ("--density", "exp(-x^2/2-y^2/8)", "--vars", "x,y")


def contours_of(formula, **options):
    sampler = RatioOfUniforms(formula, vars="x,y", **options)
    draws = sampler.sample(100_000, seed=1).astype(float)
    panels = Plane(draws, 1000, sampler.density.domain).panels
    return [Surface(sampler.density, [0, 1], draws).contours(panel, len(panels) == 1) for panel in panels]


@pytest.mark.parametrize(
    ("formula", "outside"),
    [("exp(-x^2/2-y^2/8)", math.exp), ("(1+x^2+y^2)^-1.5", lambda log: math.exp(log / 3))],
)
def test_contours_hold_the_shares_that_they_claim(formula, outside):
    (contours,) = contours_of(formula)
    assert [outside(level.log) for level in contours.levels] == pytest.approx([0.5, 0.1, 0.01], rel=0.1)


def test_a_flat_density_has_one_contour_at_its_edge():
    ((grid, (level,), _),) = contours_of("x^2+y^2<1")
    assert level.share == 1
    assert np.array_equal(grid.logs >= level.log, grid.x**2 + grid.y[:, None] ** 2 < 1)


def test_plateaus_give_their_true_shares():
    (contours,) = contours_of("1+2*(x==0)", domain=["x=0:1", "y=0:1"], integers="x")
    assert [level.share for level in contours.levels] == pytest.approx([0.75, 1], abs=0.01)


def test_a_far_needle_has_its_own_panel_and_contours():
    wide, needle = contours_of("exp(-(x^2+y^2)/2)+1e6*exp(-((x-1234.5)^2+y^2)/2e-6)")
    assert np.ptp(needle.grid.y) < 0.01 < np.ptp(wide.grid.y)
    assert math.exp(needle.levels[0].log) == pytest.approx(0.5e6, rel=0.03)


def test_a_ridge_too_thin_for_the_grid_is_not_drawn():
    random = np.random.default_rng(1)
    angle, radius = random.uniform(0, math.tau, 5000), random.normal(1, 1e-5, 5000)
    draws = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    ring = make_density("dnorm(sqrt(x^2+y^2),1,1e-5)", vars="x,y")
    contours = Surface(ring, [0, 1], draws).contours(Plane(draws, 1000, ANYWHERE).panels[0], True)
    assert (len(contours.levels), len(contours.too_thin)) == (0, 3)


@pytest.mark.parametrize("seed", range(8))
def test_every_row_is_counted_once(seed):
    random = np.random.default_rng(seed)
    rows = random.standard_t(1 + seed, (5000, 2)) * 10 ** random.uniform(-9, 9, 2)
    rows[:, 0] = rows[:, 0].round() if seed % 2 else np.abs(rows[:, 0])
    plane = Plane(rows[:1000], len(rows), ANYWHERE)
    for block in np.array_split(rows, 3):
        plane.add(block)
    ((x, y, counts),) = plane.panels
    assert np.array_equal(counts, np.histogram2d(rows[:, 1], rows[:, 0], [y.edges, x.edges])[0])
    assert plane.unseen == len(rows) - counts.sum() < 0.02 * len(rows)


@pytest.mark.parametrize(
    ("args", "says", "omits"),
    [
        (("rou", *BELL, "-n", "3e5", "--format", "npy"), "300,000 draws, 0.0", "no contours"),
        (("metropolis", *BELL, "-n", 10, "--select", "y,x"), "densest 99%", "no contours"),
        (("box-muller", "--std", "1,2"), "densest 50%", "no contours"),
        (("invert", *BELL, "--derive", "z=x*y", "--select", "x,z"), "no contours", "densest"),
        (("invert", *BELL, "--derive", "z=x*y"), "exact marginal", "densest"),
        (("transform", "u", "v", "-n", 0), "0 draws", "densest"),
    ],
)
def test_a_plot_says_what_it_shows(args, says, omits, command):
    command(*args, "--seed", 1, "-o", "draws", "--plot", "a.svg")
    text = Path("a.svg").read_text()
    assert says in text
    assert "off the axes" in text
    assert omits not in text


def test_a_posterior_gets_contours_without_boxes(command, monkeypatch):
    monkeypatch.delattr("sampler_cli.boxes.cover.cover")
    np.savetxt("y.csv", np.random.default_rng(1).normal(size=40), header="y", comments="")
    request = ("--log-density", "sum(log(dlogis(y,m,s)))", "--vars", "m,s", "--domain", "s=0:", "--data", "y.csv")
    command("metropolis", *request, "-n", 10, "--seed", 1, "--plot", "a.svg")
    assert "densest 90%" in Path("a.svg").read_text()


def test_describe_gives_the_same_picture(command):
    command("describe", *BELL, "--plot", "a.svg")
    assert "densest 50%" in Path("a.svg").read_text()

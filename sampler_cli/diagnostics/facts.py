"""What a summary and a report say about a surveyed density."""

import math
from typing import TYPE_CHECKING, Any

from sampler_cli.words import LISTED, number_text, share_text, shortened, support_text

if TYPE_CHECKING:
    from sampler_cli.survey.survey import Estimate, Survey

# A share of the mass below this is worded as nothing: a 53-bit uniform could never reach it.
UNREACHABLE = 1e-20
# A share next to a pole that would show in a large sample, as repeats of one float.
NOTICEABLE = 1e-7


def density_lines(survey: "Survey") -> list[tuple[str, str]]:
    density = survey.density
    lines = [
        ("density", shortened(density.text)),
        ("support", support_text(survey.name, survey.support, density.variable.discrete)),
    ]
    if atoms := density.model.atoms:
        shown = [f"{number_text(p)} at {density.place([x])}" for x, p in zip(atoms.x[:LISTED], atoms.p, strict=False)]
        more = f", ... ({len(atoms):,} in all)" if len(atoms) > LISTED else ""
        lines.append(("atoms", f"{', '.join(shown)}{more}; the density shares out {number_text(atoms.rest)}"))
    strong = {x: share for x, share in survey.at_poles.items() if share >= NOTICEABLE}
    if strong:
        places = ", ".join(density.place([x]) for x in list(strong)[:LISTED])
        places += ", and more" if len(strong) > LISTED else ""
        share = share_text(math.fsum(strong.values()))
        lines.append(("poles", f"{share} of the mass is within one float of {places}, and goes to the nearest"))
    return lines


def bounds_line(survey: "Survey") -> tuple[str, str]:
    """What is proven, and what is only estimated."""
    text = f"proven given {assumed}" if (assumed := survey.density.model.assumed) else "proven"
    return "bounds", f"{text}, but {estimates_text(survey.estimates)}" if survey.estimates else text


def estimates_text(estimates: "list[Estimate]") -> str:
    places = [estimate.where for estimate in sorted(estimates, key=lambda estimate: -estimate.share)[:LISTED]]
    if len(estimates) > LISTED:
        places.append("and more")
    share = math.fsum(estimate.share for estimate in estimates)
    mass = share_text(share) if share > UNREACHABLE else f"under {UNREACHABLE:g}"
    return f"estimated for {mass} of the mass: {', '.join(places)}"


def survey_record(survey: "Survey") -> dict[str, Any]:
    return {
        "formula": survey.density.text,
        "support": survey.support,
        "atoms": survey.density.model.atoms.record(),
        "cells": len(survey.cells.a),
        "gap": survey.gap,
        "rounding": survey.rounding,
        "at_poles": math.fsum(survey.at_poles.values()),
        "estimated": [estimate._asdict() for estimate in survey.estimates],
    }

"""What a summary and a report say about the groups of a density in several variables."""

from collections.abc import Sequence
from typing import Any

from sampler_cli.boxes.cover import Cover
from sampler_cli.diagnostics.facts import estimates_text
from sampler_cli.joint.grid import Grid
from sampler_cli.joint.groups import Group
from sampler_cli.model import Density
from sampler_cli.survey.survey import Estimate, Survey
from sampler_cli.words import names_text, number_text, shortened

MOST_LISTED_GROUPS = 8
# What lies beyond the proven region is worded as no less than this.
LEAST_BEYOND = 1e-12


def method_of(group: Group) -> str:
    if isinstance(group.shape, Grid):
        return "grid"
    return "fan" if isinstance(group.shape, Survey) else "boxes" if isinstance(group.shape, Cover) else "normal"


def estimates_of(groups: Sequence[Group]) -> list[Estimate]:
    """A group that stands for several counts once for each."""
    return [
        estimate._replace(share=estimate.share * len(group.columns))
        for group in groups
        if isinstance(group.shape, Survey | Cover)
        for estimate in group.shape.estimates
    ]


def group_lines(density: Density, groups: Sequence[Group]) -> list[tuple[str, str]]:
    texts = []
    for group in groups[:MOST_LISTED_GROUPS]:
        method = method_of(group)
        if isinstance(group.shape, Cover):
            method = f"{group.shape.boxes.count:,} boxes, {group.shape.acceptance:.0%} accepted"
        copies = [names_text([density.names[i] for i in columns]) for columns in group.columns]
        if len(copies) == 1:
            texts.append(f"{copies[0]} ({method})")
        else:
            names = names_text(copies if len(group.columns[0]) == 1 else [f"({each})" for each in copies])
            texts.append(f"each of {names} ({method})")
    if len(groups) > MOST_LISTED_GROUPS:
        texts.append(f"{len(groups) - MOST_LISTED_GROUPS:,} more")
    return [("density", shortened(density.text)), ("groups", "; ".join(texts))]


def joint_bounds_line(groups: Sequence[Group]) -> tuple[str, str]:
    """What is proven, and what is only estimated."""
    text = "proven"
    limited = [group for group in groups if isinstance(group.shape, Cover) and group.shape.reach]
    covers = [group.shape for group in limited if isinstance(group.shape, Cover)]
    if covers:
        limits = [f"|{name}| < {number_text(x, 1)}" for cover in covers for name, x in cover.reach.items()]
        beyond = sum(cover.beyond * len(group.columns) for cover, group in zip(covers, limited, strict=True))
        share = number_text(max(2 * beyond, LEAST_BEYOND), 1)
        text += f" for {', '.join(limits)}; beyond that estimated at under {share} of the mass"
    if estimates := estimates_of(groups):
        text += f"{'; also' if covers else ', but'} {estimates_text(estimates)}"
    return "bounds", text


def joint_record(density: Density, groups: Sequence[Group]) -> dict[str, Any]:
    records = []
    for group in groups:
        record: dict[str, Any] = {"method": method_of(group)}
        if isinstance(cover := group.shape, Cover):
            record |= {"boxes": cover.boxes.count, "acceptance": cover.acceptance, "rounding": cover.rounding}
            record |= {"proven_within": cover.reach, "beyond": cover.beyond}
        records += [{"variables": [density.names[i] for i in columns]} | record for columns in group.columns]
    estimated = [estimate._asdict() for estimate in estimates_of(groups)]
    return {"formula": density.text, "groups": records, "estimated": estimated}

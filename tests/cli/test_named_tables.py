"""--table, --table-as and --columns, with the names of tables."""

import json
from pathlib import Path

import pytest


@pytest.fixture
def request_of_two(command):
    Path("flux.csv").write_text("id,E,f\n7,1,1\n8,10,0.01\n")
    Path("area=2.csv").write_text("lo,hi,a\n0,2,2\n2,4,6\n")
    tables = ["--table", "flux=flux.csv", "--table", "area=area=2.csv", "--density", "flux(E)*area(E)"]
    return ["--columns", "flux=E,f", "--table-as", "flux=loglog", "--table-as", "area=bins", *tables]


def test_each_table_has_its_own_kind_and_columns(command, request_of_two):
    found = json.loads(command("describe", *request_of_two, "--json")[0])
    assert found["normalizer"] == pytest.approx(1 / 2 + 3 / 4)
    assert "power laws, zero outside 1:10, area = weight over width in 2 bins" in found["formula"]


@pytest.mark.parametrize("method", ["rou", "invert", "metropolis"])
def test_draws_pass_their_check(command, request_of_two, method):
    command(method, *request_of_two, "--derive", "y=flux(E)", "-o", "draws.csv", "--seed", 1)
    command("check", "draws.csv", *request_of_two, "--columns", "E")
    command("check", "draws.csv", "--table", "area=2.csv", "--table-as", "bins", "--columns", "E,lo,hi,a", status=1)


def test_outputs_see_the_tables(command, request_of_two):
    assert "--table flux" in command("rou", *request_of_two, "-o", "flux.csv", status=2)[1]
    digests = []
    for last in (0.01, 0.02):
        Path("flux.csv").write_text(f"E,f\n1,1\n10,{last}\n")
        command("rou", *request_of_two, "--report", "report.json")
        digests.append(json.loads(Path("report.json").read_text())["digest"])
    assert digests[0] != digests[1]


def test_several_tables_need_their_own_names(command):
    assert "its own name" in command("rou", "--table", "a.csv", "--table", "b.csv", status=2)[1]

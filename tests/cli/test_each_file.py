"""--each: what is read, what passes through, and what is written."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sampler_cli import RatioOfUniforms
from sampler_cli.files import parts

DECAY = ("rou", "--density", "exp(-r*x)", "--domain", "0:", "--seed", 1, "-q", "--each", "rows.csv")
LABELS = ["plain", "a, b", 'say "hi"', " padded ", "two\nlines", "", "007", "µ，−", "=1+1", "NA"]


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.fixture
def short_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_LINES", 3)
    monkeypatch.setattr(parts, "LINES_AT_ONCE", 1)


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8"), ("\t", "utf-16"), (";", "utf-8-sig")])
def test_cells_pass_through(command, short_parts, delimiter, encoding):
    given = [["the label", "r"], *([label, f"{i}.50"] for i, label in enumerate(LABELS, 1))]
    with open("rows.csv", "w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(given)
    header, *rows = rows_of(command(*DECAY, "-n", 2)[0])
    assert header == ["the label", "r", "x"]
    assert [row[:2] for row in rows] == [row for row in given[1:] for _ in range(2)]


@pytest.mark.parametrize(
    "text", ["r\n1.50\n2e0\n", "r\tday\n1\t1/2\n2\t%\n", 'r,id\n1,"a,""b"\n2,c\n', 'r,id\n1,5"\n2,"c"\n']
)
def test_lines_that_need_no_rewriting(command, text):
    Path("rows.csv").write_text(text)
    written = command(*DECAY)[0]
    assert [row[:-1] for row in csv.reader(io.StringIO(written), strict=True)] == rows_of(text.replace("\t", ","))
    assert ',5",' not in written


def test_bytes_of_another_code_page_pass_through(command):
    Path("rows.csv").write_bytes(b"name,r\nZo\xeb,1\n")
    command(*DECAY, "-o", "out.csv")
    assert Path("out.csv").read_bytes().startswith(b"name,r,x\nZo\xeb,1,")


def test_select_derive_npy_and_python_agree(command):
    Path("rows.csv").write_text("id,r\na,1\nb,2.5\n")
    x = RatioOfUniforms("exp(-r*x)", domain="0:", params={"r": [1, 2.5]}).sample(2, seed=1)
    header, *rows = rows_of(command(*DECAY, "-n", 2, "--derive", "z=r*x", "--select", "z,id,x")[0])
    assert header == ["z", "id", "x"]
    assert [[float(z), label, float(t)] for z, label, t in rows] == [
        [r * t, label, t] for r, label, t in zip([1, 1, 2.5, 2.5], "aabb", x, strict=True)
    ]
    command(*DECAY, "-n", 2, "--select", "r,x", "-o", "out.npy", "--plot", "out.png")
    assert np.array_equal(np.load("out.npy"), np.c_[[1, 1, 2.5, 2.5], x])
    assert "NPY holds only numbers" in command(*DECAY, "-o", "all.npy", status=2)[1]


@pytest.mark.parametrize("bad", ["c,-1", "c,", "c,NA", "c,fast", ",", "c", "c,1,2"])
def test_a_bad_line_is_named_and_no_file_is_left(command, short_parts, bad):
    Path("rows.csv").write_text("# rates\nid,r\n" + "a,1\n\n" * 4 + f"{bad}\nd,1\n")
    assert "line 11" in command(*DECAY, "-o", "out.csv", status=2)[1]
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]


@pytest.mark.parametrize(
    ("text", "more", "says"),
    [
        ("r\n1\n\n2\n", (), "line 3 is empty"),
        ("id,r\na,-\nb,1\nc,2\n", (), "line 2"),
        ("k,r\n1,2\n3,4\nTotal,6\n", (), "totals"),
        ("1,2\n3,4\n", (), "no header"),
        ("rate\n1\n", (), "The columns of --each are: rate"),
        ("r,x\n1,2\n", (), "no variable"),
        ("r\n1\n", ("--param", "r=2"), "defined twice"),
        ("r,z\n1,2\n", ("--derive", "z=2*x"), "already has a column 'z'"),
        ("r\n1\n", ("--shard", "1/2"), "--shard does not go with --each"),
        ("r\n1\n", ("-o", "rows.csv"), "--each"),
    ],
)
def test_slips_are_refused(command, text, more, says):
    Path("rows.csv").write_text(text)
    assert says in command(*DECAY, *more, status=2)[1]


def test_a_pipe_gives_what_the_file_gives_however_it_is_cut(command):
    command("transform", "r=1+u", "-n", 3000, "--seed", 1, "-q", "-o", "rows.csv")
    whole, given = command(*DECAY)[0], Path("rows.csv").read_bytes()
    call = [sys.executable, "-m", "sampler_cli", *map(str, DECAY[:-1]), "-", "-o", "piped.csv", "-j", "1"]
    with subprocess.Popen(call, stdin=subprocess.PIPE, bufsize=0) as process:
        for start in range(0, len(given), 7):
            process.stdin.write(given[start : start + 7])
    assert Path("piped.csv").read_text() == whole
    r, x = np.loadtxt("piped.csv", delimiter=",", skiprows=1).T
    assert abs(np.corrcoef(r, r * x)[0, 1]) < 5 / np.sqrt(len(r))

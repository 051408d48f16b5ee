"""The table reader: files as people save them give the clean result, or an error that names the cause."""

import csv
import io
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sampler_cli import BadInput, check, describe
from sampler_cli.files import text as text_module
from sampler_cli.files.hints import hints_in
from sampler_cli.files.tables import Table, read_table
from sampler_cli.model import make_density
from sampler_cli.model.data import DataColumns
from sampler_cli.model.tables.points import read_points
from sampler_cli.model.tables.source import Source

CLEAN = "x,f\n1,0\n1.5,4\n2,8.25\n1200.5,-3\n"
VALUES = [[1, 1.5, 2, 1200.5], [0, 4, 8.25, -3]]
BODY = CLEAN.removeprefix("x,f\n")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = CLEAN.replace(",", " ")
REPORT = (
    """Study of a spring (lines 14 to 17)

Data:   1 response (f = force)
        1 predictor (x = length)
        4 readings

      Start 1   Start 2   Estimate
"""
    + "".join(f"  b{i} =   500   0.25   2.38E+02\n" for i in range(5))
    + "\nSum of squares:   1.2E-01\n\n"
)


def table(text, **hints):
    return Table(text if isinstance(text, bytes) else text.encode(), "t.csv", hints_in(hints))


def read(text, count=2, columns=None, **hints):
    found = table(text, **hints)
    return [found.column(i).tolist() for i in found.pick(columns, count)]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return tmp_path / "t.csv"

    return save


NAMED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "excel utf-8": CLEAN.encode("utf-8-sig"),
    "excel unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "excel in germany": ("Größe der Meßwerte;\n;\n" + GERMAN + ";\n;\n").encode("cp1252"),
    "shift-jis": ("測定結果の一覧\n" + CLEAN).encode("shift_jis"),
    "sep line": "sep=;\n" + GERMAN,
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "spaces and decimal commas": GERMAN.replace(";", " "),
    "quoted decimal commas": 'x,f\n1,0\n"1,5",4\n2,"8,25"\n"1200,5",-3\n',
    "aligned by spaces": "   x     f\n   1     0\n 1.5     4\n   2  8.25\n1200.5  -3  \n",
    "aligned by tabs": "x\t\tf\n1\t\t0\n1.5\t\t4\n2\t\t8.25\n1200.5\t-3\n",
    "space after comma": CLEAN.replace(",", ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "title": "Run 5, measured in May\n\n" + CLEAN,
    "title over spaces": "Table 1\n" + SPACED,
    "metadata": "Exported,2024-05-01\nPoints,4\n\n" + CLEAN,
    "long comment": "# it's a \"remark, 1, 2\n" * 500 + CLEAN,
    "comments and gaps": CLEAN.replace("4\n", "4  # peak\n\n   \n# 7,7\n"),
    "header in a comment": "# " + SPACED,
    "units row": "x,f\n(keV),1/s\n" + BODY,
    "a line of spaces": CLEAN.replace("4\n", "4\n  \n"),
    "no units": "x,f\n-,-\n" + BODY,
    "bare units row": "x,f\nkg,m\n" + BODY,
    "group row": "Beam,Detector\n" + CLEAN,
    "title in greek": ("Ενέργεια\n\n" + CLEAN).encode("cp1253"),
    "signs in cp1252": ("µ °\n" + CLEAN).encode("cp1252"),
    "full-width": CLEAN.replace("8.25", "８．２５"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "markdown": "| x | f |\n|---|--:|\n| 1 | 0 |\n| 1.5 | 4 |\n| 2 | 8.25 |\n| 1200.5 | -3 |\n",
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200"),
    "typographic minus": CLEAN.replace("-", "−"),
    "fortran": SPACED.replace("8.25", "0.825D+01"),
    "remarks": 'x,f,note\n1,0,"a, b"\n1.5,4\n2,8.25,"two\nlines"\n1200.5,-3,it\'s; fine\n',
    "pandas index": ",x,f\n0,1,0\n1,1.5,4\n2,2,8.25\n3,1200.5,-3\n",
    "r write.csv": '"","x","f"\n"1",1,0\n"2",1.5,4\n"3",2,8.25\n"4",1200.5,-3\n',
    "r write.table unquoted": "x f\n1 1 0\n2 1.5 4\n3 2 8.25\n4 1200.5 -3\n",
    "r write.table with tabs": "x\tf\n1\t1\t0\n2\t1.5\t4\n3\t2\t8.25\n4\t1200.5\t-3\n",
    "tabs and spaces": "x\tf\n1 0\n1.5\t4\n2 \t 8.25\n1200.5 -3\n",
    "a report above": REPORT + SPACED.replace("x f", "Data:   x    f"),
    "more settings than rows": "".join(f"key{i},{i}\n" for i in range(30)) + SPACED,
    "quotation in a title": '"Fits, a survey," by the lab\n\n' + SPACED,
    "r write.table": '"x" "f"\n"1" 1 0\n"2" 1.5 4\n"3" 2 8.25\n"4" 1200.5 -3\n',
}
OTHERWISE_NAMED = {
    "no header": BODY,
    "a line break in a name": '"x\n(keV)",f\n' + BODY,
    "names that start with a digit": "2theta,counts\n" + BODY,
    "title only": "Spectrum of run 5\n" + BODY.replace(",", " "),
    "pandas without names": ",0,1\n0,1,0\n1,1.5,4\n2,2,8.25\n3,1200.5,-3\n",
}


@pytest.mark.parametrize("form", NAMED | OTHERWISE_NAMED)
def test_every_form_gives_the_clean_result(form):
    text = (NAMED | OTHERWISE_NAMED)[form]
    assert read(text) == VALUES
    if form in NAMED:
        assert read(text, columns=["F", "x"]) == VALUES[::-1]


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n2\n-3.25\n",
        "my draws\n1.5\n2\n-3.25\n",
        "Run 7\n\nSample 1\n1.5\n2\n-3.25\n",
        "sep=,\nx\n1.5\n2\n-3.25\n",
        "Wert\n1,5\n2\n-3,25\n",
        "1,50\n2,00\n-3,25\n",
        '"1,5"\n2\n"-3,25"\n',
        ",0\n0,1.5\n1,2.0\n2,-3.25\n",
        '"x"\n"1" 1.5\n"2" 2\n"3" -3.25\n',
        "x\n1 1.5\n2 2\n3 -3.25\n",
        "  1.5\n  2\n -3.25\n",
    ],
)
def test_one_column(text):
    assert read(text, 1) == [[1.5, 2, -3.25]]


@pytest.mark.parametrize("bad", ["", "NA", "nan", "inf", "#N/A", "#DIV/0!", "?", "<0.1", "about 5", "5 kg", "1e999"])
@pytest.mark.parametrize("header", ["x,f\n", ""])
@pytest.mark.parametrize("row", [0, 2, 300])
@pytest.mark.parametrize("column", [0, 1])
def test_a_bad_cell_names_its_line(bad, header, row, column):
    rows = [[f"{i}.5", "1"] for i in range(301)]
    rows[row][column] = bad
    with pytest.raises(BadInput, match=rf"line {row + 1 + bool(header)}\b"):
        read(header + "\n".join(map(",".join, rows)))


@pytest.mark.parametrize(
    ("text", "count", "says"),
    [
        ("", 1, "empty"),
        ("x,f\n", 2, "no rows of numbers"),
        (b"PK\x03\x04\x14\x00", 2, "workbook"),
        ("1,5\n2,25\n3,5\n", 1, "decimal comma"),
        ("Wert\n1,5\n2,25\n3,5\n", 2, "one column"),
        ("x,f\n1,5,2,5\n2,5,3,5\n", 2, "line 1 has 2 cells"),
        ("x,f\n1,2\n1,200.5,3\n4,5\n", 2, "line 3 has 3 cells"),
        ('x,f\n"1,200",2\n"2,500",3\n', 2, "line 2.*1,200 could be 1.2 or 1200"),
        ("x;f\n1.200;2,5\n2.500;3\n", 2, "line 2.*1.200 could be"),
        ("x;f\n1.200;2\n2.500;3\n", 2, "line 2.*1.200 could be"),
        ("x;f\n1,5;2\n2.5;3\n", 2, "line 3.*decimal mark"),
        ("x f g\n1 2 3\n4 6\n7 8 9\n", 2, "3 columns"),
        ("x f\n1 2\n4\n7 8\n", 2, "line 3 has 1 cell"),
        ("x f\nabout 1 2\n4 5\n7 8\n", 2, "line 2"),
        ("x,f\nNA,NA\n1,2\n3,4\n", 2, "line 2"),
        ("x\nerror\n1.5\n2\n", 1, "line 2"),
        ("x,f\nfailed,\n1,2\n3,4\n", 2, "line 2"),
        ("a\tb\tc\n1\t\t3\n4\t5\n", 2, "3 columns"),
        ("1,234.5\n2,500.25\n", 1, "thousands separator"),
        ("x\nabout 5\n1.5\n2\n", 1, "line 2"),
        ('x\n1.5\n""\n2\n', 1, "line 3.*empty"),
        ("x\n1.5\n#N/A\n2\n", 1, "line 3"),
        ("x,2020\n1,2\n3,4\n5,6\n", 2, "line 1 could be a header"),
        ("0\n0.5\n0.25\n0.75\n", 1, "line 1 could be a header"),
        ("x,f\n1,2\n3,4\nx,f\n5,6\n", 2, "line 4"),
        ('x,f,note\n1,2,"a\n3,4,b\n', 2, "line 2 cannot be split"),
        ("1,2,3,4,5\n9,7,4,2,1\n", 2, "on its side"),
        ("x 1 2 3\nf 9 7 4\n", 2, "on its side"),
        ("0.5 1.5 2.5\n", 1, "on its side"),
        ("x,f\n1,2\n2,3\n\nx,f\n1,4\n2,5\n3,3\n", 2, "(?s)line 5.*--skip 4"),
        ("1 2\n\nx f\n3 4\n5 6\n", 2, "line 3"),
        ("big red dog 5\ncat 6\nrat 7\n", 1, "(?s)line 1.*--skip 1"),
        ("Date,2024-01-01\nGain,4\n\n3,39.5\n2,25.5\n4,12.5\n", 2, "(?s)line 2.*--skip 2"),
        ("Date,2024-01-01\nGain,4\n\narm,y\nnew,19\nold,8\n", 1, "(?s)line 4.*--skip 3"),
        ("19,54 bob\n8,28 ann\n", 1, "commas or at spaces"),
        ("x,f,error\n1,2,3\n4,5,6\n", 2, r"x, f, error(.|\n)*--columns"),
        ("x,f,error\n1,,3\n4,,6\n", 2, "--columns"),
        (",f,error\n0.5,2,3\n1.5,5,6\n", 2, "--columns"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(text, count, says):
    with pytest.raises(BadInput, match=says):
        read(text, count)


@pytest.mark.parametrize("footer", ["Total,10", ",10", "Mean:,2.5"])
def test_totals_are_noticed_when_their_label_is_in_an_unused_column(footer):
    text = "name,y\na,1\nb,2\nc,3\nd,4\n"
    assert read(text, 1, ["y"]) == [[1, 2, 3, 4]]
    with pytest.raises(BadInput, match=r"line 6.*totals"):
        read(text + footer, 1, ["y"])


@pytest.mark.parametrize("rows", ["1,234.5\n999\n12,500", "1 234,5\n999\n12 500"])
def test_one_name_settles_thousands_separators(rows):
    assert read(f"value\n{rows}", 1) == [[1234.5, 999, 12500]]


def test_other_columns_settle_a_decimal_comma():
    assert read("x;f\n1,200;0,5\n2,500;3\n") == [[1.2, 2.5], [0.5, 3]]


def test_data_columns_get_usable_names_and_the_unused_may_hold_anything(saved):
    data = DataColumns(saved("who,dose (mg),y\nAnn,1,NA\nBob,2,3\n"))
    assert data.numbers("dose_mg").tolist() == [1, 2]


def test_half_of_what_may_be_one_number_is_not_data(saved):
    data = DataColumns(saved("1,5\n2,25\n"))
    data.check_used(["column1", "column2"])
    assert data.numbers("column2").tolist() == [5, 25]
    with pytest.raises(BadInput, match="decimal comma"):
        data.check_used(["column1"])


def test_points_in_any_order_are_joined_by_straight_lines(saved):
    density = make_density(table=saved("t,f\n3,0\n1,0\n2,8\n"))
    assert density.names == ("t",)
    assert np.exp(density.log_at(np.array([1.25, 2, 2.5]))) == pytest.approx([2, 8, 4])


def test_swapped_columns_are_queried(saved):
    path = saved("flux,energy\n0,1\n4,2\n8,3\n5,4\n1,5\n")
    with pytest.raises(BadInput, match="--columns 2,1"):
        read_points(Source(path))
    assert read_points(Source(path, [2, 1]))[0] == "energy"


def test_standard_input_and_the_size_limit(monkeypatch, saved, tmp_path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert read_table("-").column(1).tolist() == VALUES[1]
    with pytest.raises(BadInput, match="cannot read"):
        read_table(tmp_path)
    monkeypatch.setattr(text_module, "MOST_BYTES", 10)
    with pytest.raises(BadInput, match="limit"):
        read_table(saved(CLEAN))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=12),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", ",,"]),
    title=st.sampled_from(["", "Measured values\n\n", "# 1, 2; 3\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_is_written_is_read_back_exactly(rows, style, title, quoting, end, encoding):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=style[0], quoting=quoting, lineterminator=end)
    writer.writerows([("x", "f"), *([f"{x:.17e}".replace(".", style[1]) for x in row] for row in rows)])
    assert read((title + text.getvalue()).encode(encoding)) == [list(column) for column in zip(*rows, strict=True)]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text('012.,;\t "\n\n#x-|e', max_size=40) | st.binary(max_size=20), st.sampled_from([1, 2]))
def test_any_file_gives_finite_numbers_or_a_refusal(text, count):
    try:
        columns = read(text, count)
    except BadInput:
        return
    assert np.isfinite(columns).all()


@pytest.mark.parametrize("header", ["x,f", "E (keV),φ"])
def test_short_utf_8_is_not_taken_for_a_code_page(tmp_path, header):
    path = tmp_path / "short.csv"
    path.write_text(f"{header}\n−1,2\n0.5,1\n1.5,2\n", encoding="utf-8")
    table = read_table(path)
    assert table.names == header.split(",")
    assert table.column(0).tolist() == [-1, 0.5, 1.5]


def test_rows_that_look_like_a_comment_or_a_header_are_not_dropped(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("item,y\npen,1\n#2 pencil,100\n#3,7\nink,2\n")
    assert read_table(path).column(1).tolist() == [1, 100, 7, 2]
    path.write_text("name,a,b\nann,failed,failed\nbob,1,2\ncy,3,4\n")
    with pytest.raises(BadInput, match="line 2"):
        read_table(path).column(1)


def test_a_label_that_begins_like_a_comment_is_queried():
    with pytest.raises(BadInput, match="line 3 could be a comment or a row"):
        table("colour,y\nred,1\n#ff0000,5\nblue,2\n").column(1)
    found = table('colour,y\nlot 5 # b,1\n"#ff0000",5\n# grey,7\nblue,2 # faint\n')
    assert found.labels(0) == ["lot 5 # b", "#ff0000", "blue"]
    assert found.column(1).tolist() == [1, 5, 2]


@pytest.mark.parametrize("label", ["average", "Total", "mean"])
def test_a_label_like_a_total_is_data_unless_its_number_is_one(label):
    assert read(f"grade,y\ngood,1\npoor,2\n{label},6\n", 1, ["y"]) == [[1, 2, 6]]


def test_a_space_between_numbers_in_a_tabbed_table_parts_them():
    assert read("1\t20 100\n2\t30 100\n3\t10 900\n", columns=[1, 2]) == [[1, 2, 3], [20, 30, 10]]
    assert read("x\tf\n1\t1 234,5\n2\t999\n") == [[1, 2], [1234.5, 999]]
    assert read("x\tf\n1\t5 100\n2\t7 200\n3\t2 900\n") == [[1, 2, 3], [5100, 7200, 2900]]
    assert read("Sample 1\t5\nSample 2\t6\n", 1, [2]) == [[5, 6]]
    assert read("who y\nann 45,26\ncy 49,15\n", 1, ["y"]) == [[45.26, 49.15]]
    assert read("height\n1 150\n2 172\n3 164\n", 1) == [[150, 172, 164]]


def test_a_legacy_sign_does_not_swallow_a_separator():
    text = "angle|x|Temp (°C)|err\n10°|1|10|0.5\n20°|2|20|0.6\n"
    assert read(text.encode("cp1252"), columns=["x", "Temp (°C)"]) == [[1, 2], [10, 20]]


@pytest.mark.parametrize("name", ["año", "Høyde", "ação", "m²", "Ångström"])
def test_a_western_header_is_not_taken_for_an_eastern_one(name):
    assert table(f"{name},n\n1,5\n2,7\n".encode("cp1252")).names == [name, "n"]


@pytest.mark.parametrize("name", ["Długość", "počet", "hőmérséklet"])
def test_a_column_is_found_under_a_wrongly_guessed_code_page(name):
    assert read(f"n,{name},r\n5,1,0\n7,2,0\n".encode("cp1250"), columns=[name, "n"]) == [[1, 2], [5, 7]]


@pytest.mark.parametrize("names", ["abc", "497"])
def test_row_names_are_no_column(names):
    assert read("x f\n{} 1 5\n{} 2 7\n{} 3 2\n".format(*names)) == [[1, 2, 3], [5, 7, 2]]


def test_a_table_on_its_side_is_refused_even_with_columns():
    with pytest.raises(BadInput, match="on its side"):
        read("1,2,3,4,5\n9,7,4,2,1\n", columns=[1, 2])


def test_labels():
    assert table("arm,sex\nnew drug,F\nold,M\n").labels(0) == ["new drug", "old"]
    assert table("who,y\nZoe\u0308,1\nZoë,2\n").labels(0) == ["Zoë", "Zoë"]
    assert table("day,y\n5 Jan 2024,1\n6 Jan 2024,\n7 Jan 2024,3\n").names == ["day", "y"]
    for missing in ("", "NA"):
        with pytest.raises(BadInput, match="line 3, column 'arm'"):
            table(f"arm,y\nnew,1\n{missing},2\n").labels(0)


def test_hints_settle_what_cannot_be_read_unaided():
    assert read("7,7\n" + CLEAN, skip=1) == VALUES
    assert read(CLEAN.replace(",", ":"), delimiter=":") == VALUES
    assert read("1,5\n2,25\n", 1, delimiter=";") == [[1.5, 2.25]]
    assert read("1,5\n2,25\n", 1, [1], delimiter=",") == [[1, 2]]
    assert read("1\t20 100\n2\t30 100\n", delimiter="tab") == [[1, 2], [20100, 30100]]
    assert table("測定,表\n1,2\n".encode("shift_jis"), encoding="shift_jis").names == ["測定", "表"]
    with pytest.raises(BadInput, match="line 4"):
        read("7,7\nx,f\n1,2\n3,?\n", skip=1)


@pytest.mark.parametrize(
    "hints", [{"skip": -1}, {"skip": 10**30}, {"delimiter": "ab"}, {"encoding": "klingon"}, {"encoding": "ascii"}]
)
def test_a_bad_hint_is_refused(hints):
    with pytest.raises(BadInput, match=f"--{min(hints)}"):
        read("µ," + CLEAN, **hints)


def test_hints_reach_every_kind_of_file(saved):
    path = saved("9:9\nx:f\n0.25:1\n0.75:1\n")
    hints = {"skip": 1, "delimiter": ":"}
    assert make_density(table=path, **hints).domain[0] == (0.25, 0.75)
    assert make_density("exp(-sum((x-m)^2))", data=path, **hints).names == ("m",)
    path = saved("9:9\nx:f\n" + "".join(f"{u}:1\n" for u in np.random.default_rng(1).random(200)))
    assert check(path, "1", domain="0:1", columns=["x"], **hints).fits


@pytest.mark.parametrize(
    ("rows", "area", "mean"),
    [
        ("1,2 2,1 2,5 3,3", 5.5, 24 / 11),
        ("3,3 2,5 2,1 1,2", 5.5, 24 / 11),
        ("-1,1 0,1 0,3 1,3", 4, 0.25),
        ("0,0 0,2 1,2 1,0 2,0 2,3 3,3 3,0", 5, 1.7),
    ],
)
def test_a_repeated_point_is_a_jump(saved, rows, area, mean):
    facts = describe(table=saved("x,f\n" + rows.replace(" ", "\n"))).as_dict()
    assert (facts["normalizer"], facts["mean"]) == pytest.approx((area, mean), rel=1e-9)


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ("1,1 1,2 2,3 2,4", "two values"),
        ("1,1 2,2 2,3 2,4 3,1", "two values"),
        ("2,1 1,2 3,3 2,5", "two values"),
        ("1,5 2,6  1.5,50 3,60", "line 5.*second curve"),
        ("1,5 2,6 3,5   11,50 12,60 13,50", "line 7.*second curve"),
        ("11,5 12,6 13,5 #x,g 1,50 2,60 3,50", "line 6.*second curve"),
        ("1,5 2,6 3,5 1.1,50 2.1,60 3.1,50", "line 5.*second curve"),
        ("1,1 2,2 3,3 4,4 5,5 5.5,5 4.5,4 3.5,3 2.5,2 1.5,1 0.5,1", "line 8.*second curve"),
    ],
)
def test_what_is_not_one_curve_is_refused(saved, rows, says):
    with pytest.raises(BadInput, match=says):
        make_density(table=saved("x,f\n" + rows.replace(" ", "\n")))


@pytest.mark.parametrize(
    "rows",
    ["1,5 2,6 #3,NA #4,NA 5,5 6,1", "1,5 2,6 5,5  10,4 20,3 50,1", "1,0 2,6 3,0  11,0 12,6 13,0", "1,5  2,6  9,5"],
)
def test_a_gap_between_lines_need_not_part_two_curves(saved, rows):
    x = read_points(Source(saved("x,f\n" + rows.replace(" ", "\n").replace("#", "# "))))[1]
    assert len(x) == rows.count(",") - rows.count("#")


def test_one_curve_is_read_in_any_order(saved):
    for order in np.random.default_rng(1).permuted(np.tile(np.arange(7), (100, 1)), axis=1):
        path = saved("x,f\n" + "".join(f"{i},{3 - abs(i - 3)}\n" for i in order))
        assert read_points(Source(path))[2].tolist() == [0, 1, 2, 3, 2, 1, 0]

"""Columns of data as numbers and as labels, from a file and from Python."""

import numpy as np
import pandas as pd
import pytest

from sampler_cli import BadInput
from sampler_cli.model.data import DataColumns

TEXT = 'arm,ok,site,y\ncontrol,TRUE,3,1.5\n"new, high",false,10,7\n new ,True,3,4\n'
COLUMNS = {"arm": ["control", "new, high", " new "], "ok": [True, False, True], "site": [3.0, 10, 3], "y": [1.5, 7, 4]}


@pytest.mark.parametrize("kind", ["file", "dict", "frame"])
def test_numbers_and_labels(kind, tmp_path):
    (tmp_path / "d.csv").write_text(TEXT)
    data = DataColumns({"file": tmp_path / "d.csv", "dict": COLUMNS, "frame": pd.DataFrame(COLUMNS)}[kind])
    assert (data.names, data.rows) == (["arm", "ok", "site", "y"], 3)
    assert data.numbers("y").tolist() == [1.5, 7, 4]
    assert data.numbers("ok").tolist() == [1, 0, 1]
    assert data.labels("arm") == ["control", "new, high", "new"]
    assert data.labels("site") == ["3", "10", "3"]
    with pytest.raises(BadInput, match=r"(line 2|row 1), column 'arm': 'control'"):
        data.numbers("arm")


@pytest.mark.parametrize(
    "column",
    [["1", None], ["1", " "], [1, np.nan], ["1", np.nan], pd.array([1, None]), np.ma.array([1, 2], mask=[0, 1])],
)
@pytest.mark.parametrize("read", [DataColumns.numbers, DataColumns.labels])
def test_a_missing_cell_names_its_row(column, read):
    with pytest.raises(BadInput, match="row 2, column 'g'"):
        read(DataColumns({"g": column}), "g")


@pytest.mark.parametrize("data", [{"y": [1, 2], "x": [1]}, {"y": []}, {"y": 3}, {"y": [[1, 2], [3]]}, [1, 2]])
def test_what_is_not_columns_is_refused(data):
    with pytest.raises(BadInput):
        DataColumns(data).numbers("y")

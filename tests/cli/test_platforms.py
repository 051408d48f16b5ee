"""What Windows does differently, played by mocks; and the names that a destination may have."""

import errno
import io
import os
import signal
import sys
from pathlib import Path

import pytest

from sampler_cli.cli import main
from sampler_cli.files import destination


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def test_a_temporary_file_is_closed_before_it_is_deleted(tmp_path, monkeypatch):
    unlink = os.unlink
    with pytest.raises(KeyError), destination.destinations({"-o": str(tmp_path / "a.csv")}, {}) as files:
        monkeypatch.setattr(os, "unlink", lambda path: (unlink if files["-o"].closed else failing(errno.EACCES))(path))
        raise KeyError
    assert not os.listdir(tmp_path)


def test_a_file_that_another_program_holds_is_refused_before_the_work(command, monkeypatch):
    Path("a.csv").write_text("old")
    monkeypatch.setattr(os, "rename", failing(errno.EACCES))
    assert "cannot write a.csv" in command("box-muller", "-n", "1e15", "-o", "a.csv", status=2)[1]
    assert os.listdir() == ["a.csv"]


def test_text_for_people_goes_through_sys_stdout(command, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "utf-16")
    monkeypatch.setattr(sys, "stdout", console)
    assert command("describe", "--density", "exp(-x^2)")[0] == ""
    assert "█" in console.buffer.getvalue().decode("utf-16")


def test_an_invalid_argument_is_a_closed_pipe_only_on_a_pipe(command, monkeypatch):
    class Windows(io.FileIO):
        write = failing(errno.EINVAL)

    monkeypatch.setattr(destination, "_Raw", type("Raw", (destination._Raw, Windows), {}))
    reader, writer = os.pipe()
    assert command("box-muller", "-o", f"/dev/fd/{writer}", status=141) == ("", "")
    assert "invalid argument" in command("box-muller", "-o", "a.csv", status=2)[1]
    os.close(reader), os.close(writer)


def test_ctrl_c_exits_with_130_on_windows(monkeypatch):
    monkeypatch.setattr(os, "kill", failing(errno.EPERM))
    monkeypatch.setattr(sys, "platform", "win32")
    assert main._end_by_signal(signal.SIGINT) == 130


@pytest.mark.parametrize("name", ["t.root", "t.fits", "t.FITS", "t.nc", "t.h5", "t.csv.gz", "t.7z", "t.sas7bdat"])
def test_a_suffix_that_promises_another_format_is_refused(name, command):
    assert "CSV or NPY" in command("box-muller", "-o", name, status=2)[1]
    assert not os.listdir()
    command("box-muller", "-o", name, "--format", "csv")


@pytest.mark.parametrize("name", ["t", "t.CSV", "t.txt", "t.dat", "t.csv.tmp", "t.1", "sd0.5_a", "tmp.Xq3vT0b9Lk"])
def test_any_other_name_gets_csv(name, command):
    command("box-muller", "-o", name)
    assert Path(name).read_text().startswith("x\n")

import sys

import pytest

from sampler_cli.cli import main


@pytest.fixture
def command(capfd, monkeypatch, tmp_path):
    """Runs the command in this process, in an empty folder, and gives its standard output and error."""
    monkeypatch.chdir(tmp_path)

    def run(*args, status=0):
        monkeypatch.setattr(sys, "argv", ["sampler", *map(str, args)])
        found = main._run()
        out, err = capfd.readouterr()
        assert found == status, err
        return out, err

    return run

"""The manual stays true: its commands run, and print what it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sampler_cli.functions.table import TABLE

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENV = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "PYTHONUTF8": "1"}


@pytest.fixture(autouse=True)
def _beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("out"))
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def shell(command):
    return subprocess.run(["bash", "-c", command], env=ENV, stdout=-1, stderr=-2, encoding="utf-8", timeout=150)


def without_figures(text):
    """Draws differ between processors, so figures and the padding around them are not compared."""
    return re.sub(r"[-\d][-\d.,e]*", "#", text).split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_run_and_print_what_is_shown(page):
    for block in blocks(page, "console"):
        for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, _, shown = entry.partition("\n")
            done = shell(command)
            assert without_figures(done.stdout) == without_figures(shown), command
            assert (done.returncode == 0) == (not shown.startswith("Error") and "do not fit" not in shown)
    for command in re.findall(r"\| `(sampler \S+ [^`]*)` \|$", page.read_text(encoding="utf-8"), re.MULTILINE):
        assert shell(command).returncode == 0, command
    namespace = {}
    for block in blocks(page, "python"):
        exec(block, namespace)
    for target in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]+)', page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def test_shards_under_make_are_the_whole_run():
    Path("Makefile").write_text(blocks(ROOT / "docs/commands.md", "make")[0])
    assert shell('make -j && sampler rou --density "exp(-x**4)" -n 1e6 --seed 1 -q | cmp - all.csv').returncode == 0


def test_the_page_on_formulas_has_the_function_table():
    rows = "\n".join(
        f"| `{function.signature}` | {function.description.replace('*', chr(92) + '*')} |" for function in TABLE
    )
    assert rows in (ROOT / "docs/functions.md").read_text(encoding="utf-8"), rows


def test_the_examples_build_in_parallel_and_stay_built():
    assert shell("make -j -C examples && make -q -C examples").returncode == 0
    assert np.load("examples/out/photons.npy").mean() == pytest.approx(2.701178 * 8.617333262e-5 * 5772, rel=5e-3)
    assert "1.344 eV exact" in shell("python examples/photons.py").stdout

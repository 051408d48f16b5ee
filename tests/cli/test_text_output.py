"""What people read, for every test density: no traceback, no NumPy warning, and no NaN."""

import re
import runpy
from pathlib import Path

import pytest

SURVEY = Path(__file__).parent.parent / "survey"


def _requests():
    known = runpy.run_path(str(SURVEY / "test_survey.py"))
    for table, flags in (("CONTINUOUS", []), ("DISCRETE", ["--discrete"])):
        for name, (formula, domain, *_) in known[table].items():
            yield name, ["--density", formula, "--domain", domain or ":", *flags]
    for name, (formula, options, _) in runpy.run_path(str(SURVEY / "test_textbook.py"))["TEXTBOOK"].items():
        domain = ":".join("" if end is None else str(end) for end in options.get("domain", (None, None)))
        params = [f"--param={key}={value}" for key, value in options.get("params", {}).items()]
        flags = ["--discrete"] if options.get("discrete") else []
        source = ["--density", formula] if formula else ["--log-density", options["log_density"]]
        yield name, [*source, "--domain", domain, *params, *flags]
    yield "two poles", ["--density", "dbeta(x,0.5,0.5)"]
    yield "sinc", ["--density", "sin(x)^2/x^2"]
    yield "posterior", ["--log-density", "sum(log(dnorm(y,a,s)))+log(dnorm(a,0,5))", "--data", "data.csv"]


REQUESTS = dict(_requests())


@pytest.mark.parametrize("name", REQUESTS)
def test_each_command_words_each_density(name, command):
    Path("data.csv").write_text("y,s\n28,15\n8,10\n-3,16\n7,11\n-1,9\n1,11\n18,10\n12,18\n")
    request = REQUESTS[name]
    described = command("describe", *request)[0]
    drawn = command("rou", *request, "--seed", 1, "-n", 200, "-o", "draws.npy")[1]
    assert "log C" in described
    assert "200 rows" in drawn
    assert not re.search(r"\bnan\b|np\.|Warning", described + drawn)


@pytest.mark.parametrize("name", list(REQUESTS)[:-2:10])
def test_the_slower_commands_word_a_tenth_of_them(name, command):
    request = REQUESTS[name]
    drawn = command("invert", *request, "--seed", 1, "-n", 200, "-o", "draws.npy")[1]
    checked = command("check", "draws.npy", *request)[0]
    assert "200 rows" in drawn
    assert "verdict" in checked
    assert not re.search(r"\bnan\b|np\.|Warning", drawn + checked)

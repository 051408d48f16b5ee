"""The real process: output, reports, plots, and every way that a run can go wrong around it."""

import ctypes
import io
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from sampler_cli import RatioOfUniforms
from sampler_cli.cli.main import COMMANDS

SAMPLER = str(Path(sys.executable).with_name("sampler"))
BELL = ("rou", "--density", "exp(-x**2/2)", "--seed", "1")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@pytest.fixture(params=["buffered", "unbuffered"])
def _either_buffering(request, monkeypatch):
    if request.param == "unbuffered":
        monkeypatch.setenv("PYTHONUNBUFFERED", "1")


def run(*args, status=0, limits=(), env=None, **options):
    def limit():
        for kind, value in limits:
            resource.setrlimit(kind, (value, value))

    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 100} | options
    done = subprocess.run([SAMPLER, *args], env=os.environ | (env or {}), preexec_fn=limit, **options)
    assert b"Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done


def refused(*args, says, status=2, **options):
    """One message, no rows, and the folder just as it was."""
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    done = run(*args, status=status, **options)
    assert done.stderr.startswith(b"Error: ")
    assert done.stderr.count(b"Error") == 1
    assert says in done.stderr.decode()
    assert not done.stdout
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


@pytest.mark.usefixtures("_either_buffering")
def test_csv_npy_and_python_agree_exactly():
    expected = RatioOfUniforms("exp(-x**2/2)").sample(300_000, seed=1)
    text = run(*BELL, "-n", "3e5", "-j", "2").stdout.decode()
    assert text.split("\n", 1)[0] == "x"
    assert np.array_equal(np.loadtxt(io.StringIO(text), skiprows=1), expected)
    assert np.array_equal(np.load(io.BytesIO(run(*BELL, "-n", "300_000", "--format", "npy").stdout)), expected)
    run(*BELL, "-o", "a.npy", "-j", "1")
    assert np.array_equal(np.load("a.npy"), expected[:1000])


def test_shards_in_order_are_the_whole_run():
    parts = [run(*BELL, "-n", "300001", "--shard", f"{k}/3").stdout for k in (1, 2, 3)]
    assert b"".join(parts) == run(*BELL, "-n", "300001").stdout


def test_a_fresh_seed_is_shown_and_repeats_the_run():
    first = run("box-muller", "--report", "r.json")
    report = json.loads(Path("r.json").read_text())
    assert f"seed {report['seed']}".encode() in first.stderr
    assert {"sampler", "numpy"} <= report["versions"].keys()
    assert report["diagnostics"]["draws"]["x"]["sd"] == pytest.approx(
        np.loadtxt(io.BytesIO(first.stdout), skiprows=1).std(ddof=1)
    )
    again = run("box-muller", "--seed", str(report["seed"]), "-q")
    assert (again.stdout, again.stderr) == (first.stdout, b"")


def test_integers_columns_and_empty_runs():
    assert run("rou", "--density", "k==7", "--discrete", "-n", "2", "--no-header").stdout == b"7\n7\n"
    assert run("transform", "-1+0*u", "-n", "2", "b=-a+0*u", "--param", "a=-2").stdout == b"x1,b\n-1.0,2.0\n-1.0,2.0\n"
    assert run(*BELL, "-n", "0").stdout == b"x\n"
    run(*BELL, "-n", "0", "-o", "none.npy", "--plot", "none.png", "--report", "none.json")
    assert np.load("none.npy").shape == (0,)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_formula_from_a_file(encoding):
    Path("f.txt").write_bytes("# a bell\r\nexp(−x²\r\n/2)\r\n".encode(encoding))
    assert run("rou", "--density", "@f.txt", "--seed", "1").stdout == run(*BELL).stdout


def test_describe_as_text_and_json():
    args = ("describe", "--density", "x**999*exp(-x)", "--domain", "0:", "--quantile", "0.9", "--quantile", "0")
    found = json.loads(run(*args, "--json").stdout)
    assert found["normalizer"] is None
    assert found["support"] == [[0, None]]
    assert [entry["p"] for entry in found["quantiles"]] == [0.9, 0]
    assert b"4.023872601e2564" in run(*args).stdout  # 999!
    assert b"does not exist" in run("describe", "--density", "1/(1+x^2)").stdout


@pytest.mark.parametrize(
    "args",
    [
        (*BELL, "--plot", "a.png", "--plot-region", "b.pdf"),
        ("rou", "--density", "k**-2", "--domain", "1:", "--discrete", "--plot", "a.svg"),
        ("invert", "--density", "exp(-x^2)+1e3*exp(-1e6(x-500)^2)", "--plot", "a.pdf"),
        ("describe", "--density", "x**-0.95*exp(-x)", "--plot", "a.png"),
        ("transform", "tan(pi*u)", "floor(6*v)", "--plot", "a.svg"),
    ],
)
def test_plots_are_written(args):
    Path("matplotlibrc").write_text("text.usetex: True\nno such key: 1\n")
    assert run(*args, env={"MPLBACKEND": "module://not_installed"}).stderr.count(b"\n") <= 6
    starts = {".png": b"\x89PNG", ".pdf": b"%PDF", ".svg": b"<?xml"}
    for name in (arg for arg in args if arg[-4:] in starts):
        assert Path(name).read_bytes().startswith(starts[name[-4:]])


def imported_by(*args):
    lines = run(*args, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.decode().splitlines()
    return {line.split("|")[-1].strip() for line in lines}


def test_only_what_a_run_needs_is_imported():
    assert "numpy" not in imported_by("--help")
    plain = imported_by(*BELL)
    assert "numpy" in plain
    assert not {"scipy", "matplotlib"} & plain


def test_importing_the_package_changes_no_setting():
    code = (
        "import os, signal, numpy; state = lambda: (dict(os.environ), signal.getsignal(15), numpy.geterr())\n"
        "old = state()\n"
        "import sampler_cli; sampler_cli.RatioOfUniforms('exp(-x^2)').sample(9); assert state() == old"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc")
def test_importing_the_package_leaves_mallocs_threshold_alone():
    code = (
        "import ctypes, numpy, sys\n"
        "info = ctypes.CDLL(None).mallinfo2\n"
        "info.restype = type('Info', (ctypes.Structure,), {'_fields_': [('sizes', ctypes.c_size_t * 10)]})\n"
        "from sampler_cli import *\n"
        "exec(sys.argv[1])\n"
        "mapped = info().sizes[4]; block = numpy.empty(2**20); sys.exit(info().sizes[4] == mapped)"
    )
    assert subprocess.run([sys.executable, "-c", code, "pass"]).returncode == 0
    assert subprocess.run([sys.executable, "-c", code, "bytes(3 * 2**22)"]).returncode == 1  # as the command does


@pytest.mark.parametrize("command", COMMANDS)
def test_the_line_in_each_help_works(command):
    example = run(command, "--help").stdout.decode().split("Example")[1].split("\n\n")[0].partition("\n")[2]
    env = os.environ | {"PATH": f"{Path(SAMPLER).parent}{os.pathsep}{os.environ['PATH']}"}
    assert f"sampler {command}" in example
    assert subprocess.run(["bash", "-ec", example], env=env, capture_output=True).returncode == 0


def test_shell_completion():
    def completions(words):
        env = {"_SAMPLER_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        return run(env=env).stdout.decode().split()

    assert completions("sampler ro") == ["plain,rou"]
    assert completions("sampler rou --dens") == ["plain,--density"]
    assert completions("sampler invert --points so") == ["plain,sobol"]


@pytest.mark.parametrize(
    ("args", "says"),
    [
        (("-n", "-1"), "whole number"),
        (("-n", "1e99"), "whole number"),
        (("-n", "nan"), "whole number"),
        (("-n", "2.5"), "whole number"),
        (("-j", "0"), "whole number"),
        (("--shard", "3/2"), "no shard 3/2"),
        (("--shard", "1-2"), "K/N"),
        (("-o", "--quiet"), "variable empty"),
        (("-o", ""), "variable empty"),
        (("+", "1"), "in quotes"),
        (("-x**2",), "in quotes"),
        (("-o", "missing/a.csv"), "folder does not exist"),
        (("-o", "."), "is a directory"),
        (("-o", "new/"), "cannot write"),
        (("-o", "/proc/version/a.csv"), "cannot write"),
        (("-o", "a.csv", "--report", "./a.csv"), "both name"),
        (("--report", "/dev/stdout"), "both name"),
        (("-o", "t.root"), "CSV or NPY"),
        (("-o", "a.csv", "--plot", "a.jpg"), ".png"),
        (("-n", "1e15", "-o", "a.csv", "--plot", "missing/a.png"), "folder does not exist"),
    ],
)
def test_bad_options(args, says):
    Path("a.csv").write_text("old")
    refused(*BELL, *args, says=says)


def test_an_input_is_never_overwritten():
    Path("t.csv").write_text("0,1\n1,2\n")
    Path("link.csv").symlink_to("t.csv")
    refused("rou", "--table", "t.csv", "-o", "link.csv", says="both name")
    refused("rou", "--density", "@t.csv", "--report", "t.csv", says="both name")


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_an_unwritable_folder_or_file():
    Path("locked").mkdir(0o500)
    Path("a.csv").touch(0o400)
    refused(*BELL, "-o", "locked/a.csv", says="permission denied")
    refused(*BELL, "-o", "a.csv", says="permission denied")


@pytest.mark.usefixtures("_either_buffering")
def test_a_full_disk():
    Path("a.csv").write_text("old")
    refused(*BELL, "-n", "1e5", "-o", "a.csv", says="cannot write a.csv", limits=[(resource.RLIMIT_FSIZE, 10_000)])
    refused(*BELL, "-n", "9", "-o", "a.csv", "--report", "r.json", says="r.json", limits=[(resource.RLIMIT_FSIZE, 300)])
    if os.path.exists("/dev/full"):
        with open("/dev/full", "wb") as full:
            refused(*BELL, "-n", "1", says="no space left", stdout=full)


def test_an_error_in_mid_run_or_in_a_plot_leaves_the_old_files():
    Path("a.csv").write_text("old")
    refused("transform", "log(u-1e-6)", "-n", "1e8", "--seed", "1", "-o", "a.csv", says="no real value")
    Path("broken/matplotlib").mkdir(parents=True)
    Path("broken/matplotlib/__init__.py").write_text("raise RuntimeError('no fonts')")
    refused(*BELL, "-o", "a.csv", "--plot-region", "a.png", says="no fonts", status=3, env={"PYTHONPATH": "broken"})


@pytest.mark.usefixtures("_either_buffering")
def test_a_closed_pipe_ends_quietly():
    with subprocess.Popen([SAMPLER, *BELL, "-n", "1e12", "--report", "r.json"], stdout=-1, stderr=-1) as process:
        assert process.stdout.readline() == b"x\n"
        process.stdout.close()
        assert process.wait(60) == -signal.SIGPIPE
        assert process.stderr.read() == b""
    assert not os.listdir()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_run_leaves_the_old_file(number):
    Path("a.csv").write_text("old")
    with subprocess.Popen(
        [SAMPLER, *BELL, "-n", "1e12", "-o", "a.csv"],
        stderr=-1,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        deadline = time.monotonic() + 60
        while not any(path.stat().st_size > 10**5 for path in Path().iterdir()) and time.monotonic() < deadline:
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(60) == -number
        assert process.stderr.read() == b""
    assert os.listdir() == ["a.csv"]
    assert Path("a.csv").read_text() == "old"


def test_special_destinations():
    rows = run(*BELL).stdout
    os.mkfifo("fifo")
    with subprocess.Popen([SAMPLER, *BELL, "-q", "-o", "fifo"]):
        assert Path("fifo").read_bytes() == rows
    assert Path("fifo").is_fifo()

    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    run(*BELL, "-o", "link.csv")
    assert Path("link.csv").is_symlink()
    assert (Path("real.csv").read_bytes(), Path("real.csv").stat().st_mode & 0o777) == (rows, 0o600)

    with open("real.csv", "ab") as log:
        run(*BELL, "-o", "/dev/stdout", stdout=log)
    assert Path("real.csv").read_bytes() == rows * 2


def test_at_a_terminal_npy_is_refused_and_a_long_run_shows_progress():
    ours, theirs = pty.openpty()
    refused(*BELL, "--format", "npy", says="terminal", stdout=theirs)
    with subprocess.Popen([SAMPLER, *BELL, "-n", "1e13", "-o", os.devnull], stderr=theirs) as process:
        shown = os.read(ours, 1000)
        process.terminate()
    assert b"drawing" in shown
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("value", ["", "4,2", "0", "many"])
def test_odd_thread_variables(value):
    names = ("OMP_NUM_THREADS", "NUMEXPR_NUM_THREADS", "NUMEXPR_MAX_THREADS", "OPENBLAS_NUM_THREADS")
    assert run(*BELL, "-q", env=dict.fromkeys(names, value)).stderr == b""


def test_an_ascii_locale():
    env = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert run("describe", "--density", "exp(-x^2)", env=env).stdout.isascii()
    assert run("rou", "--density", "exp(−θ²)", "-o", "é.csv", env={"LC_ALL": "C"}).stdout == b""
    run(*BELL, "-o", "ü.csv", "--report", "r.json", env=env)
    assert Path("é.csv").read_text().startswith("theta\n")
    refused("rou", "--density", "exp(x§)", says="no meaning", env=env)


def test_past_the_limits_a_refusal_is_quick_and_small():
    caps = [(resource.RLIMIT_AS, 2**30), (resource.RLIMIT_CPU, 20)]
    Path("long.txt").write_text("x+" * 10**6 + "x")
    refused("rou", "--density", "@long.txt", says="the limit is", limits=caps)
    refused("rou", "--density", "(" * 50_000 + "x", says="nested too deeply", limits=caps)
    with open("huge.csv", "wb") as sparse:
        sparse.truncate(2**40)
    assert b"limit" in run("rou", "--table", "huge.csv", status=2, limits=caps).stderr
    os.remove("huge.csv")

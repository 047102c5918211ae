"""The wheel, installed in a fresh virtual environment."""

import importlib.util
import os
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.harness import BUILD, ERROR_STATUS, read_logs, run
from tests.python.support import PROGRAMS, TIMEOUT_SECONDS, marked_lines, python_line
from tests.tools.support import make

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs triton")
PROGRAM = PROGRAMS / "triton_alone.py"
TESTS = f"""
import runpy, sys, pytest

@pytest.mark.parametrize("count", [128, 100])
def test_count_up(count):
    sys.argv[1:] = [str(count)]
    runpy.run_path({str(PROGRAM)!r})
"""


@pytest.fixture
def programs(tmp_path):
    """Its `bin`. It borrows the packages of this environment."""
    make("wheel", f"WHEEL_ROOT={tmp_path}/wheel", f"WHEEL_FOLDER={tmp_path}")
    home = tmp_path / "environment"
    assert run([sys.executable, "-m", "venv", home]).status == 0
    installed = run([home / "bin/pip", "install", "--no-index", *tmp_path.glob("*.whl")], {"PYTHONPATH": ""})
    assert installed.status == 0, installed.stderr
    borrowed = [folder for folder in sys.path if folder and Path(folder) != BUILD.parent]
    Path(sysconfig.get_path("purelib", vars={"base": home}), "borrowed.pth").write_text("\n".join(borrowed))
    return home / "bin"


@pytest.mark.parametrize("device", ["h100", pytest.param("gpu", marks=pytest.mark.gpu(arch=90))])
def test_a_triton_kernel_is_checked_by_each_way_in(programs, tmp_path, device):
    env = {"ASYNCCHECK_DEVICE": device, "XDG_STATE_HOME": str(tmp_path), "PATH": f"{programs}:{os.environ['PATH']}"}

    right = run(["asynccheck", "python", PROGRAM, 128], env, TIMEOUT_SECONDS)
    assert (right.status, right.stdout) == (0, "99.0\n"), right.stderr
    assert "1 launch: 1 clean" in right.stderr

    short = run(["python", "-m", "asynccheck", "--log", f"{tmp_path}/logs/", "python", PROGRAM, 100], env)
    [finding] = [record for record in read_logs(tmp_path / "logs") if record["type"] == "finding"]
    assert (short.status, finding["rule"]) == (ERROR_STATUS, "global-out-of-bounds")
    assert {finding["sites"][0]["line"], python_line(finding, PROGRAM)} == marked_lines(PROGRAM, "short")

    (tmp_path / "test_kernel.py").write_text(TESTS)
    for workers in "0", "2":
        tested = run(["python", "-m", "pytest", "--asynccheck", "-n", workers, "test_kernel.py"], env, cwd=tmp_path)
        assert tested.status == 1 and "1 failed, 1 passed" in tested.stdout, tested.stdout + tested.stderr
        assert "FAILED test_kernel.py::test_count_up[100]" in tested.stdout

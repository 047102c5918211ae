"""Blackwell's instructions give the results that the host computes, and the checker finds nothing in their use."""

from pathlib import Path

import pytest

from tests.harness import BLACKWELL_FLAGS, compile_cuda, run, run_checked

DEVICES = {100: "b200", 120: "rtx5090"}
ARCHS = {"products": 100, "movement": 100, "scaled_mma": 120}


def program(name: str) -> Path:
    flags = [flag.replace("_100a", f"_{ARCHS[name]}a") for flag in BLACKWELL_FLAGS]
    return compile_cuda(Path(__file__).parent / f"{name}.cu", (*flags, "-lcuda"))


@pytest.mark.parametrize("name", ARCHS)
def test_results_are_right_under_the_checker(name):
    done = run_checked([program(name)], device=DEVICES[ARCHS[name]])
    assert (done.status, done.stdout, done.findings) == (0, "", []), done.stdout + done.stderr
    assert {launch["verdict"] for launch in done.launches} == {"clean"}, done.stderr


@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.gpu(arch=arch)) for name, arch in ARCHS.items()])
def test_the_programs_expect_what_a_gpu_gives(name):
    done = run([program(name)])
    assert (done.status, done.stdout) == (0, ""), done.stderr

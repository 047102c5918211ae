"""The quick run of `make oracle`, and that what it generates is valid PTX."""

import pytest

from tests.harness import BUILD, NVCC, run

ORACLE = BUILD / "tests" / "oracle" / "oracle"
KERNELS_PER_TEST = 2500


@pytest.mark.parametrize("first", [1, 1 + KERNELS_PER_TEST])
def test_engine_agrees_with_reference(first):
    done = run([ORACLE, "--first", first, "--count", KERNELS_PER_TEST], timeout=600)
    assert done.status == 0, done.stdout + done.stderr
    assert f"{KERNELS_PER_TEST} agreed" in done.stdout


@pytest.mark.parametrize("seed", range(1, 31))
def test_shown_kernel_assembles(seed, tmp_path):
    shown = run([ORACLE, "--show", seed]).stdout
    assert "// judgement: " in shown
    ptx = tmp_path / "generated.ptx"
    ptx.write_text(shown)
    done = run([NVCC, "-arch=sm_90a", "-cubin", ptx, "-o", tmp_path / "generated.cubin"])
    if "Unsupported .version" in done.stderr:
        pytest.skip("needs CUDA 12.8")
    assert done.status == 0, done.stderr


@pytest.mark.parametrize("arguments", [["--count", "0"], ["--count", "-1"], ["--first"], ["--show", "x"], ["7"]])
def test_bad_arguments_run_nothing(arguments):
    done = run([ORACLE, *arguments])
    assert (done.status, done.stdout) == (2, "")
    assert done.stderr.startswith("usage:")

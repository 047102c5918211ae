"""The quick run of `make oracle`, and that what it generates is valid PTX."""

import re

import pytest

from tests.harness import BUILD, NVCC, run

ORACLE = BUILD / "tests" / "oracle" / "oracle"
KERNELS_PER_TEST = 2500
KNOWN_MISSES = {
    7754: "between blocks, one lane's fence or release covers what the rest of its warp has signalled",
    10136: "the run's own signals happen to order the race",
    11755: "one lane's arrival stands for its warp's waits on an mbarrier",
    79472: "of blocks that run together, only the first that deadlocks is reported",
}


@pytest.mark.parametrize("first", [1, 1 + KERNELS_PER_TEST])
def test_engine_agrees_with_reference(first):
    done = run([ORACLE, "--first", first, "--count", KERNELS_PER_TEST], timeout=600)
    assert f"{KERNELS_PER_TEST} kernels" in done.stdout, done.stdout + done.stderr
    disagreeing = {int(seed) for seed in re.findall(r"^seed (\d+):", done.stdout, re.M)}
    assert disagreeing <= set(KNOWN_MISSES), done.stdout


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=pytest.mark.xfail(reason=why, strict=True)) for seed, why in KNOWN_MISSES.items()]
)
def test_known_miss(seed):
    assert run([ORACLE, "--first", seed, "--count", 1]).status == 0


def test_the_fast_paths_find_what_the_slow_ones_do():
    def findings(program, seed):
        return re.findall(r"^// (?:actual: (\S+)|(verdict: .*))", run([program, "--show", seed]).stdout, re.M)

    for seed in range(1, 301):
        fast = findings(ORACLE, seed)
        assert fast
        assert sorted(fast) == sorted(findings(f"{ORACLE}-reference", seed)), seed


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

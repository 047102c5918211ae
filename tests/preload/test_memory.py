"""Every allocator's memory is known to its last byte, and gives no false alarm. Our own stays small."""

import sys

import pytest

from tests.harness import DEFAULT_FLAGS, ROOT, compile_cuda, run_checked
from tests.preload.common import everywhere, play, summary


@everywhere
@pytest.mark.parametrize("kind", ["managed", "pinned", "registered", "pitched", "symbol", "pooled", "mapped"])
def test_bounds_are_exact(kind, device):
    done = play("memory", kind, device, reject="all")
    assert set(done.rules) == {"global-out-of-bounds"}
    assert set(done.verdicts) == {"clean", "hazard"}


@pytest.mark.gpu(arch=90)
def test_memory_of_another_process():
    assert play("memory", "from_another_process", "gpu", reject="all").verdicts == ["clean", "hazard"]


@pytest.mark.gpu(arch=90)
def test_stream_that_waits_for_the_host_costs_only_the_check():
    done = play("memory", "stream_held_by_the_host", "gpu")
    assert (summary(done)["clean"], summary(done)["partial"]) == (1, 100)
    assert "took over a second" in done.launches[-1]["reason"]


@pytest.mark.gpu(arch=90)
def test_kernel_that_waits_for_a_later_one_is_not_held_up():
    done = play("memory", "kernel_held_by_a_later_one", "gpu")
    assert not done.findings and done.verdicts[1] == "clean"


def test_each_distinct_kernel_costs_little_memory():
    sizes = compile_cuda(ROOT / "tools/bench/sizes.cu", (*DEFAULT_FLAGS, f"-I{ROOT}", "-lcuda"))
    measure = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    peak_kb = {}
    for count in 3000, 6000:
        done = run_checked([sys.executable, "-c", measure, sizes, "kernels", count])
        assert done.verdicts == ["clean"] * (count + 1) and done.launches[-1]["kernel"] == "reverse0"
        peak_kb[count] = int(done.stdout)
    assert (peak_kb[6000] - peak_kb[3000]) / 3000 < 30

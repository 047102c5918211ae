"""Framework programs on a GPU: they run as without us."""

import pytest

from tests.harness import run, run_preloaded
from tests.python.support import TIMEOUT_SECONDS, command

pytestmark = pytest.mark.gpu


@pytest.fixture
def env(tmp_path):
    """Empty caches, so that every kernel is compiled under the checker."""
    caches = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "CUPY_CACHE_DIR")
    return {name: str(tmp_path / name) for name in caches} | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


@pytest.mark.parametrize(
    ("program", "rehearsed"),
    [
        (("triton", "triton_kernels.py"), ["matmul", "softmax", "attention"]),
        (("cupy", "raw_kernel.py"), ["reverse"]),
        (("torch", "training.py", "compiled"), ["triton_"]),
        (("torch", "training.py", "graph"), []),
        (("torch", "training.py", "profiled"), []),
        (("torch", "training.py", "compiled_graphs"), ["triton_"]),
        (("torch", "training.py", "prefetched"), ["triton_"]),
        (("jax", "jax_training.py"), []),
    ],
    ids=["triton", "cupy", "compiled", "graph", "profiled", "compiled-graphs", "prefetched", "jax"],
)
def test_runs_as_without_us(program, rehearsed, env):
    checked = run_preloaded(command(*program), env, TIMEOUT_SECONDS)
    native = run(command(*program), env, TIMEOUT_SECONDS)
    assert (checked.status, checked.stdout) == (0, native.stdout), checked.stderr
    assert native.status == 0 and "wrong" not in native.stdout and "0 device events" not in native.stdout.splitlines()
    assert checked.launches and not checked.findings
    clean = [launch["kernel"] for launch in checked.launches if launch["verdict"] == "clean"]
    assert all(any(name in kernel for kernel in clean) for name in rehearsed), checked.stderr


def test_pytorchs_own_kernels_are_one_line_of_the_summary(env):
    env["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    checked = run_preloaded(command("torch", "training.py", "eager"), env, TIMEOUT_SECONDS)
    assert checked.status == 0
    assert len({launch["reason"] for launch in checked.launches}) == 1
    assert checked.stderr.count("own kernels") == 1

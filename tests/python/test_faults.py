"""Faults planted in an extension, in Triton and in a RawKernel are reported at their kernel line and Python line."""

import pytest

from tests.harness import BUILD, ROOT, run_checked
from tests.python.support import PROGRAMS, TIMEOUT_SECONDS, command, marked_lines, python_line

BOUNDS, UNWRITTEN, STREAMS = "global-out-of-bounds", "global-uninitialized", "stream-race"
EXTENSION, TRITON = ROOT / "kernels/pytorch/extension.py", ROOT / "kernels/pytorch/triton_rows.py"
RAW_KERNEL, BESIDE_PYTORCH = PROGRAMS / "raw_kernel.py", PROGRAMS / "beside_pytorch.py"
FAULTS = {
    EXTENSION: {
        "half": BOUNDS,
        "empty_for_zeros": UNWRITTEN,
        "freed": BOUNDS,
        "bad_index": BOUNDS,
        "offset_of_32_bits": BOUNDS,
        "no_barrier": "shared-race",
        "default_stream": STREAMS,
        "no_record_stream": STREAMS,
        "captured": BOUNDS,
    },
    TRITON: {
        "no_tail_mask": BOUNDS,
        "not_contiguous": BOUNDS,
        "grid_too_large": BOUNDS,
        "empty_for_zeros": UNWRITTEN,
        "not_atomic": "global-race",
    },
    RAW_KERNEL: {
        "too_short": BOUNDS,
        "freed": BOUNDS,
        "empty_input": UNWRITTEN,
        "no_barrier": "shared-race",
        "misaligned_view": "misaligned",
    },
    BESIDE_PYTORCH: {"no_wait_stream": STREAMS, "no_record_stream": STREAMS, "empty_for_zeros": UNWRITTEN},
}
DEVICES = ["h100", pytest.param("gpu", marks=pytest.mark.gpu(arch=90))]
CACHES = {name: str(BUILD / "python-cache" / name) for name in ("TORCH_EXTENSIONS_DIR", "CUPY_CACHE_DIR")}


def check(program, device, *arguments, allocator=""):
    if (program == BESIDE_PYTORCH or {"graph", "captured"} & set(arguments)) and device != "gpu":
        pytest.skip("PyTorch's own kernels need a GPU")
    package = "cupy" if program == RAW_KERNEL else "torch"
    env = CACHES | {"PYTORCH_CUDA_ALLOC_CONF": allocator}
    return run_checked(command(package, program, *arguments), device=device, env=env, timeout=TIMEOUT_SECONDS)


def kernel_lines(program, fault):
    if program == RAW_KERNEL:
        return marked_lines(program, fault, 'extern "C"')
    return marked_lines(program.with_suffix(".cu") if program == EXTENSION else program, fault)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("program", "mode"),
    [*(pytest.param(program, "", id=program.stem) for program in FAULTS), pytest.param(EXTENSION, "graph", id="graph")],
)
def test_without_a_fault_it_is_right_and_silent(program, mode, device):
    done = check(program, device, mode)
    assert (done.status, done.rules) == (0, []), done.stderr
    assert "right" in done.stdout and "wrong" not in done.stdout
    assert "clean" in done.verdicts and "partial" not in done.verdicts


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("program", "fault"),
    [pytest.param(program, fault, id=f"{program.stem}-{fault}") for program in FAULTS for fault in FAULTS[program]],
)
def test_a_fault_is_reported_at_both_lines(program, fault, device):
    done = check(program, device, fault)
    assert done.status and done.findings, done.stderr
    first = done.findings[0]
    assert (first["rule"], first["severity"]) == (FAULTS[program][fault], "error"), done.stderr
    assert kernel_lines(program, fault) & {site["line"] for site in first["sites"]}, done.stderr
    assert python_line(first, program) in marked_lines(program, fault), done.stderr


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("allocator", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_the_other_allocators_give_the_same(allocator, device):
    for fault, rules in ("none", []), ("no_tail_mask", [BOUNDS]), ("empty_for_zeros", [UNWRITTEN]):
        done = check(TRITON, device, fault, allocator=allocator)
        assert (done.rules, bool(done.status)) == (rules, bool(rules)), done.stderr


@pytest.mark.parametrize("device", DEVICES)
def test_the_tensor_is_described_as_its_owner_knows_it(device):
    done = check(TRITON, device, "not_contiguous")
    line = next(number for number, text in enumerate(TRITON.read_text().splitlines(), 1) if ".expand(" in text)
    note = f"`matrix` (torch.float32, shape (64, 100), not contiguous), of 400 bytes, allocated at {TRITON}:{line}"
    assert note in done.stderr


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("compiler", "package"), [("numba", "numba_cuda"), ("cuda.core", "cuda.core")])
def test_other_compilers_give_their_ptx(compiler, package, device):
    right, short = (run_checked(command(package, "other_compilers.py", compiler, n), device=device) for n in (128, 100))
    assert (right.status, right.stdout, right.verdicts) == (0, "128.0\n", ["clean"]), right.stderr
    assert short.rules == [BOUNDS], short.stderr

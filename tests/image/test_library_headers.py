"""A finding is blamed on the innermost line of the user's, whatever the user's headers are called."""

import shutil

import pytest

from tests.harness import DEFAULT_FLAGS, SM_90A, compile_cuda, run_checked

HEADER = "__device__ __forceinline__ void bump(int *counter) { atomicAdd(counter, 1); }\n"
PROGRAM = """#include "{header}"
__global__ void count(int *counters) {{ bump(counters + 1); }}
int main() {{ int *counters; cudaMalloc(&counters, sizeof(int)); count<<<1, 1>>>(counters); }}
"""
CUBIN_ONLY = ("-O2", "-lineinfo", SM_90A.replace(",compute_90a]", "]"), "-cudart", "shared")


def build(folder, header, flags=DEFAULT_FLAGS, beside=()):
    for name in (header, *beside):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(HEADER)
    (folder / "main.cu").write_text(PROGRAM.format(header=header))
    return compile_cuda(folder / "main.cu", flags)


def blamed(program):
    (finding,) = run_checked([program]).findings
    return finding["sites"][0]["file"]


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("include/cuda_utils.cuh", DEFAULT_FLAGS),
        ("include/mma.h", CUBIN_ONLY),
        ("include/cute/mine.hpp", DEFAULT_FLAGS),
    ],
)
def test_the_users_header_is_blamed_and_the_toolkits_is_not(tmp_path, header, flags):
    assert blamed(build(tmp_path, header, flags)) == str(tmp_path / header)


def test_a_library_is_known_wherever_it_is_kept(tmp_path):
    program = build(tmp_path, "vendor/cute/atom.hpp", beside=["vendor/cute/config.hpp"])
    assert blamed(program) == str(tmp_path / "main.cu")


@pytest.mark.parametrize(
    ("header", "expected"), [("include/cuda/kernels.cuh", "include/cuda/kernels.cuh"), ("include/mma.h", "main.cu")]
)
def test_a_program_built_on_another_machine_is_judged_by_its_paths(tmp_path, header, expected):
    program = build(tmp_path, header)
    shutil.rmtree(tmp_path / "include")
    assert blamed(program) == str(tmp_path / expected)

"""The stand-ins' symbols, and the layouts and signatures of CUDA 12."""

import re
import sys
from pathlib import Path

import pytest

from tests.harness import run
from tests.virtual.common import STAND_INS, TOOLKIT_LIBRARIES, run_virtual

# The offsets are those of CUDA 12.9's cudaDeviceProp.
CUDA_12_PROGRAM = """
import ctypes, struct
runtime = ctypes.CDLL("libcudart.so.12")
properties = ctypes.create_string_buffer(1032)
graph, first, second, edges = (ctypes.c_void_p() for _ in range(4))
statuses = [
    runtime.cudaGetDeviceProperties_v2(properties, 0),
    runtime.cudaGraphCreate(ctypes.byref(graph), 0),
    *(runtime.cudaGraphAddEmptyNode(ctypes.byref(node), graph, None, None) for node in (first, second)),
    runtime.cudaGraphAddDependencies(graph, ctypes.byref(first), ctypes.byref(second), ctypes.c_size_t(1)),
    runtime.cudaGraphGetEdges(graph, None, None, ctypes.byref(edges)),
    runtime.cudaThreadSynchronize(),
]
clock, major, sms, opt_in = (struct.unpack_from("i", properties, offset)[0] for offset in (348, 360, 388, 696))
print(any(statuses), edges.value, clock, major, sms, opt_in)
"""


def exports(library: Path) -> set[str]:
    return set(re.findall(r" T (\S+)", run(["nm", "-D", "--defined-only", library]).stdout))


@pytest.mark.parametrize("name", ["libcudart.so.13", "libcublas.so.13"])
def test_exports_are_those_of_the_real_library(name):
    assert exports(STAND_INS / name) == exports(TOOLKIT_LIBRARIES / name) != set()


def test_the_driver_adds_only_its_private_calls():
    added = exports(STAND_INS / "libcuda.so.1") ^ exports(TOOLKIT_LIBRARIES / "stubs/libcuda.so")
    assert added == {"asynccheck_virtual_is_busy", "asynccheck_virtual_read", "asynccheck_virtual_skips"}


def test_cuda_12_has_its_own_layouts_and_signatures():
    done = run_virtual(sys.executable, "-c", CUDA_12_PROGRAM, device="A100")
    assert done.stdout == "False 1 1410000 8 108 166912\n", done.stderr

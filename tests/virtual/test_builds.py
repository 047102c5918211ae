"""Programs as nvcc builds them by default, and builds that ask which GPU there is."""

import shutil
import sys

import pytest

from tests.harness import ASYNCCHECK, ERROR_STATUS, NVCC, SM_90A, compile_cuda, run, run_checked
from tests.tools.support import STEPS_SOURCE


def build_for(device, *command):
    done = run([ASYNCCHECK, "build", "--device", device, "--", *command])
    assert done.status == 0, done.stdout + done.stderr
    return done.stdout


def test_a_static_runtime_is_served_in_a_program():
    program = compile_cuda(STEPS_SOURCE, [SM_90A])
    assert run_checked([program, "clean"]).verdicts == ["clean"]
    assert run_checked([program, "race"]).status == ERROR_STATUS


def test_a_static_runtime_is_served_in_a_library_that_is_loaded_later():
    library = compile_cuda(STEPS_SOURCE, [SM_90A, "-shared", "-Xcompiler=-fPIC"], ".so")
    call = f"import ctypes as c; c.CDLL({str(library)!r}).main(2, (c.c_char_p * 3)(b'steps', b'race', None))"
    assert run_checked([sys.executable, "-c", call]).rules == ["shared-race"]


@pytest.mark.parametrize(("device", "arch"), [("a10", "8.6"), ("h100", "9.0")])
def test_nvidia_smi_answers_for_the_model(device, arch):
    assert build_for(device, "nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader") == f"{arch}\n"
    table = build_for(device, "nvidia-smi", "--query-gpu=index,compute_cap", "--format=csv")
    assert table == f"index, compute_cap\n0, {arch}\n"


def test_the_native_architecture_of_nvcc_is_the_models(tmp_path):
    (tmp_path / "empty.cu").write_text("__global__ void empty() {}")
    assert ".target sm_86" in build_for("a10", NVCC, "-arch=native", "-ptx", tmp_path / "empty.cu", "-o", "/dev/stdout")


def test_the_native_architecture_of_cmake_is_the_models(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.24)\nproject(native CUDA)\n"
        'message(STATUS "native is ${CMAKE_CUDA_ARCHITECTURES_NATIVE}")\n'
    )
    compiler = f"-DCMAKE_CUDA_COMPILER={shutil.which(NVCC)}"
    assert "native is 89-real" in build_for("l4", "cmake", "-S", tmp_path, "-B", tmp_path / "build", compiler)

"""Programs that judge their own results get them right, and the checker finds nothing in them."""

import pytest

from tests.harness import DEFAULT_FLAGS, SM_90A, run, run_checked
from tests.virtual.common import TOOLKIT_LIBRARIES, WITH_DRIVER, for_arch, program, run_virtual

SPEECH = "host\ndevice -3| 2.50|ab  |z|0xff|1099511627776|1e-07%\n"
# A rehearsal cannot know what malloc will return, or what the host will write.
UNKNOWABLE = {"call", "exhaust_heap", "answer_the_host"}
BUILDS = {
    "language": ("language", DEFAULT_FLAGS),
    "language-debug": ("language", ("-G", SM_90A, "-cudart", "shared")),
    "language-relocatable": ("language", (*DEFAULT_FLAGS, "-rdc=true")),
    "language-sm75": ("language", for_arch(75)),
    "runtime": ("runtime_api", DEFAULT_FLAGS),
    "runtime-per-thread": ("runtime_api", (*DEFAULT_FLAGS, "--default-stream", "per-thread")),
    "driver": ("driver_api", ("-lcuda", "-lnvrtc", f"-Xlinker=-rpath,{TOOLKIT_LIBRARIES}")),
    "blas": ("blas", (*DEFAULT_FLAGS, "-lcublas")),
    "textures": ("textures", (*DEFAULT_FLAGS, "--extended-lambda")),
    "random": ("random", (SM_90A, "-lcurand", f"-Xlinker=-rpath,{TOOLKIT_LIBRARIES}")),
    "runtime-static": ("runtime_api", ("-O2", SM_90A)),
    "algorithms": ("algorithms", DEFAULT_FLAGS),
}


def output_of(build: str) -> str:
    return SPEECH if build.startswith("language") else ""


@pytest.mark.parametrize("build", BUILDS)
def test_results_are_right_under_the_checker(build):
    done = run_checked([program(*BUILDS[build])], device="t4" if build == "language-sm75" else "h100")
    assert (done.status, done.stdout, done.findings) == (0, output_of(build), []), done.stderr
    assert "does not support" not in done.stderr
    assert {launch["kernel"].split("(")[0] for launch in done.launches if launch["verdict"] != "clean"} <= UNKNOWABLE


@pytest.mark.gpu(arch=90)
@pytest.mark.parametrize("build", BUILDS)
def test_the_programs_expect_what_a_gpu_gives(build):
    done = run([program(*BUILDS[build])])
    assert done.status == 0 and done.stdout.endswith(output_of(build)), done.stdout


def test_ptx_for_an_older_gpu_runs_on_a_newer_model():
    done = run_virtual(program(*BUILDS["language-sm75"]), device="rtx4090")
    assert (done.status, done.stdout, done.stderr) == (0, SPEECH, "")


def test_a_failed_assertion_names_its_line():
    done = run_virtual(program("probe_calls", WITH_DRIVER), "assert")
    assert "probe_calls.cu:27: " in done.stderr
    assert "block: [0,0,0], thread: [0,0,0] Assertion `how != 'a'` failed.\n" in done.stderr

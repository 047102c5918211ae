"""What the virtual device cannot run is said, and never looks like a pass."""

import re

import pytest

from tests.harness import ASYNCCHECK, DEFAULT_FLAGS, ERROR_STATUS, SM_90A, gpu_arch, run, run_checked
from tests.virtual.common import for_arch, program, run_virtual

WITH_CUBLAS = (*DEFAULT_FLAGS, "-lcublas")
STRIPPED = ("-O2", SM_90A, "-Xlinker=--strip-all")
CUBIN_ONLY = ("-O2", "-gencode=arch=compute_90a,code=sm_90a", "-cudart", "shared")
without_gpu = pytest.mark.skipif(gpu_arch() is not None, reason="`auto` would choose the GPU")


def through_script(*command):
    return ["sh", "-c", '"$@"; exit 0', "sh", *command]


@pytest.mark.parametrize(("cause", "error"), [("hang", "cudaErrorLaunchTimeout"), ("null", "cudaErrorIllegalAddress")])
def test_a_hang_or_fault_ends_as_an_error(cause, error):
    done = run_virtual(program("trouble"), cause)
    assert done.stdout.endswith(f": {error}\n")
    assert "failed on the virtual device" in done.stderr


def test_an_unsupported_call_fails_and_is_named_once():
    done = run_virtual(program("trouble"), "share")
    assert done.stdout.endswith(": cudaErrorNotSupported\n")
    assert done.stderr == "asynccheck: the virtual device does not support cudaIpcGetMemHandle\n"


@pytest.mark.parametrize(
    ("call", "name"),
    [("share", "cudaIpcGetMemHandle"), ("rot", "cublasSrot"), ("complex-gemm", "cuBLAS products of complex")],
)
def test_an_unsupported_call_fails_the_run_and_is_repeated_once_at_its_end(call, name):
    done = run_checked(["sh", "-c", '"$@"; "$@"', "sh", program("unsupported", WITH_CUBLAS), call])
    assert (done.status, done.verdicts) == (126, ["clean", "clean"])
    assert done.stderr.count(f"the run failed: the virtual device does not support {name}") == 1


def test_a_failure_under_an_inner_wrapper_fails_the_outer_one():
    assert run_checked(through_script(ASYNCCHECK, "--device", "h100", program("trouble"), "share")).status == 126


def test_an_instruction_that_is_not_modelled_fails_the_run():
    done = run_checked([program("trouble"), "texture"])
    assert done.stdout.endswith(": cudaErrorNotSupported\n")
    assert done.status != 0
    assert "cannot run `sample(" in done.stderr and "txq." in done.stderr


def test_every_obstacle_is_named_before_the_start(tmp_path):
    assert run(["cc", "-shared", "-xc", "/dev/null", "-o", tmp_path / "libcufft.so"]).status == 0
    flags = (
        "-gencode=arch=compute_90a,code=sm_90a",
        "-Xlinker",
        "--no-as-needed,--strip-all",
        f"-L{tmp_path}",
        "-lcufft",
    )
    done = run_checked([program("trouble", flags), "nothing"])
    assert (done.status, done.stdout) == (126, "")
    for advice in ("-cudart shared", "libcufft.so", "-lineinfo"):
        assert advice in done.stderr


@pytest.mark.parametrize("options", [(), ("--check-only",)])
@pytest.mark.parametrize(("flags", "advice"), [(STRIPPED, "-cudart shared"), (CUBIN_ONLY, "-lineinfo")])
def test_a_script_cannot_hide_an_obstacle(flags, advice, options):
    done = run_checked(through_script(program("trouble", flags), "nothing"), *options)
    assert done.status != 0
    assert advice in done.stderr
    assert "cudaSuccess" not in done.stdout


def test_an_rpath_to_the_toolkit_does_not_bring_in_its_runtime(tmp_path):
    (tmp_path / "libcudart.so.13").write_text("the loader must never open this")
    flags = (*DEFAULT_FLAGS, "-Xlinker", "--disable-new-dtags,-rpath,$ORIGIN")
    app = tmp_path / "app"
    app.write_bytes(program("trouble", flags).read_bytes())
    app.chmod(0o700)
    done = run_checked(through_script(app, "nothing"))
    assert (done.status, done.stdout, done.verdicts) == (0, "NVIDIA H100 80GB HBM3: cudaSuccess\n", ["clean"])


@without_gpu
@pytest.mark.parametrize(("flags", "product"), [(DEFAULT_FLAGS, "H100"), (for_arch(80), "A100")])
def test_auto_picks_the_model_that_the_program_was_built_for(flags, product):
    done = run_checked([program("trouble", flags), "nothing"], device="auto")
    assert done.status == 0
    assert product in done.stdout and product in done.stderr


def test_code_for_a_newer_gpu_is_an_obstacle():
    done = run_checked([program("trouble"), "nothing"], device="a100")
    assert (done.status, done.stdout) == (126, "")
    assert "-arch=sm_80" in done.stderr


def test_check_only_does_not_trust_what_a_skipped_kernel_may_have_written():
    done = run_checked([program("trouble"), "index-from-kernel"], "--check-only")
    assert (done.status, done.verdicts) == (0, ["clean", "partial"])


def test_check_only_trusts_what_the_host_has_written_since():
    done = run_checked([program("trouble"), "index-from-host"], "--check-only")
    assert (done.status, done.rules) == (ERROR_STATUS, ["global-out-of-bounds"])


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_inspect_names_the_calls_that_would_be_refused_and_no_others(runtime):
    done = run([ASYNCCHECK, "inspect", program("trouble", ("-O2", SM_90A, "-cudart", runtime))])
    assert re.findall(r"on a virtual device: it calls (\w+)", done.stdout) == ["cudaIpcGetMemHandle"]


def test_inspect_names_the_obstacles_that_a_run_would():
    stripped = program("trouble", STRIPPED)
    [obstacle] = re.findall(r"on a virtual device: (.*)", run([ASYNCCHECK, "inspect", stripped]).stdout)
    assert obstacle in run_checked([stripped, "nothing"]).stderr

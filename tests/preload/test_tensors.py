"""The bounds of a caching allocator's tensors, with a stand-in for PyTorch's. tests/python has the real one."""

from pathlib import Path

import pytest

from tests.harness import DEFAULT_FLAGS, ERROR_STATUS, compile_cuda, run_checked

PROGRAMS = Path(__file__).parent / "programs"
SCENARIOS = {
    "overrun": "global-out-of-bounds",
    "use_after_free": "global-out-of-bounds",
    "reused_and_unwritten": "global-uninitialized",
    "copy_into_the_next": "global-out-of-bounds",
    "indices_from_one": "global-out-of-bounds",
    "captured": "global-out-of-bounds",
}


def check(folder, scenario, *library_flags, env=None):
    flags = [*DEFAULT_FLAGS, "-shared", "-Xcompiler=-fPIC", "-Xlinker=-soname,libc10_cuda.so"]
    usual = compile_cuda(PROGRAMS / "c10_cuda.cu", flags, ".so")
    (folder / "libc10_cuda.so").unlink(missing_ok=True)
    (folder / "libc10_cuda.so").symlink_to(compile_cuda(PROGRAMS / "c10_cuda.cu", [*flags, *library_flags], ".so"))
    program = compile_cuda(PROGRAMS / "tensors.cu", [*DEFAULT_FLAGS, str(usual)])
    return run_checked([program, scenario], env={"LD_LIBRARY_PATH": str(folder), **(env or {})})


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_mistake_is_reported_and_its_fix_is_not(scenario, tmp_path):
    fixed, faulty = check(tmp_path, scenario, env={"FIXED": "1"}), check(tmp_path, scenario)
    assert (fixed.status, fixed.rules, fixed.stdout) == (0, [], "done\n"), fixed.stderr
    assert set(fixed.verdicts) <= {"partial" if scenario == "indices_from_one" else "clean"}
    assert (faulty.status, faulty.rules) == (ERROR_STATUS, [SCENARIOS[scenario]]), faulty.stderr


@pytest.mark.parametrize("flag", ["-DOTHER_LAYOUT", "-Xlinker=--strip-all,--version-script={script}"])
def test_an_unknown_version_costs_the_bounds_and_says_so_once(flag, tmp_path):
    done = check(tmp_path, "overrun", flag.format(script=PROGRAMS / "c10_cuda.map"))
    assert (done.status, done.rules, done.stdout) == (0, [], "done\n"), done.stderr
    assert done.stderr.count("allocator cannot be followed") == 1

"""The host comes to no harm: threads, forks, exits, sanitizers, and programs that never use CUDA."""

import re
import sys

import pytest

from tests.harness import BUILD, ERROR_STATUS, LIBRARY, NO_AUDIT, ROOT, run, run_preloaded
from tests.preload.common import GPU, PROGRAMS, VIRTUAL, compiler_file, environment, everywhere, play, program, summary


@everywhere
@pytest.mark.parametrize("env", [{}, NO_AUDIT], ids=["audited", "fast-path"])
def test_many_threads(env, device):
    done = play("processes", "many_threads", device, env)
    assert (summary(done)["clean"], summary(done)["hazard"]) == (512, 128)
    assert sorted(done.verdicts) == ["clean", "hazard"]


@pytest.mark.gpu(arch=90)
def test_cupti_is_detached_between_new_shapes_and_records_each():
    done = play("processes", "cupti_rests", "gpu", NO_AUDIT)
    assert {record["launch"] for record in done.of_type("cupti")} == {launch["id"] for launch in done.launches}
    assert done.status == 0 and len(done.launches) > 4


def test_many_threads_under_thread_sanitizer():
    preloaded = f"{compiler_file('libtsan.so')}:{BUILD / 'threaded' / LIBRARY.name}"
    assert play("processes", "many_threads", env={"LD_PRELOAD": preloaded, **NO_AUDIT}).status == ERROR_STATUS


@pytest.mark.parametrize("device", ["virtual", GPU])
@pytest.mark.parametrize(("scenario", "status"), [("exit_while_launching", 0), ("fork_while_launching", ERROR_STATUS)])
def test_ends_while_other_threads_launch(scenario, status, device):
    done = play("processes", scenario, device, NO_AUDIT)
    assert done.status == status and len(done.of_type("run")) == 1


@pytest.mark.parametrize("device", ["virtual", GPU])
def test_launch_that_an_exit_handler_waits_for_is_checked(device):
    done = play("processes", "worker_joined_at_exit", device)
    assert (done.status, done.rules, done.stdout) == (ERROR_STATUS, ["misaligned"], "done\n")


@everywhere
def test_child_has_its_own_log_and_status(device):
    done = play("processes", "fork_before_cuda", device)
    assert done.status == 0 and sorted(record["errors"] for record in done.of_type("summary")) == [0, 1]


@pytest.mark.parametrize("device", ["virtual", GPU])
def test_launch_from_a_small_stack(device):
    assert play("processes", "small_stack", device).rules == ["misaligned"]


@pytest.mark.parametrize("device", ["virtual", GPU])
def test_library_that_is_closed_and_opened_again(device):
    host = """
import _ctypes, ctypes, sys
for offset in 0, 1, 4, 2:
    plugin = ctypes.CDLL(sys.argv[1])
    print(plugin.launch_at(offset))
    _ctypes.dlclose(plugin._handle)
"""
    plugin = program("plugin", device, "-shared", "-Xcompiler=-fPIC", suffix=".so")
    done = run_preloaded([sys.executable, "-c", host, plugin], environment(device))
    assert (done.stdout.split(), done.status) == (["0", "716", "0", "716"], ERROR_STATUS), done.stderr


def test_host_built_with_address_sanitizer():
    host = program("launches", "virtual", "-Xcompiler=-fsanitize=address")
    done = run_preloaded([host, "misaligned"], VIRTUAL | {"LSAN_OPTIONS": "detect_leaks=0"})
    assert (done.status, done.rules) == (ERROR_STATUS, ["misaligned"]), done.stderr


def compile_c(name, output, *flags):
    assert run(["cc", "-D_GNU_SOURCE", PROGRAMS / name, *flags, "-o", output, "-ldl"]).status == 0
    return output


def test_programs_without_cuda_notice_nothing(tmp_path):
    library = compile_c("next_from_library.c", tmp_path / "libnext.so", "-shared", "-fPIC")
    asks = f"import ctypes; print(ctypes.CDLL({str(library)!r}, ctypes.RTLD_GLOBAL).finds_itself())"
    commands = [
        [compile_c("no_cuda.c", tmp_path / "no_cuda")],
        [sys.executable, "-c", asks],
        ["bash", "-c", "(echo a; exit 0) | cat; exit 5"],
    ]
    for command in commands:
        native, checked = run(command), run_preloaded(command, {"ASYNCCHECK_STRICT": "1"})
        assert native.stdout and checked == native


def test_exports_only_its_hooks_and_needs_only_the_c_library():
    exports = {line.split()[-1] for line in run(["nm", "-D", "--defined-only", LIBRARY]).stdout.splitlines()}
    rows = [
        "cc",
        "-E",
        "-P",
        f"-I{ROOT}",
        "-DHOOK_VARIANT(name,...)=ROW(name,)",
        "-xc",
        ROOT / "preload/hooks/hooks.def",
    ]
    hooks = set(re.findall(r"ROW\((\w+) ?,", run(rows).stdout + (ROOT / "preload/hooks/toolkit.c").read_text()))
    own = {f"asynccheck_api_{name}" for name in ("label", "pause", "resume", "error_count", "touch_guarded")}
    own |= {f"asynccheck_api_pool_{name}" for name in ("thread", "segment", "block", "free")}
    own |= {"nvJitLinkCreate", "__nvJitLinkCreate_13_0"}
    assert exports - hooks == own | {"dlsym", "_exit", "_Exit", "__asan_default_options"}
    needed = re.findall(r"NEEDED.*\[(.*?)[.-]", run(["readelf", "-d", LIBRARY]).stdout)
    assert set(needed) <= {"libc", "libm", "libdl", "libpthread", "ld"}

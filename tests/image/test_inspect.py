"""`asynccheck inspect`."""

import pytest

from tests.harness import ASYNCCHECK, run
from tests.image.helpers import cubin, fatbin, linked_program, many_architectures

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"


def inspect(*files):
    return run([ASYNCCHECK, "inspect", *files])


def test_a_program_lists_each_kernel():
    done = inspect(linked_program("-arch=sm_90", "-lineinfo"))
    assert (done.status, done.stderr) == (0, "")
    assert "first\n  sm_90: can be rehearsed (" in done.stdout
    assert "256 bytes of static shared memory" in done.stdout
    assert done.stdout.endswith("2 kernels: 2 can be rehearsed\n")


def test_a_cubin_without_ptx_names_the_flag():
    done = inspect(cubin("-arch=sm_90"))
    assert done.status == 0
    assert "second\n  sm_90: cannot be rehearsed: no PTX for its sm_90 code; build it again with" in done.stdout


def test_architectures_without_ptx_and_missing_lines_are_pointed_out():
    listing = inspect(many_architectures()).stdout
    assert "sm_90: can be rehearsed; no source lines" in listing
    assert "sm_75: cannot be rehearsed" in listing
    assert "help: build with -lineinfo" in listing


def test_ptx_with_an_unknown_instruction_and_a_broken_kernel(tmp_path):
    path = tmp_path / "k.ptx"
    path.write_text(HEADER + ".entry _Z3oddv() { frobnicate.b32; ret; }\n.entry broken() { bra 1; }", newline="\r\n")
    done = inspect(path)
    assert done.status == 1
    assert "odd()\n  sm_90: can be rehearsed in part: `frobnicate.b32` is not modelled" in done.stdout
    assert "broken\n  sm_90: cannot be rehearsed: cannot parse the PTX at line 5" in done.stdout


def test_a_program_without_kernels_says_so():
    done = inspect("/bin/sh")
    assert done.status == 0
    assert "no kernels" in done.stdout


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (lambda: b"", 2, "empty"),
        (lambda: b"hello", 2, "not a fatbin, a cubin or PTX"),
        (lambda: HEADER.encode("utf-16"), 2, "UTF-16"),
        (lambda: fatbin("-arch=sm_90", "-lineinfo").read_bytes()[:500], 2, "cut short"),
        (lambda: cubin("-arch=sm_90").read_bytes()[:500], 2, "cut short"),
        (lambda: fatbin("-arch=sm_90", "-lineinfo").read_bytes().replace(b"\x28\xb5\x2f", b"bad"), 1, "decompress"),
        (lambda: (HEADER + ".entry k() {").encode(), 1, "line 4"),
        (lambda: bytes.fromhex("b1436246 01000000") + b"A" * 16, 2, "not a fatbin"),
    ],
    ids=["empty", "text", "utf-16", "cut fatbin", "cut cubin", "corrupt entry", "cut ptx", "wrapper in a file"],
)
def test_bad_input_gets_one_clear_line(tmp_path, content, status, cause):
    path = tmp_path / "input"
    path.write_bytes(content())
    done = inspect(path)
    assert done.status == status
    assert cause in done.stderr
    assert done.stderr.count("\n") == 1

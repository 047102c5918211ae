"""`asynccheck inspect --dump`."""

from __future__ import annotations

from pathlib import Path

from tests.harness import ASYNCCHECK, Run, run

# The address of the store is in the slice. The product that it stores decides nothing.
KERNEL = """
.version 8.0
.target sm_90
.address_size 64
.entry square(.param .u64 out, .param .f32 value) {
    .reg .b32 %r1;
    .reg .b64 %rd<4>;
    .reg .f32 %f<3>;
    ld.param.u64 %rd1, [out];
    ld.param.f32 %f1, [value];
    mov.u32 %r1, %tid.x;
    mad.wide.u32 %rd2, %r1, 4, %rd1;
    mul.f32\t%f2, %f1, %f1;
    st.global.f32 /* \x1b[2J */ [%rd2], %f2;
    ret;
}
"""


def inspect(folder: Path, text: str, *options: str) -> Run:
    (folder / "k.ptx").write_text(text)
    return run([ASYNCCHECK, "inspect", folder / "k.ptx", *options])


def test_the_dump_marks_the_slice_and_is_safe_for_a_terminal(tmp_path):
    done = inspect(tmp_path, KERNEL, "--dump")
    assert (done.status, done.stderr) == (0, "")
    lines = done.stdout.splitlines()
    marks = {name: [line[0] for line in lines if name in line] for name in ("mad.wide.u32", "mul.f32", "st.global.f32")}
    assert marks == {"mad.wide.u32": ["*"], "mul.f32": [" "], "st.global.f32": ["*"]}
    assert "\x1b" not in done.stdout and "\\x09" not in done.stdout


def test_the_dump_only_adds_to_the_list_and_passes_over_a_broken_kernel(tmp_path):
    text = KERNEL + ".entry broken() { bra 1; }"
    plain, dumped = inspect(tmp_path, text), inspect(tmp_path, text, "--dump")
    assert (plain.status, dumped.status) == (1, 1) and "mul.f32" not in plain.stdout
    assert set(plain.stdout.splitlines()) < set(dumped.stdout.splitlines())

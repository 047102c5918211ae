"""What the engine reads from the images that nvcc really makes."""

import pytest

from tests.image.helpers import ELSEWHERE, KERNELS, cubin, fatbin, gencode, linked_program, many_architectures, probe


def marked(mark, source=KERNELS):
    return [source.name, 1 + [line.endswith(f"// {mark}") for line in source.read_text().splitlines()].index(True)]


def frames(image, function, mnemonic):
    return next(frames for text, *frames in image["functions"][function]["insns"] if text.startswith(mnemonic))


def assert_inlined_frames(image):
    for kernel in ("first", "second"):
        assert frames(image, kernel, "ld.global") == [
            [*marked("INNER"), "_Z5innerPKi"],
            [*marked("OUTER"), "_Z5outerPKi"],
            [*marked(kernel.upper()), None],
        ]


@pytest.mark.parametrize(
    ("device", "state", "target"),
    [
        (70, "no code", "0"),
        (75, "no ptx", "0"),
        (80, "ptx", "80"),
        (89, "ptx", "80"),
        (90, "ptx", "90a"),
        (100, "ptx", "90"),
    ],
)
def test_the_ptx_is_that_of_the_code_that_would_run(device, state, target):
    [image] = probe(device, many_architectures())
    assert (image["state"], f"{image['arch']}{'a' * image['specific']}") == (state, target)


@pytest.mark.parametrize(
    ("flags", "state", "target"),
    [
        ([gencode("80", "sm_90", "compute_80")], "ptx", 80),
        ([gencode("80", "sm_90", "compute_80"), "-Xfatbin=-compress-all"], "ptx", 80),
        ([gencode("80", "sm_90a", "compute_80")], "ptx", 80),
        ([gencode("80", "sm_90"), "-lineinfo"], "ptx", 80),
        ([gencode("80", "sm_90")], "no ptx", 0),
    ],
)
def test_code_built_from_older_ptx_is_not_taken_for_the_devices_own_ptx(flags, state, target):
    [image] = probe(90, fatbin(*flags, gencode("90", "compute_90")))
    assert (image["state"], image["arch"]) == (state, target)


def test_ptx_for_another_target_is_not_used_and_the_flag_is_named():
    [image] = probe(90, fatbin(gencode("90a", "sm_90a"), gencode("90", "compute_90")))
    assert image["state"] == "no ptx"
    assert "-lineinfo" in image["why"]
    assert "sm_90a" in image["why"]


@pytest.mark.parametrize(
    ("arch", "build"),
    [
        (90, lambda: fatbin("-arch=sm_90", "-lineinfo")),
        (90, lambda: fatbin(gencode("90", "sm_90"), "-lineinfo", "-Xfatbin=-compress-all")),
        (90, lambda: cubin("-arch=sm_90a", "-lineinfo")),
        (80, lambda: cubin("-arch=sm_80", "-lineinfo")),
    ],
    ids=["ptx", "compressed cubin", "cubin", "sm_80 cubin"],
)
def test_source_lines_have_their_inlined_frames(arch, build):
    assert_inlined_frames(probe(arch, build())[0])


def test_a_debug_cubin_has_source_lines():
    [image] = probe(90, cubin("-arch=sm_90", "-G"))
    assert frames(image, "first", "ld.u32")[0][:2] == marked("INNER")


@pytest.mark.parametrize("code", ["-arch=sm_90", gencode("90", "sm_90")])
def test_separately_compiled_units_are_linked(code):
    [image] = probe(90, linked_program(code, "-lineinfo"))
    assert_inlined_frames(image)
    assert frames(image, "_Z9elsewherei", "st.shared") == [[*marked("ELSEWHERE", ELSEWHERE), None]]
    assert list(image["functions"]["second"]["layout"]["offsets"]) == ["staged"]


@pytest.mark.parametrize("arch", [80, 90])
def test_resources(arch):
    [image] = probe(arch, cubin(f"-arch=sm_{arch}", "-lineinfo"))
    first, second = (image["functions"][kernel]["resources"] for kernel in ("first", "second"))
    assert 4 <= first["registers"] <= 16
    assert (first["barriers"], first["local"], first["shared"]) == (1, 0, 256)
    assert (second["barriers"], second["shared"]) == (0, 0)

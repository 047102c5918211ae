"""The programs in kernels/: correct variants are right and clean, and each faulty one gets its rule."""

import re

import pytest

from tests.harness import BUILD, ROOT, gpu_arch, run, run_checked, run_preloaded

MOST_FINDINGS = 3
PROGRAMS = sorted(source.stem for source in ROOT.glob("kernels/*.cu"))
DEVICES = ["virtual", pytest.param("gpu", marks=pytest.mark.gpu)]


def device_for(program, device):
    """The virtual device, or the GPU if it is the one that the program is built for."""
    arch, model = (100, "b200") if program.name == "tcgen05_gemm" else (90, "h100")
    if device == "gpu" and gpu_arch() != arch:
        pytest.skip(f"needs an sm_{arch} GPU")
    return device if device == "gpu" else model


def variants(correct):
    for program in PROGRAMS:
        for line in run([BUILD / "kernels" / program, "--list"]).stdout.splitlines():
            name, rule = line.split()[:2]
            if (rule == "correct") == correct:
                details = () if correct else (rule, "may hang" in line)
                yield pytest.param(BUILD / "kernels" / program, name, *details, id=name)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("program", "variant"), list(variants(correct=True)))
def test_correct_variant(program, variant, device):
    done = run_checked([program, variant], device=device_for(program, device))
    assert (done.status, done.stdout) == (0, f"{variant}: right\n"), done.stderr
    assert (done.rules, done.verdicts) == ([], ["clean"]), done.stderr


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("program", "variant", "rule", "may_hang"), list(variants(correct=False)))
def test_faulty_variant(program, variant, rule, may_hang, device):
    if may_hang and device == "gpu":
        pytest.skip("might hang the GPU")
    done = run_checked([program, variant], device=device_for(program, device))
    assert rule in done.rules, done.stderr
    assert len(done.rules) <= MOST_FINDINGS, done.stderr


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("offset", [2, 4, 8])
def test_misaligned_gemm_is_refused_and_the_process_goes_on(offset, device):
    arguments = ["offset=0", "staged", f"offset={offset}", "staged", "offset=16", "staged"]
    if device_for(BUILD / "kernels/gemm", device) == "gpu":
        done = run_preloaded([BUILD / "kernels/gemm-static", *arguments])
        assert len(done.of_type("cupti")) == 2
    else:
        done = run_checked([BUILD / "kernels/gemm", *arguments])
    assert done.stdout == "staged: right\nstaged: cudaErrorMisalignedAddress\nstaged: right\n", done.stderr
    assert (done.rules, done.verdicts) == (["misaligned"], ["clean", "hazard", "clean"]), done.stderr
    assert "16" in done.findings[0]["message"]
    source = (ROOT / "kernels/gemm.cu").read_text().splitlines()
    for instruction in "cp.async", "ldmatrix":
        [site] = [site for site in done.findings[0]["sites"] if instruction in site["ptx"]]
        assert instruction in source[site["line"] - 1]
        assert re.search(rf"\b{site['line']}\b", done.stderr)


@pytest.mark.parametrize("arguments", [[], ["stagd"], ["m=100", "staged"], ["m=x", "staged"], ["staged", "m=128"]])
def test_bad_arguments_get_the_usage(arguments):
    done = run([BUILD / "kernels/gemm", *arguments])
    assert (done.status, done.stdout) == (2, "")
    assert "m=256, a multiple of 128" in done.stderr

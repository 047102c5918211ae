"""Each example that `asynccheck explain` shows breaks its rule and no other, and is clean once corrected."""

import re

import pytest

from tests.harness import BLACKWELL_FLAGS, DEFAULT_FLAGS, ROOT, compile_cuda, gpu_arch, run_checked

RULES = re.findall(r'^RULE\(\w+,\s*"([a-z-]+)"', (ROOT / "engine/rules/rules.def").read_text(), re.M)

BLACKWELL_RULES = {"tensor-memory", "cancel-misuse"}


def run_example(rule, faulty, device="auto"):
    arch, flags = (100, BLACKWELL_FLAGS) if rule in BLACKWELL_RULES else (90, DEFAULT_FLAGS)
    if device == "gpu" and gpu_arch() != arch:
        pytest.skip(f"needs an sm_{arch} GPU")
    program = compile_cuda(ROOT / f"kernels/examples/{rule}.cu", [*flags, f"-DFAULTY={int(faulty)}"])
    return run_checked([program], *(["--leaks"] if rule == "leak" else []), device=device)


@pytest.mark.parametrize("rule", RULES)
def test_faulty_example_breaks_its_rule(rule):
    done = run_example(rule, faulty=True)
    assert set(done.rules) == {rule}, done.stderr


@pytest.mark.parametrize("device", ["auto", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("rule", RULES)
def test_corrected_example_is_clean(rule, device):
    done = run_example(rule, faulty=False, device=device)
    assert (done.status, done.rules, done.verdicts) == (0, [], ["clean"]), done.stderr


def test_every_rule_is_in_the_manual():
    assert sorted(re.findall(r"^### (.*)", (ROOT / "docs/rules.md").read_text(), re.M)) == sorted(RULES)

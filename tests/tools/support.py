"""What the tests of the command share."""

from __future__ import annotations

import re
from pathlib import Path

from tests.harness import BUILD, DEFAULT_FLAGS, ROOT, compile_cuda, run

STEPS_SOURCE = Path(__file__).parent / "programs" / "steps.cu"


def steps() -> Path:
    return compile_cuda(STEPS_SOURCE, [*DEFAULT_FLAGS, "-g"])


def steps_library() -> Path:
    return compile_cuda(STEPS_SOURCE, [*DEFAULT_FLAGS, "-shared", "-Xcompiler", "-fPIC"], ".so")


def documented(page: str, language: str) -> str:
    """The first block of code in that language on a page of the manual, so that recipes are tested as written."""
    block = re.search(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    assert block
    return block[1]


def make(*arguments: str) -> None:
    """`-o all`: other tests are using the build, so it must not be remade."""
    done = run(["make", "-o", "all", f"BUILD={BUILD}", "MAKE=make -o all", *arguments], {"MAKEFLAGS": ""}, cwd=ROOT)
    assert done.status == 0, done.stderr

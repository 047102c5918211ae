"""What the end-to-end tests share: compiling CUDA programs, and running them with and without the checker."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILD = (ROOT / os.environ.get("TEST_BUILD", "build")).resolve()
ASYNCCHECK = BUILD / "asynccheck"
LIBRARY = BUILD / "libasynccheck.so"
NVCC = os.environ.get("NVCC", "nvcc")

SM_90A = "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"
DEFAULT_FLAGS = ("-O2", "-lineinfo", SM_90A, "-cudart", "shared")
BLACKWELL_FLAGS = ("-O2", "-lineinfo", "-gencode=arch=compute_100a,code=[sm_100a,compute_100a]", "-cudart", "shared")
ERROR_STATUS = 66
TIMEOUT_SECONDS = 120

# Every hit in the verdict cache is rehearsed and compared, unless a test adds this to its environment. That is for
# tests of the fast path of a launch, and for those that count rehearsals.
AUDIT = "ASYNCCHECK_INTERNAL_AUDIT"
NO_AUDIT = {AUDIT: "0"}

# No verdict is kept on disk, unless TEST_CACHE names a folder for all tests to share.
DISK_CACHE = (
    {"ASYNCCHECK_CACHE_DIR": os.environ["TEST_CACHE"]} if "TEST_CACHE" in os.environ else {"ASYNCCHECK_CACHE_SIZE": "0"}
)

Record = dict[str, Any]


@dataclass
class Run:
    """A finished process, and the records of the logs that it and its children wrote."""

    status: int
    stdout: str
    stderr: str
    records: list[Record] = field(default_factory=list, repr=False)

    def of_type(self, kind: str) -> list[Record]:
        return [record for record in self.records if record["type"] == kind]

    @property
    def launches(self) -> list[Record]:
        return self.of_type("launch")

    @property
    def findings(self) -> list[Record]:
        return self.of_type("finding")

    @property
    def rules(self) -> list[str]:
        return [finding["rule"] for finding in self.findings]

    @property
    def verdicts(self) -> list[str]:
        return [launch["verdict"] for launch in self.launches]


@functools.cache
def gpu_arch() -> int | None:
    """The first GPU's compute capability (90 for an H100), or None without a GPU."""
    if not shutil.which("nvidia-smi"):
        return None
    answer = run(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"])
    return int(answer.stdout.split()[0].replace(".", "")) if answer.status == 0 and answer.stdout.strip() else None


def _with_headers(source: Path) -> list[Path]:
    files = [source]
    for file in files:
        for name in re.findall(r'^#include ["<](.+)[">]', file.read_text(errors="replace"), re.M):
            places = [(folder / name).resolve() for folder in (file.parent, ROOT, ROOT / "include")]
            files.extend(place for place in places if place.is_file() and place not in files)
    return files


def compile_cuda(source: Path, flags: Sequence[str] = DEFAULT_FLAGS, suffix: str = "") -> Path:
    """Runs nvcc, unless this source and its headers have been compiled with these flags before."""
    source = source.resolve()
    inputs = [NVCC, str(source), *flags, *(path.read_bytes() for path in _with_headers(source))]
    output = BUILD / "cuda-cache" / f"{source.stem}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}{suffix}"
    output.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{output}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            draft = output.with_name(f"draft-{output.name}")
            subprocess.run([NVCC, "-std=c++17", f"-I{ROOT / 'include'}", source, *flags, "-o", draft], check=True)
            draft.rename(output)
    return output


def read_logs(folder: Path) -> list[Record]:
    return [json.loads(line) for log in sorted(folder.rglob("*.jsonl")) for line in log.read_text().splitlines()]


def run(
    command: Sequence[object],
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT_SECONDS,
    cwd: Path | None = None,
) -> Run:
    """Runs a command as it is. `env` adds to the environment, from which the user's own settings are dropped."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ASYNCCHECK_")}
    with subprocess.Popen(
        [str(word) for word in command],
        env={**inherited, AUDIT: "1", **DISK_CACHE, **(env or {})},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    assert "cache audit failed" not in stdout + stderr, stdout + stderr
    return Run(process.returncode, stdout, stderr)


def _run_logged(command: Sequence[object], env: Mapping[str, str], timeout: float) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        logs = Path(folder, "logs")
        logs.mkdir()
        done = run(command, {"ASYNCCHECK_LOG": f"{logs}/%p.jsonl", "XDG_STATE_HOME": folder, **env}, timeout)
        done.records = read_logs(logs)
    return done


def run_preloaded(
    command: Sequence[object], env: Mapping[str, str] | None = None, timeout: float = TIMEOUT_SECONDS
) -> Run:
    """Runs a command under bare LD_PRELOAD."""
    return _run_logged(command, {"LD_PRELOAD": str(LIBRARY), **(env or {})}, timeout)


def run_checked(
    command: Sequence[object],
    *options: str,
    device: str = "h100",
    env: Mapping[str, str] | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> Run:
    """Runs a command under the wrapper, on a virtual device or on "gpu"."""
    return _run_logged([ASYNCCHECK, "--device", device, *options, "--", *command], env or {}, timeout)

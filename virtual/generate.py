#!/usr/bin/env python3
"""Writes the C that completes a stand-in library, from the toolkit's headers and the real library's symbols.

In order of preference, a symbol that the hand-written objects lack becomes: what its row in --forwarded says; in the
runtime, a call of its twin in --driver; a call of its plain form on the per-thread stream, if it ends in _ptsz or
_ptds; or a refusal.

A row is `NAME OTHER`, which passes all arguments on to OTHER, or `NAME(a, b) = EXPRESSION`, which names them for an
expression in C. On either side, `...` stands for all the arguments.
"""

import argparse
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PER_THREAD = re.compile(r"_pt(sz|ds)$")
NOT_SUPPORTED = {"cuda": "CUDA_ERROR_NOT_SUPPORTED", "cudart": "runtime_end(cudaErrorNotSupported)"}
HEADERS = {
    "cuda": ["cuda.h", "cudaProfiler.h", "virtual/driver/work/work.h"],
    "cudart": ["cuda_runtime_api.h", "cuda_profiler_api.h", "cudaProfiler.h", "virtual/runtime/runtime.h"],
    "cublas": ["cublas_v2.h"],
}


@dataclass
class Prototype:
    result: str
    params: list[str]

    @property
    def arguments(self) -> list[str]:
        return [re.findall(r"\w+", param)[-1] for param in self.params if param != "void"]

    def define(self, name: str, expression: str) -> str:
        return f"{self.result} {name}({', '.join(self.params)}) {{ return {expression}; }}"


def output_of(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def functions_in(*nm_arguments: str | Path) -> set[str]:
    return set(re.findall(r" T (\w+)", output_of("nm", "--defined-only", *nm_arguments)))


def prototypes_in(header: str) -> dict[str, Prototype]:
    found = re.findall(r"\b(CUresult|cudaError_t)\s+(cu\w+)\s*\(([^()]*)\)\s*;", header)
    return {name: Prototype(result, [" ".join(p.split()) for p in params.split(",")]) for result, name, params in found}


def forward(row: str, prototype: Prototype) -> str:
    name, named, rest = re.findall(r"^(\w+)(?:\(([^)]*)\))?(?: =)? *(.*)", row)[0]
    arguments = prototype.arguments if named in ("", "...") else named.split(", ")
    call = rest if "(" in rest else f"{rest or name.replace('cuda', 'cu', 1)}(...)"
    call = call.replace("...", ", ".join(arguments))
    if name.startswith("cuda"):
        call = f"KERNEL_CALL(given, {call})" if "kernel" in named else f"RUNTIME_CALL({call})"
        arguments = ["given" if named and argument == "kernel" else argument for argument in arguments]
    params = [re.sub(r"\w+$", argument, param) for param, argument in zip(prototype.params, arguments, strict=False)]
    return Prototype(prototype.result, params or ["void"]).define(name, call)


def twins_in(driver: Path) -> set[str]:
    """The runtime's names for the calls that the driver's generated C does not refuse, but for one refused by hand."""
    text = driver.read_text()
    served = set(re.findall(r"void entry_(\w+)", text)) - set(re.findall(r"refuse_(\w+)", text))
    return {re.sub(r"^cu(\w+?)(_v\d)?$", r"cuda\1", name) for name in served - {"cuGetExportTable"}}


def per_thread(name: str, plain: str, prototype: Prototype) -> str:
    arguments = [
        f"{argument} ?: CU_STREAM_PER_THREAD" if re.match(r"(CUstream|cudaStream_t) \w", param) else argument
        for param, argument in zip(prototype.params, prototype.arguments, strict=False)
    ]
    return prototype.define(name, f"{plain}({', '.join(arguments)})")


def refusal(name: str, library: str) -> str:
    status = NOT_SUPPORTED.get(library, "CUBLAS_STATUS_NOT_SUPPORTED")
    spoken = re.sub(r"(_v\d)?(_pt(sz|ds))?$", "", name)
    body = f'static atomic_flag once; notice_unsupported(&once, "{spoken}"); return {status};'
    declaration = f'int refuse_{name}(void) __asm__("{name}") __attribute__((section(REFUSALS_SECTION)));'
    return f"{declaration}\nint refuse_{name}(void) {{ {body} }}"


def error_names(header: str, pattern: str) -> Iterator[str]:
    yield "const struct error_name error_names[] = {"
    yield from (f'    {{{name}, "{name}"}},' for name in re.findall(rf"\b({pattern}) *= *\d", header))
    yield "    {0, NULL}};"


def entry_points(typedefs: str, symbols: set[str]) -> Iterator[str]:
    """The header has a type for each version of a function, and the Nth version's symbol ends in _vN."""
    versions: dict[str, set[int]] = {}
    for name, version in re.findall(r"\*PFN_(cu\w+?)_v(\d+)\)", typedefs):
        versions.setdefault(name, set()).add(int(version))
    yield from (f'void entry_{symbol}(void) __asm__("{symbol}");' for symbol in sorted(symbols))
    yield "const struct entry_point entry_points[] = {"
    for name, since in sorted(versions.items()):
        for number, version in enumerate(sorted(since), 1):
            plain = f"{name}_v{number}" if number > 1 else name
            if plain in symbols:
                threaded = next((plain + end for end in ("_ptsz", "_ptds") if plain + end in symbols), plain)
                yield f'    {{"{name}", {version}, entry_{plain}, entry_{threaded}}},'
    yield "    {NULL, 0, NULL, NULL}};"


def generate(options: argparse.Namespace) -> Iterator[str]:
    library, include = options.library, options.toolkit / "include"
    includes = "".join(
        f'#include "{name}"\n'
        for name in [*HEADERS[library], "virtual/notice.h", "virtual/protocol.h", "virtual/generated.h"]
    )
    header = output_of(*options.cc.split(), "-E", "-P", "-I.", f"-I{include}", "-xc", "-", stdin=includes)
    prototypes = prototypes_in(header)
    written = functions_in(*options.objects)
    real = functions_in("-D", options.real)
    lines = options.forwarded.read_text().splitlines() if options.forwarded else []
    twins = sorted(twins_in(options.driver) & prototypes.keys()) if options.driver else []
    forwarded = {match[0]: row for row in twins + lines if (match := re.match(r"\w+", row))}
    yield includes
    for name in sorted(real - written):
        plain = PER_THREAD.sub("", name)
        if name in forwarded:
            yield forward(forwarded[name], prototypes[name])
        elif plain != name and plain in prototypes and (plain in written or plain in forwarded):
            yield per_thread(name, plain, prototypes[plain])
        else:
            yield refusal(name, library)
    if library == "cuda":
        yield from error_names(header, r"CUDA_(?:SUCCESS|ERROR_\w+)")
        yield from entry_points((include / "cudaTypedefs.h").read_text(), real | written)
    else:
        yield from error_names(header, r"cudaSuccess|cudaError\w+" if library == "cudart" else r"CUBLAS_STATUS_\w+")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=HEADERS)
    parser.add_argument("objects", nargs="+", type=Path, help="the hand-written part")
    parser.add_argument("--cc", required=True)
    parser.add_argument("--toolkit", required=True, type=Path)
    parser.add_argument("--real", required=True, type=Path, help="NVIDIA's library, or its stub")
    parser.add_argument("--forwarded", type=Path)
    parser.add_argument("--driver", type=Path, help="the C that was generated for the driver")
    print("\n".join(generate(parser.parse_args())))


if __name__ == "__main__":
    main()

"""A form is a few lines of PTX under test. Its kernel gives each thread one row of operands and stores the results."""

import functools
import itertools
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tests.differential.device import Device, DriverError
from tests.differential.operands import operand_rows, width

SOURCES = ("%a", "%b", "%c", "%d", "%e")
RESULTS = ("%w", "%x", "%y", "%z")
BLOCK = (16, 4, 2)
BLOCK_THREADS = 128
SCRATCH_BYTES = 32
DYNAMIC_SHARED_BYTES = 48
FORMS_PER_MODULE = 64
HOPPER = ".version 8.5\n.target sm_90"


@dataclass(frozen=True)
class Form:
    """Besides its sources and results, a body may use the registers and variables that `kernel_text` declares."""

    name: str
    results: tuple[str, ...]
    sources: tuple[str, ...]
    body: str
    directive: str = ""


def form(name: str, signature: str, body: str, directive: str = "") -> Form:
    """The signature gives the kinds of the operands, as in `pred = f32 f32`."""
    results, sources = signature.split("=")
    return Form(name, tuple(results.split()), tuple(sources.split()), body, directive)


def instruction(mnemonic: str, signature: str, operands: str = "") -> Form:
    """A form of one instruction. By default its operands are the first result and then each source."""
    if operands:
        return form(f"{mnemonic} {operands.replace('%', '').replace(' ', '')}", signature, f"{mnemonic} {operands};")
    sources = SOURCES[: len(signature.split("=")[1].split())]
    return form(mnemonic, signature, f"{mnemonic} %w, {', '.join(sources)};")


def spellings(pattern: str) -> Iterator[str]:
    """Expands `add rn|rz ftz? f32`: `|` separates choices, and `?` lets a part be left out."""
    parts = [([""] if part.endswith("?") else []) + part.rstrip("?").split("|") for part in pattern.split()]
    return (".".join(filter(None, choice)) for choice in itertools.product(*parts))


def _register_bits(kind: str) -> int:
    return max(width(kind), 16)


def _load(register: str, kind: str, offset: int) -> str:
    if kind == "pred":
        return f".reg .pred {register}; ld.global.b32 %t0, [%in+{offset}]; setp.ne.b32 {register}, %t0, 0;"
    bits = _register_bits(kind)
    return f".reg .b{bits} {register}; ld.global.b{bits} {register}, [%in+{offset}];"


def _declare(register: str, kind: str) -> str:
    type_name = "pred" if kind == "pred" else f"b{_register_bits(kind)}"
    return f".reg .{type_name} {register}; mov.{type_name} {register}, 0;"


def _store(register: str, kind: str, offset: int) -> str:
    if kind == "pred":
        return f"selp.b32 %t0, 1, 0, {register}; st.global.b32 [%out+{offset}], %t0;"
    return f"st.global.b{_register_bits(kind)} [%out+{offset}], {register};"


def _linear_index(register: str, index: str, size: str) -> str:
    steps = (
        f"mov.u32 %t0, %{size}.{axis}; mov.u32 %t1, %{index}.{axis}; mad.lo.u32 {register}, {register}, %t0, %t1;"
        for axis in "yx"
    )
    return f"mov.u32 {register}, %{index}.z; {' '.join(steps)}"


def _scratch() -> str:
    """Bytes of the thread's own in each space, at %global, %shared and %local."""
    return f""".shared .align 128 .b8 tile[{BLOCK_THREADS * SCRATCH_BYTES}];
    .local .align 16 .b8 frame[{SCRATCH_BYTES}];
    .reg .b64 %global, %shared, %local;
    ld.param.u64 %global, [scratch]; mad.wide.u32 %global, %row, {SCRATCH_BYTES}, %global;
    mov.u64 %shared, tile; mad.wide.u32 %shared, %thread, {SCRATCH_BYTES}, %shared; mov.u64 %local, frame;"""


def kernel_text(kernel: str, tested: Form) -> str:
    sources = list(enumerate(zip(SOURCES, tested.sources, strict=False)))
    results = list(enumerate(zip(RESULTS, tested.results, strict=False)))
    uses_scratch = any(word in tested.body for word in ("%global", "%shared", "%local", "tile"))
    return f""".visible .entry {kernel}(.param .u64 operands, .param .u64 answers, .param .u64 scratch)
{tested.directive}
{{
    .reg .b32 %thread, %row, %t<4>; .reg .b64 %in, %out, %l<4>; .reg .pred %p<2>;
    {_linear_index("%thread", "tid", "ntid")}
    {_linear_index("%row", "ctaid", "nctaid")}
    mad.lo.u32 %row, %row, {BLOCK_THREADS}, %thread;
    ld.param.u64 %in, [operands]; mad.wide.u32 %in, %row, {8 * len(sources)}, %in;
    ld.param.u64 %out, [answers]; mad.wide.u32 %out, %row, {8 * len(results)}, %out;
    {_scratch() if uses_scratch else ""}
    {" ".join(_load(*source, 8 * index) for index, source in sources)}
    {" ".join(_declare(*result) for _, result in results)}
    {tested.body}
    {" ".join(_store(*result, 8 * index) for index, result in results)}
    ret;
}}
"""


def module_text(forms: Sequence[Form], target: str = HOPPER) -> str:
    constants = ", ".join(str(index * 0x9D % 256) for index in range(512))
    header = f"{target}\n.address_size 64\n.const .align 16 .b8 constants[512] = {{{constants}}};\n"
    return header + "".join(kernel_text(f"form{index}", tested) for index, tested in enumerate(forms))


@functools.cache
def _operand_bytes(kinds: tuple[str, ...], rows: int) -> bytes:
    return array("Q", itertools.chain(*operand_rows(kinds, rows), [0])).tobytes()


def run_forms(device: Device, forms: Sequence[Form], rows: int, target: str = HOPPER) -> Iterator[tuple[Form, bytes]]:
    """Each form with its answers: for each of `rows`, a multiple of 512, a 64-bit word for each result."""
    grid = (2, 2, rows // (4 * BLOCK_THREADS))
    for start in range(0, len(forms), FORMS_PER_MODULE):
        batch = forms[start : start + FORMS_PER_MODULE]
        with device.module(module_text(batch, target)) as module:
            for index, tested in enumerate(batch):
                operands, answers = _operand_bytes(tested.sources, rows), bytes(8 * rows * len(tested.results))
                buffers = [operands, answers, bytes(SCRATCH_BYTES * rows)]
                try:
                    yield tested, device.launch(module, f"form{index}", grid, BLOCK, buffers, DYNAMIC_SHARED_BYTES)[1]
                except DriverError as error:
                    raise DriverError(f"{tested.name}: {error}") from error

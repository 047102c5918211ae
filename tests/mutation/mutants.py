"""Makes mutants of a kernel: copies of its program with PTX instructions changed.

The PTX is edited in place in the executable, so a mutant costs no compiler run. Only the virtual device runs it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

SITES_PER_OPCODE = 6
INSTRUCTION = re.compile(r"(?<![\w.%$])(?P<opcode>[a-z][\w.:]*)(?P<operands>(?:[ \t][^;\n]*)?);")
ADDRESS = re.compile(r"\[([^\]+,]+)(?:\+(-?\d+))?\]")

DROPPED = re.compile(
    r"(bar|barrier)\.|fence\.|wgmma\.(fence|commit|wait)|cp\.async\.(bulk\.)?(commit|wait)|cp\.async\.mbarrier"
    r"|mbarrier\.init|tcgen05\.(alloc|dealloc|commit|wait|fence)|clusterlaunchcontrol\.try"
)
WRITES = re.compile(r"st\.shared|stmatrix|cp\.async\.c[ag]|cp\.async\.bulk(\.tensor\.\dd)?\.shared")
READS = re.compile(r"ld\.shared|ldmatrix|cp\.async\.bulk(\.tensor\.\dd)?\.global")
LANDMARKS = re.compile(
    r"(bar|barrier|fence|wgmma|mbarrier|cp\.async|ld\.shared|st\.shared|ldmatrix|stmatrix|tcgen05|clusterlaunchcontrol)\."
)


@dataclass(frozen=True)
class Mutant:
    kind: str  # OPERATOR:OPCODE
    number: int  # among the kernel's instructions with that opcode, from 1
    after: str  # the opcodes of the nearest landmarks, or ""
    before: str
    start: int
    end: int
    replacement: str


def access_bytes(opcode: str, operands: list[str]) -> int:
    """The alignment that the instruction's shared address needs."""
    if "tensor" in opcode:
        return 128
    if "matrix" in opcode or "bulk" in opcode:
        return 16
    if opcode.startswith("cp.async"):
        return int(operands[2])
    bits = int(re.findall(r"\d+", opcode)[-1])
    return bits // 8 * (4 if ".v4" in opcode else 2 if ".v2" in opcode else 1)


def shifted(text: str, opcode: str, by: int) -> str:
    """Moves the shared address, which for a bulk store is the last and otherwise the first."""
    address = list(ADDRESS.finditer(text))[-1 if "bulk_group" in opcode else 0]
    return f"{text[: address.start()]}[{address[1]}+{int(address[2] or 0) + by}]{text[address.end() :]}"


def with_last_operand(opcode: str, operands: list[str], operation: str, amount: int) -> str:
    changed = f"{opcode} {', '.join(operands[:-1])}, changed;"
    return f"{{ .reg .b32 changed; {operation} changed, {operands[-1]}, {amount}; {changed} }}"


def synchronisation_changes(opcode: str, operands: list[str]) -> Iterator[tuple[str, str]]:
    if DROPPED.match(opcode) or (opcode.startswith("mbarrier.arrive") and operands[0] == "_"):
        yield "drop", ""
    if "wait_group" in opcode:
        yield "raise-count", f"{opcode} {int(operands[0]) + 1};"
    if re.match(r"mbarrier\.(try|test)_wait", opcode):
        yield "drop", f"setp.eq.u32 {operands[0]}, 0, 0;"
        if ".parity" in opcode and len(operands) == 3:
            yield "flip-parity", with_last_operand(opcode, operands, "xor.b32", 1)
    if opcode.startswith("mbarrier.init"):
        yield "more-arrivals", with_last_operand(opcode, operands, "add.s32", 1)
        yield "fewer-arrivals", with_last_operand(opcode, operands, "add.s32", -1)
    if re.match(r"tcgen05\.(de)?alloc", opcode):
        yield "fewer-columns", with_last_operand(opcode, operands, "shr.u32", 1)
    if opcode.startswith("cp.async") and "cta_group::2" in opcode:
        yield "one-block", f"{opcode.replace('group::2', 'group::1')} {', '.join(operands)};"
    if opcode.startswith("tcgen05.commit"):
        yield "one-block", f"{opcode} {operands[0]}, 1;"
    if opcode.startswith("tcgen05.mma"):
        yield "always-adds", f"{opcode} {', '.join(operands[:-1])}, 1;"
    if "expect_tx" in opcode:
        yield "more-bytes", with_last_operand(opcode, operands, "add.s32", 16)
        yield "fewer-bytes", with_last_operand(opcode, operands, "add.s32", -16)


def address_changes(text: str, opcode: str, operands: list[str], stage_bytes: int) -> Iterator[tuple[str, str]]:
    """Reads are not moved to the next element, nor are stmatrix rows, which stay within their own warp's tile.

    Either only picks the wrong valid data: a mistake of arithmetic, which no rule is about.
    """
    if re.match(r"tcgen05\.(ld|mma)", opcode):
        yield "next-quarter", shifted(text, opcode, 32 << 16)
        yield "next-accumulator", shifted(text, opcode, 128)
    if WRITES.match(opcode) or READS.match(opcode):
        size = access_bytes(opcode, operands)
        yield "misalign", shifted(text, opcode, size // 2)
        yield "next-stage", shifted(text, opcode, stage_bytes)
        if WRITES.match(opcode) and "matrix" not in opcode:
            yield "next-element", shifted(text, opcode, size)


def spread(items: list[Mutant]) -> list[Mutant]:
    """Unrolled code repeats an instruction many times: keeps the first, the last and some between."""
    places = {round(i * (len(items) - 1) / (SITES_PER_OPCODE - 1)) for i in range(SITES_PER_OPCODE)}
    return [items[place] for place in sorted(places)]


class Executable:
    """A program that was built with `nvcc --no-compress`."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.start = list(re.finditer(rb"\.version \d+\.\d+\n", content))[0].start()
        self.end = content.index(b"\0", self.start)
        self.ptx = content[self.start : self.end].decode()

    def mutants(self, kernel: str, stage_bytes: int) -> list[Mutant]:
        """`kernel` is a part of one kernel's mangled name."""
        [entry] = re.finditer(rf"\.entry \w*{kernel}", self.ptx)
        following = self.ptx.find(".entry ", entry.end())
        seen: dict[str, int] = defaultdict(int)
        kinds: dict[str, list[Mutant]] = defaultdict(list)
        instructions = INSTRUCTION.finditer(self.ptx, entry.end(), following if following > 0 else len(self.ptx))
        landmarks = [found for found in instructions if LANDMARKS.match(found["opcode"])]
        opcodes = ["", *(found["opcode"] for found in landmarks), ""]
        for found, after, before in zip(landmarks, opcodes, opcodes[2:]):
            opcode, operands = found["opcode"], [operand.strip() for operand in found["operands"].split(",")]
            seen[opcode] += 1
            for operator, replacement in (
                *synchronisation_changes(opcode, operands),
                *address_changes(found[0], opcode, operands, stage_bytes),
            ):
                kind = f"{operator}:{opcode}"
                kinds[kind].append(Mutant(kind, seen[opcode], after, before, found.start(), found.end(), replacement))
        return [mutant for of_one_kind in kinds.values() for mutant in spread(of_one_kind)]

    def mutated_ptx(self, mutants: Sequence[Mutant]) -> str:
        """As long as the original: white space makes room for the changes, which must be to different instructions."""
        text = self.ptx
        for mutant in sorted(mutants, key=lambda mutant: mutant.start, reverse=True):
            text = text[: mutant.start] + mutant.replacement + text[mutant.end :]
        for loose, tight in (("\n\n", "\n"), (", %", ",%")):
            text = text.replace(loose, tight, max(0, len(text) - len(self.ptx)))
        text = text.ljust(len(self.ptx), "\n")
        assert len(text) == len(self.ptx)
        return text

    def mutated(self, mutants: Sequence[Mutant]) -> bytes:
        return self.content[: self.start] + self.mutated_ptx(mutants).encode() + self.content[self.end :]

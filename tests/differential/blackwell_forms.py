"""The forms that came with sm_100. No answers of a GPU are recorded for them."""

from collections.abc import Iterator

from tests.differential.form import Form, form, instruction, spellings

ROUND = "rn|rz|rm|rp"
TARGET = ".version 8.8\n.target sm_100a"


def through_a_byte(mnemonic: str, signature: str, operands: str) -> Form:
    """A pair of e2m1 needs a register of 8 bits, here %o."""
    body = f".reg .b8 %o; cvt.u8.u16 %o, {'%a' if mnemonic.endswith('e2m1x2') else '0'}; {mnemonic} {operands};"
    return form(mnemonic, signature, body if mnemonic.endswith("e2m1x2") else f"{body} cvt.u16.u8 %w, %o;")


def blackwell() -> Iterator[Form]:
    rows = [
        ("cvt rn satfinite relu? e2m3x2|e3m2x2 f32", "b16 = f32 f32"),
        ("cvt rn relu? f16x2 e2m3x2|e3m2x2", "b32 = b16"),
        ("cvt rz|rp satfinite? ue8m0x2 f32", "b16 = f32 f32"),
        ("cvt rz|rp satfinite? ue8m0x2 bf16x2", "b16 = bf16x2"),
        ("cvt rn bf16x2 ue8m0x2", "b32 = b16"),
        (f"add|sub|mul {ROUND} ftz? f32x2", "b64 = b64 b64"),
        (f"fma {ROUND} ftz? f32x2", "b64 = b64 b64 b64"),
        (f"add|sub {ROUND} sat? f32 f16|bf16", "f32 = f16 f32"),
        (f"fma {ROUND} sat? f32 f16|bf16", "f32 = f16 f16 f32"),
        ("min|max ftz? NaN? abs? f32", "f32 = f32 f32 f32"),
    ]
    for pattern, signature in rows:
        yield from (instruction(mnemonic, signature) for mnemonic in spellings(pattern))
    for mnemonic in spellings("redux.sync min|max abs? NaN? f32"):
        yield form(mnemonic, "f32 = f32", f"{mnemonic} %w, %a, -1;")
    for mnemonic in spellings("cvt rn satfinite relu? e2m1x2 f32"):
        yield through_a_byte(mnemonic, "b16 = f32 f32", "%o, %a, %b")
    for mnemonic in spellings("cvt rn relu? f16x2 e2m1x2"):
        yield through_a_byte(mnemonic, "b32 = b16", "%w, %o")

"""Blackwell's arithmetic: against the formats' definitions here, and against an sm_100 GPU where there is one."""

import functools
import math
import multiprocessing
import os
from array import array
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.differential.accuracy import differences
from tests.differential.blackwell_forms import TARGET, blackwell
from tests.differential.device import Device
from tests.differential.form import module_text, run_forms
from tests.differential.operands import FLOATS, operand_rows
from tests.harness import BUILD, NVCC, run

ROWS = 1024
# The bits of exponent and fraction, and of an element in its register.
TINY = {"e2m1x2": (2, 1, 4), "e2m3x2": (2, 3, 8), "e3m2x2": (3, 2, 8)}


def _run(library):
    os.environ["ASYNCCHECK_DEVICE"] = "b200"
    return {
        tested.name: (tested, answers)
        for tested, answers in run_forms(Device(library), list(blackwell()), ROWS, TARGET)
    }


@functools.cache
def answers_of(library=str(BUILD / "virtual" / "libcuda.so.1")):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_run, library).result()


def rows_of(name):
    tested, answers = answers_of()[name]
    return zip(operand_rows(tested.sources, ROWS), array("Q", answers), strict=True)


def magnitudes(kind):
    exponent_bits, fraction_bits, _ = TINY[kind]
    bias = (1 << exponent_bits - 1) - 1
    fields = (divmod(bits, 1 << fraction_bits) for bits in range(1 << exponent_bits + fraction_bits))
    return [
        math.ldexp(fraction + (bool(field) << fraction_bits), max(field, 1) - bias - fraction_bits)
        for field, fraction in fields
    ]


def nearest(kind, value):
    table = magnitudes(kind)
    if math.isnan(value):
        return len(table) - 1
    code = min(range(len(table)), key=lambda bits: (abs(table[bits] - min(abs(value), table[-1])), bits % 2))
    return code + len(table) * (math.copysign(1, value) < 0)


@pytest.mark.parametrize("kind", TINY)
def test_narrowing_gives_the_nearest_even_number(kind):
    for (upper, lower), answer in rows_of(f"cvt.rn.satfinite.{kind}.f32"):
        high, low = (nearest(kind, FLOATS["f32"].value(bits)) for bits in (upper, lower))
        assert answer == high << TINY[kind][2] | low


@pytest.mark.parametrize("kind", TINY)
def test_widening_is_exact(kind):
    values = magnitudes(kind) + [-magnitude for magnitude in magnitudes(kind)]
    for (pair,), answer in rows_of(f"cvt.rn.f16x2.{kind}"):
        for half in (0, 1):
            expected = values[(pair >> TINY[kind][2] * half) % len(values)]
            assert FLOATS["f16"].value(answer >> 16 * half & 0xFFFF) == expected


@pytest.mark.parametrize("rounding", ["rz", "rp"])
def test_a_scale_is_the_power_of_two_below_or_above(rounding):
    for (_, bits), answer in rows_of(f"cvt.{rounding}.satfinite.ue8m0x2.f32"):
        value, power = abs(FLOATS["f32"].value(bits)), 2.0 ** (answer % 256 - 127)
        if math.isnan(value):
            assert answer % 256 == 255
        else:
            value = min(max(value, 2.0**-127), 2.0**127)
            assert power <= value < 2 * power if rounding == "rz" else power / 2 < value <= power


def test_a_pair_of_floats_is_added_by_halves():
    for (a, b), answer in rows_of("add.rn.f32x2"):
        for shift in (0, 32):
            x, y, found = (FLOATS["f32"].value(bits >> shift & 0xFFFFFFFF) for bits in (a, b, answer))
            assert found == array("f", [x + y])[0] or (math.isnan(found) and math.isnan(x + y))


def test_the_assembler_takes_every_form(tmp_path):
    source = tmp_path / "forms.ptx"
    source.write_text(module_text(list(blackwell()), TARGET))
    done = run([NVCC, "-cubin", "-arch=sm_100a", source, "-o", tmp_path / "forms.cubin"])
    assert done.status == 0, done.stderr


@pytest.mark.gpu(arch=100)
def test_interpreter_agrees_with_the_gpu():
    on_gpu = answers_of("libcuda.so.1")
    assert [
        name for name, (tested, answers) in answers_of().items() if differences(tested, on_gpu[name][1], answers)
    ] == []

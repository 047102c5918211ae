"""Sums rows with Triton: triton_rows.py [FAULT]. A comment names the faults that are reported at its line."""

import sys

import torch
import triton
import triton.language as tl

ROWS, COLUMNS, BLOCK = 64, 100, 128
fault = sys.argv[1] if sys.argv[1:] else None


@triton.jit
def sum_rows(sums: tl.tensor, matrix: tl.tensor, stride: int, limit: int, block: tl.constexpr) -> None:
    row, columns = tl.program_id(0), tl.arange(0, block)
    values = tl.load(matrix + row * stride + columns, columns < limit, 0.0)  # no_tail_mask not_contiguous
    tl.store(sums + row, tl.sum(values))  # grid_too_large


@triton.jit
def sum_all(total: tl.tensor, values: tl.tensor, is_atomic: tl.constexpr) -> None:
    value = tl.load(values + tl.program_id(0))
    if is_atomic:
        tl.atomic_add(total, value)  # empty_for_zeros
    else:
        tl.store(total, tl.load(total) + value)  # not_atomic


matrix = torch.ones(ROWS + 1, COLUMNS).cuda()[:ROWS] if fault == "grid_too_large" else torch.ones(ROWS, COLUMNS).cuda()
if fault == "not_contiguous":
    matrix = torch.ones(1, COLUMNS).cuda().expand(ROWS, COLUMNS)
sums = torch.empty(ROWS, device="cuda")
total = torch.empty(1, device="cuda") if fault == "empty_for_zeros" else torch.zeros(1).cuda()
grid, limit = (ROWS + (fault == "grid_too_large"),), BLOCK if fault == "no_tail_mask" else COLUMNS
sum_rows[grid](sums, matrix, COLUMNS, limit, BLOCK)  # no_tail_mask not_contiguous grid_too_large
sum_all[(ROWS,)](total, sums, fault != "not_atomic")  # empty_for_zeros not_atomic
print("sum", "right" if total.item() == ROWS * COLUMNS else "wrong")

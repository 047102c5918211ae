"""Builds and uses an extension: extension.py [FAULT|graph]. A comment names the faults reported at its line."""

import sys
from pathlib import Path

import torch
from torch.utils.cpp_extension import load

load("example", [str(Path(__file__).with_suffix(".cu"))], is_python_module=False)
ops = torch.ops.example
fault = sys.argv[1] if sys.argv[1:] else None


def accumulate() -> bool:
    total = torch.empty(1000, device="cuda") if fault == "empty_for_zeros" else torch.zeros(1000).cuda()
    term = torch.ones(1000, dtype=torch.half if fault == "half" else torch.float).cuda()
    address = term.data_ptr()
    if fault == "freed":
        del term
    ops.accumulate(total, address, True)  # half empty_for_zeros freed
    return bool((total.cpu() == 1).all())


def gather_rows() -> bool:
    table = torch.empty(3, 1 << 30, dtype=torch.int8, device="cuda")
    table[2, :128] = torch.ones(128, dtype=torch.int8)
    rows = torch.tensor([2, 3 if fault == "bad_index" else 2], dtype=torch.int).cuda()
    out = torch.empty(2, 128, dtype=torch.int8, device="cuda")
    ops.gather_rows(out, table, rows, fault != "offset_of_32_bits")  # bad_index offset_of_32_bits
    return bool((out.cpu() == 1).all())


def transpose() -> bool:
    matrix, out = torch.randn(64, 64), torch.empty(64, 64, device="cuda")
    ops.transpose(out, matrix.cuda(), fault != "no_barrier")  # no_barrier
    return torch.equal(out.cpu(), matrix.T)


def side_stream() -> bool:
    total, term, side = torch.zeros(1000).cuda(), torch.ones(1000).cuda(), torch.cuda.Stream()
    with torch.cuda.stream(side):
        ops.accumulate(total, term.data_ptr(), True)
        ops.accumulate(total, term.data_ptr(), fault != "default_stream")  # default_stream
    if fault != "no_record_stream":
        term.record_stream(side)
    del term
    torch.zeros(1000).cuda()  # no_record_stream
    side.synchronize()
    return bool((total.cpu() == 2).all())


def graph() -> bool:
    total, term, captured = torch.zeros(1000).cuda(), torch.ones(1000).cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        copy = term[: 999 if fault == "captured" else 1000].clone()
        ops.accumulate(total, copy.data_ptr(), True)  # captured
        del copy
    captured.replay()
    return bool((total.cpu() == 1).all())


# A capture launches kernels of PyTorch's own, which only a GPU can run.
for step in [graph] if fault in ("graph", "captured") else [accumulate, gather_rows, transpose, side_stream]:
    print(step.__name__, "right" if step() else "wrong")

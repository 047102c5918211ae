"""A Triton kernel among PyTorch's own, which have no PTX: beside_pytorch.py [FAULT]. Comments name their faults."""

import sys

import torch
import triton
import triton.language as tl

fault = sys.argv[1] if sys.argv[1:] else None


@triton.jit
def accumulate(total, term):
    at = tl.arange(0, 1024)
    tl.store(total + at, tl.load(total + at) + tl.load(term + at))  # no_wait_stream no_record_stream empty_for_zeros


def filled(value):
    return torch.full((1024,), value, device="cuda")


total, side = torch.empty(1024, device="cuda") if fault == "empty_for_zeros" else filled(0.0), torch.cuda.Stream()
torch.cuda.synchronize()
term = filled(1.0)
if fault != "no_wait_stream":
    side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    accumulate[(1,)](total, term)  # no_wait_stream empty_for_zeros
if fault != "no_record_stream":
    term.record_stream(side)
del term
other = torch.full((1024,), 2.0, device="cuda")  # no_record_stream
torch.cuda.synchronize()
print("sum", "right" if total.sum().item() == 1024 else "wrong")

"""Autotuned Triton kernels, checked against PyTorch."""

import torch
import triton
import triton.language as tl


@triton.autotune(
    [
        triton.Config({"BM": 128, "BN": 128, "BK": 64}, num_warps=8, num_stages=3),
        triton.Config({"BM": 64, "BN": 128, "BK": 32}, num_warps=4, num_stages=4),
        triton.Config({"BM": 32, "BN": 32, "BK": 32}, num_warps=2, num_stages=2),
    ],
    key=["M", "N", "K"],
)
@triton.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        depth = start + tl.arange(0, BK)
        left = tl.load(a + rows * K + depth[None, :], mask=(rows < M) & (depth[None, :] < K), other=0.0)
        right = tl.load(b + depth[:, None] * N + columns, mask=(depth[:, None] < K) & (columns < N), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * N + columns, total.to(tl.float16), mask=(rows < M) & (columns < N))


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (2, 8)], key=["width"])
@triton.jit
def softmax(source, target, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    row = tl.load(source + tl.program_id(0) * width + columns, mask=columns < width, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(target + tl.program_id(0) * width + columns, powers / tl.sum(powers, 0), mask=columns < width)


@triton.autotune(
    [
        triton.Config({"BM": 128, "BN": 64}, num_warps=8, num_stages=3),
        triton.Config({"BM": 64, "BN": 32}, num_warps=4, num_stages=2),
    ],
    key=["length"],
)
@triton.jit
def attention(q, k, v, out, scale, length, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head = tl.program_id(1) * length * D
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    features = tl.arange(0, D)[None, :]
    queries = tl.load(q + head + rows[:, None] * D + features)
    peak = tl.full((BM,), -float("inf"), tl.float32)
    weight = tl.zeros((BM,), tl.float32)
    total = tl.zeros((BM, D), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BM, BN):
        columns = start + tl.arange(0, BN)
        tile = head + columns[:, None] * D + features
        scores = tl.dot(queries, tl.trans(tl.load(k + tile))) * scale
        scores = tl.where(rows[:, None] >= columns[None, :], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        powers = tl.exp(scores - new_peak[:, None])
        fade = tl.exp(peak - new_peak)
        weight = weight * fade + tl.sum(powers, 1)
        total = tl.dot(powers.to(tl.float16), tl.load(v + tile), total * fade[:, None])
        peak = new_peak
    tl.store(out + head + rows[:, None] * D + features, (total / weight[:, None]).to(tl.float16))


def report(name, got, wanted):
    print(name, "right" if torch.allclose(got, wanted, atol=0.1, rtol=0.02) else "wrong")


def main():
    torch.manual_seed(1)
    for m, n, k in ((1024, 1024, 512), (333, 517, 129)):
        a, b, c = (torch.randn(shape, device="cuda", dtype=torch.float16) for shape in ((m, k), (k, n), (m, n)))
        matmul[lambda meta, m=m, n=n: (triton.cdiv(m, meta["BM"]), triton.cdiv(n, meta["BN"]))](a, b, c, m, n, k)
        report("matmul", c, a @ b)

    source = torch.randn(1823, 781, device="cuda")
    target = torch.empty_like(source)
    softmax[(len(source),)](source, target, source.shape[1], BLOCK=1024)
    report("softmax", target, source.softmax(1))

    q, k, v, out = (torch.randn(1, 8, 1024, 64, device="cuda", dtype=torch.float16) for _ in range(4))
    attention[lambda meta: (1024 // meta["BM"], 8)](q, k, v, out, 0.125, 1024, D=64)
    report("attention", out, torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True))


if __name__ == "__main__":
    main()

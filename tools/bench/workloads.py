"""The programs and sizes that the benchmark measures."""

from typing import NamedTuple

from tests.harness import BUILD

LAUNCHES = BUILD / "bench/launches"
SIZES = BUILD / "bench/sizes"
INDEXED = BUILD / "bench/indexed"
CUBLAS_GEMM = BUILD / "bench/cublas_gemm"
GEMM_SIZE = ("m=4096", "n=4096", "k=1024")


class Workload(NamedTuple):
    program: str
    settings: tuple[str, ...]
    variants: tuple[str, ...]
    hopper_only: bool = False

    def command(self, timed: int) -> list[object]:
        return [BUILD / "kernels" / self.program, *self.settings, f"timed={timed}", *self.variants]


GEMM = Workload("gemm", GEMM_SIZE, ("staged",))
HOPPER_GEMM = Workload("wgmma_gemm", GEMM_SIZE, ("persistent",), hopper_only=True)
COPIES = [
    Workload("transpose", ("size=2048",), ("tiled", "async")),
    Workload("transpose", ("size=2048",), ("cooperative",)),
    Workload("tma_transpose", ("size=2048",), ("tma",), hopper_only=True),
    Workload("pipeline", ("blocks=512", "chunks=16"), ("primitives", "pipeline", "barrier")),
    Workload("bulk_pipeline", ("blocks=512", "chunks=16"), ("bulk",), hopper_only=True),
]

"""CuPy RawKernels, on a thread of their own: raw_kernel.py [FAULT]. Comments name the faults of their lines."""

import sys
import threading

import cupy
import numpy

SOURCE = """\
extern "C" __global__ void reverse(float *out, const float *in, int synchronized) {
    __shared__ float tile[256];
    tile[threadIdx.x] = in[blockIdx.x * 256 + threadIdx.x];  // too_short freed empty_input
    if (synchronized) __syncthreads();
    out[blockIdx.x * 256 + threadIdx.x] = tile[255 - threadIdx.x] + 1;  // no_barrier
}
extern "C" __global__ void clear(float4 *out) {
    out[threadIdx.x] = make_float4(0, 0, 0, 0);  // misaligned_view
}
"""
fault = sys.argv[1] if sys.argv[1:] else None


def main():
    reverse, clear = cupy.RawKernel(SOURCE, "reverse"), cupy.RawKernel(SOURCE, "clear")
    host = numpy.arange(1024 - (fault == "too_short"), dtype=numpy.float32)
    out, values = cupy.empty(1024, "f"), cupy.empty(1024, "f") if fault == "empty_input" else cupy.array(host)
    address = numpy.uint64(values.data.ptr)
    if fault == "freed":
        del values
    flag = numpy.int32(fault != "no_barrier")
    reverse((4,), (256,), (out, address, flag))  # too_short freed empty_input no_barrier
    clear((1,), (32,), (out[1 if fault == "misaligned_view" else 4 :],))  # misaligned_view
    print("reverse", "right" if (out * 2).get()[0] == 512 else "wrong")


thread = threading.Thread(target=main)
thread.start()
thread.join()

"""A kernel of `numba` or `cuda.core` that stores to 128 elements, in a buffer of the size that is given."""

import sys

import numpy

SOURCE = 'extern "C" __global__ void fill(float *out) { out[threadIdx.x] = 1; }'


def with_numba(count):
    from numba import cuda

    @cuda.jit
    def fill(out):
        out[cuda.grid(1)] = 1

    out = cuda.device_array(count, numpy.float32)
    fill[1, 128](out)
    return out.copy_to_host()


def with_cuda_core(count):
    from cuda.core import Device, LaunchConfig, LegacyPinnedMemoryResource, Program, ProgramOptions, launch

    device = Device()
    device.set_current()
    kernel = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin").get_kernel("fill")
    out, stream = LegacyPinnedMemoryResource().allocate(4 * count), device.create_stream()
    launch(stream, LaunchConfig(grid=1, block=128), kernel, out)
    stream.sync()
    return numpy.from_dlpack(out).view(numpy.float32)


print({"numba": with_numba, "cuda.core": with_cuda_core}[sys.argv[1]](int(sys.argv[2])).sum())

"""A Triton kernel with no PyTorch, whose buffer has the number of elements that is given."""

import ctypes
import sys

import triton
import triton.language as tl
from triton.backends.nvidia.driver import CudaDriver, CudaLauncher, CudaUtils

cuda = ctypes.CDLL("libcuda.so.1")


class Driver(CudaDriver):
    def __init__(self):
        self.utils, self.launcher_cls = CudaUtils(), CudaLauncher
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda _: 0
        self.get_device_capability = lambda _: (9, 0)


class Buffer:
    dtype = "float32"

    def __init__(self, count):
        self.address = ctypes.c_uint64()
        assert cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(4 * count)) == 0

    def data_ptr(self):
        return self.address.value


@triton.jit
def count_up(out):
    at = tl.arange(0, 128)
    tl.store(out + at, at.to(tl.float32))  # short


context, last = ctypes.c_void_p(), ctypes.c_float()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
triton.runtime.driver.set_active(Driver())
out = Buffer(int(sys.argv[1]))
count_up[(1,)](out)  # short
cuda.cuMemcpyDtoH_v2(ctypes.byref(last), ctypes.c_uint64(out.data_ptr() + 4 * 99), ctypes.c_size_t(4))
print(last.value)

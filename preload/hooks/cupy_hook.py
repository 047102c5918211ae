"""Reports the blocks of CuPy's memory pools. libasynccheck.so holds this source, and runs it: see cupy.c."""

import ctypes
import os
import sys
import threading

hooks = sys.modules["cupy.cuda.memory_hook"]
cupy_folder = os.path.dirname(os.path.dirname(str(hooks.__file__))) + os.sep
library = ctypes.PyDLL(None)
add_segment, add_block = library.asynccheck_api_pool_segment, library.asynccheck_api_pool_block
free_block = library.asynccheck_api_pool_free
add_segment.argtypes = [ctypes.c_uint64] * 2
add_block.argtypes = [ctypes.c_uint64] * 3 + [ctypes.c_char_p, ctypes.c_uint]
free_block.argtypes = [ctypes.c_uint64]


class Hook(hooks.MemoryHook):  # type: ignore[name-defined]
    name = "asynccheck"

    def alloc_postprocess(self, mem_ptr: int, mem_size: int, **_: int) -> None:
        if mem_ptr:
            add_segment(mem_ptr, mem_size)

    def malloc_postprocess(self, mem_ptr: int, size: int, **_: int) -> None:
        frame = sys._getframe()
        while frame.f_back and frame.f_code.co_filename.startswith(("<asynccheck>", cupy_folder)):
            frame = frame.f_back
        stream = sys.modules["cupy.cuda.stream"].get_current_stream().ptr
        add_block(mem_ptr, size if mem_ptr else 0, stream, os.fsencode(frame.f_code.co_filename), frame.f_lineno or 0)

    def free_preprocess(self, mem_ptr: int, **_: int) -> None:
        free_block(mem_ptr)


def follow_this_thread() -> None:
    Hook().__enter__()
    library.asynccheck_api_pool_thread()


def bootstrap_followed(thread: threading.Thread) -> None:
    follow_this_thread()
    bootstrap(thread)


# CuPy keeps hooks for each thread.
follow_this_thread()
bootstrap = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]
threading.Thread._bootstrap_inner = bootstrap_followed  # type: ignore[attr-defined]

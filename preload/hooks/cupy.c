/* CuPy's memory pool is followed by a hook in Python, cupy_hook.py, which is installed while CuPy is being imported. */
#include "preload/hooks/hooks.h"
#include "preload/process/threads.h"
#include "preload/python/python.h"
#include "preload/state/memory/pools.h"

enum { PY_FILE_INPUT = 257 };

extern const char cupy_hook_source[];
__asm__(".pushsection .rodata\ncupy_hook_source: .incbin \"preload/hooks/cupy_hook.py\"\n.byte 0\n.popsection");

static void run_hook_source(const struct python *py)
{
    PyObject *globals = py->PyDict_New();
    PyObject *code = globals ? py->Py_CompileString(cupy_hook_source, "<asynccheck>", PY_FILE_INPUT) : NULL;
    if (code && py->PyDict_SetItemString(globals, "__builtins__", py->PyEval_GetBuiltins()) == 0)
        py->Py_DecRef(py->PyEval_EvalCode(code, globals, globals));
    py->PyErr_Clear();
    py->Py_DecRef(code);
    py->Py_DecRef(globals);
}

void cupy_note_import(void)
{
    static _Atomic bool is_installed;
    const struct python *py = is_installed ? NULL : python();
    if (!py || !py->running_thread() || py->running_thread() != py->PyGILState_GetThisThreadState())
        return;
    PyObject *module = py->PyDict_GetItemString(py->PyImport_GetModuleDict(), "cupy.cuda.memory_hook");
    PyObject *base_class = module ? python_member(module, "MemoryHook") : NULL;
    if (base_class && !atomic_exchange(&is_installed, true))
        run_hook_source(py);
    py->Py_DecRef(base_class);
}

EXPORT void asynccheck_api_pool_thread(void)
{
    pools_follow_this_thread();
}

EXPORT void asynccheck_api_pool_segment(uint64_t base, uint64_t size_bytes)
{
    pools_need_followed_threads();
    pool_segment_added(base, size_bytes);
}

EXPORT void asynccheck_api_pool_block(uint64_t base, uint64_t size_bytes, CUstream stream, const char *file,
                                      unsigned line)
{
    if (pool_block_allocated(base, size_bytes, stream))
        pools_set_origin(base, python_origin(file, line));
}

EXPORT void asynccheck_api_pool_free(uint64_t base)
{
    pool_block_freed(base);
}

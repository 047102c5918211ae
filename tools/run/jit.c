/* Asks the compilers that a program runs for line information, which keeps the PTX and changes no machine code. */
#include "log/common/files.h"
#include "tools/cli/child.h"
#include "tools/run/run.h"

#include <stdlib.h>
#include <string.h>

#define CACHE_SUFFIX "/asynccheck"

/* For a cache whose key leaves out what we add, so that neither build is taken for the other. */
static void separate_cache(const char *variable, const char *home, const char *usual)
{
    const char *given = getenv(variable);
    char path[PATH_MAX];
    if (given && strlen(given) >= strlen(CACHE_SUFFIX) &&
        strcmp(strchr(given, '\0') - strlen(CACHE_SUFFIX), CACHE_SUFFIX) == 0)
        return;
    if (given && *given ? path_format(path, "%s" CACHE_SUFFIX, given)
                        : home && path_format(path, "%s/%s" CACHE_SUFFIX, home, usual))
        setenv(variable, path, 1);
}

void jit_ask_for_lines(void)
{
    static const char *const switches[] = {"CUTE_DSL_LINEINFO", "FLASHINFER_JIT_LINEINFO", "DG_JIT_WITH_LINEINFO"};
    const char *flags = getenv("NVCC_APPEND_FLAGS"), *home = getenv("HOME"), *caches = getenv("XDG_CACHE_HOME");
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        setenv(switches[i], "1", 0);
    unsetenv("TRITON_DISABLE_LINE_INFO");
    if (!flags || !strstr(flags, "-lineinfo"))
        environment_append("NVCC_APPEND_FLAGS", " ", "-lineinfo");
    separate_cache("TORCH_EXTENSIONS_DIR", caches ? caches : home,
                   caches ? "torch_extensions" : ".cache/torch_extensions");
    separate_cache("CUPY_CACHE_DIR", home, ".cupy/kernel_cache");
    separate_cache("NUMBA_CACHE_DIR", caches ? caches : home, caches ? "numba" : ".cache/numba");
}

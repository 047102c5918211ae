#include "cupti/library.h"

#include "base/arena.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const sonames[] = {"libcupti.so.13", "libcupti.so.12"};
/* Within a toolkit: NVIDIA's installers use the first two, and conda the last. */
static const char *const folders[] = {"/lib64/", "/extras/CUPTI/lib64/", "/lib/"};

static void *open_in(const char *toolkit, const char *folder, int flags)
{
    void *library = NULL;
    char path[PATH_MAX];
    for (size_t i = 0; !library && i < COUNT_OF(sonames); i++)
        if ((size_t)snprintf(path, sizeof path, "%s%s%s", toolkit, folder, sonames[i]) < sizeof path)
            library = dlopen(path, RTLD_LAZY | flags);
    return library;
}

/* The program's own copy comes first, as two copies cannot both be active. */
static void *open_library(void)
{
    const char *toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    void *library = open_in("", "", RTLD_NOLOAD);
    if (!library)
        library = open_in("", "", 0);
    for (size_t i = 0; i < COUNT_OF(toolkits); i++)
        for (size_t j = 0; !library && toolkits[i] && j < COUNT_OF(folders); j++)
            library = open_in(toolkits[i], folders[j], 0);
    return library;
}

bool cupti_load(struct cupti *cupti, symbol_finder *find_symbol)
{
    void *library = open_library();
    bool is_whole = library != NULL;
#define FETCH(name) is_whole = is_whole && (cupti->name = find_symbol(library, #name));
    CUPTI_CALLS(FETCH)
#undef FETCH
    dlerror();
    return is_whole;
}

#include "preload/process/loader.h"

#include "base/arena.h"
#include "log/common/shield.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

static const char *const vendor_prefixes[] = {
    "libcublas",   "libcudnn",    "libcufft",  "libcurand",        "libcusolver",
    "libcusparse", "libcutensor", "libnccl",   "libnpp",           "libnvjpeg",
    "libnvshmem",  "libnvinfer",  "libtorch_", "libcaffe2_nvrtc.", "xla_cuda_plugin",
};

RUNS_EARLY dlsym_function *loader_dlsym(void)
{
    static dlsym_function *_Atomic known;
    dlsym_function *found = atomic_load_explicit(&known, memory_order_relaxed);
    if (!found) {
        found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
        atomic_store_explicit(&known, found, memory_order_relaxed);
    }
    return found;
}

void *loader_symbol(void *handle, const char *name)
{
    /* Not a tail call: RTLD_NEXT must mean the objects after this one. */
    void *volatile found = loader_dlsym()(handle, name);
    return found;
}

/* A signal handler that interrupted the taking of the loader's lock would hang at its next CUDA call. */
static bool visit_objects(int (*visit)(struct dl_phdr_info *object, size_t size_bytes, void *context), void *context)
{
    shield_raise();
    const bool is_found = dl_iterate_phdr(visit, context);
    shield_lower();
    return is_found;
}

struct search {
    uintptr_t address;
    const char *path;
};

static int visit_object(struct dl_phdr_info *object, size_t size_bytes, void *context)
{
    (void)size_bytes;
    struct search *search = context;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && search->address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            search->path = object->dlpi_name;
    }
    return search->path != NULL;
}

/* Not dladdr, which also walks the object's symbols: a framework has hundreds of thousands. */
const char *loader_object_at(const void *address)
{
    struct search search = {(uintptr_t)address, NULL};
    visit_objects(visit_object, &search);
    return search.path;
}

bool loader_is_vendor(const void *address)
{
    const char *path = loader_object_at(address);
    for (size_t i = 0; path && i < COUNT_OF(vendor_prefixes); i++)
        if (strncmp(basename(path), vendor_prefixes[i], strlen(vendor_prefixes[i])) == 0)
            return true;
    /* CuPy's bindings of CUB and Thrust. The user's kernels are loaded from another folder. */
    return path && strstr(path, "/cupy/cuda/");
}

bool loader_stands_in_for_kernel(const void *function)
{
    const char *path = loader_object_at(function);
    return path && strstr(path, "/libcublas.so");
}

static int visit_named(struct dl_phdr_info *object, size_t size_bytes, void *context)
{
    struct loaded_object *found = context;
    (void)size_bytes;
    if (strncmp(basename(object->dlpi_name), found->path, strlen(found->path)) != 0)
        return 0;
    *found = (struct loaded_object){object->dlpi_name, object->dlpi_addr};
    return 1;
}

struct loaded_object loader_object_named(const char *start)
{
    struct loaded_object found = {.path = start};
    return visit_objects(visit_named, &found) ? found : (struct loaded_object){0};
}

bool loader_has_unseen_writer(void)
{
    static const char *const names[] = {"libnvoptix.", "libnvcuvid.", "libnvidia-opticalflow.",
                                        "libnvjpeg",   "libcudla.",   "libibverbs."};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (loader_object_named(names[i]).path)
            return true;
    return false;
}

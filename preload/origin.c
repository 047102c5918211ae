#include "preload/origin.h"

#include "base/arena.h"

#include <link.h>
#include <stdint.h>
#include <string.h>

static const char *const vendor_prefixes[] = {
    "libcublas",   "libcudnn",    "libcufft",  "libcurand",        "libcusolver",
    "libcusparse", "libcutensor", "libnccl",   "libnpp",           "libnvjpeg",
    "libnvshmem",  "libnvinfer",  "libtorch_", "libcaffe2_nvrtc.", "xla_cuda_plugin",
};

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
const char *origin_object(const void *address)
{
    struct search search = {(uintptr_t)address, NULL};
    dl_iterate_phdr(visit_object, &search);
    return search.path;
}

bool origin_is_vendor(const void *address)
{
    const char *path = origin_object(address);
    for (size_t i = 0; path && i < COUNT_OF(vendor_prefixes); i++)
        if (strncmp(basename(path), vendor_prefixes[i], strlen(vendor_prefixes[i])) == 0)
            return true;
    /* CuPy's bindings of CUB and Thrust. The user's kernels are loaded from another folder. */
    return path && strstr(path, "/cupy/cuda/");
}

#include "engine/front/ptx/source_file.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TOOLKIT "cuda_runtime_api.h"
#define LIBCUDACXX "cuda/std/version"

/* A library's headers that hold device code, and a file that every copy of it has. Both are relative to its root. */
static const struct library {
    const char *headers, *landmark;
} libraries[] = {
    {"cooperative_groups.h", TOOLKIT},
    {"cooperative_groups/*", TOOLKIT},
    {"crt/*", TOOLKIT},
    {"cuda_@(bf16|fp+([0-9])).@(h|hpp)", TOOLKIT},
    {"cuda_@(awbarrier|pipeline)?(_helpers|_primitives).h", TOOLKIT},
    {"cuda_device_runtime_api.h", TOOLKIT},
    {"device_?(atomic_|double_)functions.@(h|hpp)", TOOLKIT},
    {"mma.h", TOOLKIT},
    {"sm_+([0-9])_@(atomic_functions|intrinsics).@(h|hpp)", TOOLKIT},
    {"vector_@(functions|types).@(h|hpp)", TOOLKIT},
    {"cuda/@(std/|__)*", LIBCUDACXX},
    {"cuda/+([a-z_])", LIBCUDACXX},
    {"cub/*", "cub/version.cuh"},
    {"thrust/*", "thrust/version.h"},
    {"cutlass/*", "cutlass/cutlass.h"},
    {"cutlass/util/*", "cutlass/util/host_tensor.h"},
    {"cute/*", "cute/config.hpp"},
    {"triton/language/*", "triton/language/core.py"},
};

static bool has_landmark(const char *path, const char *in_root, const struct library *library)
{
    char landmark[PATH_MAX];
    int length = snprintf(landmark, sizeof landmark, "%.*s%s", (int)(in_root - path), path, library->landmark);
    return length < (int)sizeof landmark && access(landmark, F_OK) == 0;
}

/* Where packages put a library's root. */
static bool is_usual_root(const char *path, const char *in_root)
{
    static const char *const roots[] = {"/include/", "/include/cccl/", "-packages/"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        size_t length = strlen(roots[i]);
        if ((size_t)(in_root - path) >= length && memcmp(in_root - length, roots[i], length) == 0)
            return true;
    }
    return false;
}

/* The rest of a library must lie beside its file. Of another machine's file, only the path is known. */
static bool is_in_library(const char *path)
{
    if (strnlen(path, PATH_MAX) == PATH_MAX)
        return false;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        for (const struct library *library = libraries; library < libraries + COUNT_OF(libraries); library++)
            if (slash[1] == *library->headers && fnmatch(library->headers, slash + 1, FNM_EXTMATCH) == 0 &&
                (access(path, F_OK) == 0 ? has_landmark(path, slash + 1, library) : is_usual_root(path, slash + 1)))
                return true;
    return false;
}

struct source_file *source_file_new(struct arena *arena, const char *path)
{
    struct source_file *file = ARENA_NEW(arena, struct source_file, 1);
    *file = (struct source_file){path, is_in_library(path)};
    return file;
}

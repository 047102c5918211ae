/* Reads a program and its own libraries, without running them, for what keeps them off a virtual device. */
#include "tools/run/run.h"

#include "log/common/files.h"
#include "virtual/protocol.h"

#include <stdlib.h>

/* NVIDIA's libraries that need a real device. Those that only compile or annotate work anywhere. */
static const char *const device_libraries[] = {
    "libcudart.so", "libcublas", "libcudnn", "libcufft",     "libcufile", "libcusolver", "libcusparse",
    "libcutensor",  "libnccl",   "libnpp",   "libnvidia-ml", "libnvjpeg", "libnvshmem",
};
static const char *const stand_ins[] = {VIRTUAL_LIBRARIES};

/* How the images that hold kernels suit one model. */
struct fit {
    const struct device_model *model;
    size_t runnable, built_for;
    const char *trouble; /* with the first that is not runnable */
};

struct preflight {
    struct arena *arena;
    struct preflight_result result;
    LIST(const char *) files; /* the program, then the libraries found so far */
    LIST(struct fit) fits;
    const char *name; /* of the file in hand */
    bool file_has_kernels;
};

#define ADD_OBSTACLE(preflight, ...) \
    (*LIST_PUSH((preflight)->arena, (preflight)->result.obstacles) = arena_format((preflight)->arena, __VA_ARGS__))

static void note_kernel(void *found, const char *name)
{
    (void)name;
    *(bool *)found = true;
}

static bool has_kernels(struct image *image)
{
    bool found = false;
    unsigned arch = image_next_arch(image, 0);
    image_each_cubin_kernel(image, arch, note_kernel, &found);
    const struct ptx_module *ptx = found ? NULL : image_ptx(image, arch, &(struct reason){0});
    for (size_t i = 0; ptx && i < ptx_function_count(ptx); i++)
        found |= ptx_function_at(ptx, i)->is_kernel;
    return found;
}

static void try_models(void *context, struct image *image)
{
    struct preflight *preflight = context;
    if (!has_kernels(image))
        return;
    preflight->file_has_kernels = true;
    for (struct fit *fit = preflight->fits.at; fit < preflight->fits.at + preflight->fits.count; fit++) {
        unsigned arch = fit->model->architecture->number;
        struct reason why;
        if (image_ptx(image, arch, &why))
            fit->runnable++;
        else if (!fit->trouble)
            fit->trouble = arena_format(preflight->arena, "%s: %s", preflight->name, why.text);
        fit->built_for += image_next_arch(image, arch - 1) == arch;
    }
}

static bool among(const char *name, const char *const *names, size_t count, bool by_prefix)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(name, names[i], strlen(names[i]) + !by_prefix) == 0)
            return true;
    return false;
}

/* Queues the library if one of the folders has it. The system's own folders hold nothing of the user's. */
static bool find_in(struct preflight *preflight, const char *folders, const char *origin, const char *library)
{
    for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
        length = strcspn(folders, ":");
        size_t skipped = strncmp(folders, "$ORIGIN", strlen("$ORIGIN")) == 0       ? strlen("$ORIGIN")
                         : strncmp(folders, "${ORIGIN}", strlen("${ORIGIN}")) == 0 ? strlen("${ORIGIN}")
                                                                                   : 0;
        char path[PATH_MAX];
        if (!realpath(arena_format(preflight->arena, "%s%.*s/%s", skipped ? origin : "", (int)(length - skipped),
                                   folders + skipped, library),
                      path))
            continue;
        if (!among(path, preflight->files.at, preflight->files.count, false))
            *LIST_PUSH(preflight->arena, preflight->files) = arena_text(preflight->arena, path);
        return true;
    }
    return false;
}

/* The text of the next dynamic entry with that tag, from `*offset` on. NULL if there is none. */
static const char *dynamic_text(const struct elf *elf, int64_t tag, uint64_t *offset)
{
    struct section dynamic = elf_section_named(elf, ".dynamic", "");
    for (Elf64_Dyn entry; span_read(dynamic.data, *offset, &entry, sizeof entry);) {
        *offset += sizeof entry;
        if (entry.d_tag == tag)
            return elf_string(elf_section(elf, dynamic.header.sh_link).data, entry.d_un.d_val);
    }
    return NULL;
}

/* Whether it takes a symbol that starts so from a shared library. */
static bool imports(const struct elf *elf, const char *prefix)
{
    FOR_ELF_SYMBOLS (walk, elf, ".dynsym")
        if (walk.symbol.st_shndx == SHN_UNDEF && among(walk.name, &prefix, 1, true))
            return true;
    return false;
}

static void follow_libraries(struct preflight *preflight, const struct elf *elf, const char *path)
{
    const char *origin = arena_string(preflight->arena, path, (size_t)(strrchr(path, '/') - path));
    const char *folders[] = {dynamic_text(elf, DT_RPATH, &(uint64_t){0}), getenv("LD_LIBRARY_PATH"),
                             dynamic_text(elf, DT_RUNPATH, &(uint64_t){0})};
    uint64_t offset = 0;
    for (const char *library; (library = dynamic_text(elf, DT_NEEDED, &offset));) {
        /* CMake links cuBLASLt with cuBLAS, whether or not it is used. */
        bool idle = among(library, &(const char *){"libcublasLt"}, 1, true) && !imports(elf, "cublasLt");
        /* Only its host generators are used. */
        idle |= among(library, &(const char *){"libcurand.so"}, 1, true);
        if (idle || among(library, stand_ins, COUNT_OF(stand_ins), false))
            continue;
        if (among(library, device_libraries, COUNT_OF(device_libraries), true))
            ADD_OBSTACLE(preflight, "%s needs %s, which the virtual device lacks: build without it, or use a GPU",
                         preflight->name, library);
        else
            for (size_t i = 0; i < COUNT_OF(folders) && !find_in(preflight, folders[i], origin, library);)
                i++;
    }
}

static void examine_file(struct preflight *preflight, const char *path, struct span bytes)
{
    struct elf elf;
    struct reason why;
    if (!is_elf(bytes) || !elf_open(bytes, &elf, &why))
        return;
    preflight->name = basename(path);
    preflight->file_has_kernels = false;
    /* A corrupt image is left for the driver to refuse, if the program ever loads it. */
    host_each_image(bytes.at, bytes.size_bytes, try_models, preflight, &why);
    /* nvcc also links the runtime into programs that use only the driver, where it lies idle. */
    bool uses_runtime = preflight->file_has_kernels || (elf_find(&elf, ".nv_fatbin", "") && !imports(&elf, "cuInit"));
    if (uses_runtime && !imports(&elf, STATIC_RUNTIME_SYMBOL) &&
        !elf_symbol_named(&elf, STATIC_RUNTIME_SYMBOL, &(Elf64_Sym){0}))
        ADD_OBSTACLE(preflight,
                     "%s has the CUDA runtime linked statically, and is stripped: keep its symbols, or relink it with "
                     "`-cudart shared` "
                     "(in CMake, -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared)",
                     preflight->name);
    follow_libraries(preflight, &elf, path);
}

static const struct fit *best_fit(const struct preflight *preflight)
{
    const struct fit *best = preflight->fits.at;
    for (const struct fit *fit = best; fit < preflight->fits.at + preflight->fits.count; fit++)
        if (fit->runnable > best->runnable || (fit->runnable == best->runnable && fit->built_for > best->built_for))
            best = fit;
    return best;
}

struct preflight_result preflight_check(const char *path, const struct device_model *wanted, struct arena *arena)
{
    struct preflight preflight = {.arena = arena};
    for (size_t i = 0; model_at(i); i++)
        if (!wanted || wanted == model_at(i))
            LIST_PUSH(arena, preflight.fits)->model = model_at(i);
    char real[PATH_MAX];
    if (realpath(path, real))
        *LIST_PUSH(arena, preflight.files) = real;
    for (size_t i = 0; i < preflight.files.count; i++) {
        struct span contents;
        if (file_map(preflight.files.at[i], &contents))
            continue;
        examine_file(&preflight, preflight.files.at[i], contents);
        file_unmap(contents);
    }
    const struct fit *fit = best_fit(&preflight);
    /* If some kernels can run, the others may never be launched. */
    if (!fit->runnable && fit->trouble)
        ADD_OBSTACLE(&preflight, "%s", fit->trouble);
    preflight.result.model = fit->model;
    return preflight.result;
}

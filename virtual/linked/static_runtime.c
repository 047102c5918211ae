/*
 * Serves a runtime that is linked statically, as nvcc does by default. Its public entry points are found in the file's
 * symbol table, and in memory each is made to jump to the stand-in runtime. The file is not changed.
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/engine.h"
#include "log/common/files.h"
#include "virtual/notice.h"
#include "virtual/protocol.h"

/* movabs $target, %rax; jmp *%rax */
struct __attribute__((packed)) jump {
    uint8_t load[2];
    void *target;
    uint8_t go[2];
};

enum { FUNCTION_ALIGN = 16 };

static bool protect(const struct link_map *object, const Elf64_Shdr *text, int protection)
{
    const uintptr_t start = object->l_addr + text->sh_addr, page = start & -(uintptr_t)getpagesize();
    return mprotect((void *)page, start + text->sh_size - page, protection) == 0;
}

static void redirect(const struct link_map *object, const struct elf *elf, const Elf64_Sym *landmark)
{
    const Elf64_Shdr text = elf_section(elf, landmark->st_shndx).header;
    Elf64_Sym symbol;
    const char *version =
        elf_symbol_named(elf, "cudaGetDeviceProperties_v2", &symbol) ? "libcudart.so.12" : "libcudart.so.13";
    if (!protect(object, &text, PROT_READ | PROT_WRITE | PROT_EXEC)) {
        notice_failure("the statically linked CUDA runtime cannot be served (%s): relink with `-cudart shared`",
                       strerror(errno));
        return;
    }
    FOR_ELF_SYMBOLS (walk, elf, ".symtab") {
        const char *name = walk.name;
        symbol = walk.symbol;
        const bool is_public =
            symbol.st_shndx == landmark->st_shndx && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
            (strncmp(name, "cuda", strlen("cuda")) == 0 || strncmp(name, "__cuda", strlen("__cuda")) == 0);
        void *served = is_public ? dlvsym(RTLD_DEFAULT, name, version) : NULL,
             *entry = (void *)(object->l_addr + symbol.st_value);
        if (served && served != entry &&
            (symbol.st_size >= sizeof(struct jump) || symbol.st_value % FUNCTION_ALIGN == 0))
            memcpy(entry, &(struct jump){{0x48, 0xb8}, served, {0xff, 0xe0}}, sizeof(struct jump));
    }
    dlerror();
    protect(object, &text, PROT_READ | PROT_EXEC);
}

static bool is_shared_runtime(const struct link_map *object)
{
    return strncmp(basename(object->l_name), "libcudart.so", strlen("libcudart.so")) == 0;
}

static void serve(const struct link_map *object)
{
    const int saved_errno = errno;
    struct span file;
    struct elf elf;
    Elf64_Sym landmark;
    if (!is_shared_runtime(object) && !file_map(*object->l_name ? object->l_name : "/proc/self/exe", &file)) {
        if (elf_open(file, &elf, &(struct reason){0}) && elf_symbol_named(&elf, STATIC_RUNTIME_SYMBOL, &landmark))
            redirect(object, &elf, &landmark);
        file_unmap(file);
    }
    errno = saved_errno;
}

/* Every object calls this profiling hook, if it exists, before the constructors by which it registers its kernels. */
__attribute__((visibility("default"))) void __gmon_start__(void) // NOLINT(bugprone-reserved-identifier)
{
    struct link_map *object;
    if (dladdr1(__builtin_return_address(0), &(Dl_info){0}, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name)
        serve(object);
}

/* The program itself may have its own such hook, and its constructors run after ours. */
__attribute__((constructor)) static void serve_program(void)
{
    serve(_r_debug.r_map);
}

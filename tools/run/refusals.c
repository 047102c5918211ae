/* Finds the calls of a program that the virtual device would refuse, if they were reached. */
#include "log/common/files.h"
#include "log/common/text.h"
#include "tools/run/run.h"
#include "virtual/protocol.h"

enum { CALL = 0xe8, JUMP = 0xe9, CALL_BYTES = 5 };

/* A static runtime holds every function, so only a call or a jump to one shows that it is used. */
static bool is_called(const struct elf *elf, const Elf64_Sym *function)
{
    const struct section text = elf_section(elf, function->st_shndx);
    for (size_t at = 0; at + CALL_BYTES <= text.data.size_bytes; at++) {
        int32_t distance;
        const uint64_t next = text.header.sh_addr + at + CALL_BYTES;
        if ((text.data.at[at] == CALL || text.data.at[at] == JUMP) &&
            span_read(text.data, at + 1, &distance, sizeof distance) && next + (uint64_t)distance == function->st_value)
            return true;
    }
    return false;
}

static void note_refusals(const struct elf *stand_in, struct table *refused, struct arena *arena)
{
    const size_t section = elf_find(stand_in, REFUSALS_SECTION, "");
    FOR_ELF_SYMBOLS (walk, stand_in, ".dynsym")
        if (section && walk.symbol.st_shndx == section)
            table_put(refused, arena, hash_text(0, walk.name), arena);
}

void refusals_each(const struct elf *caller, const char *libraries, void (*visit)(const char *name))
{
    static const char *const names[] = {VIRTUAL_LIBRARIES};
    struct arena arena = {0};
    struct table refused = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[PATH_MAX];
        struct span file;
        struct elf stand_in;
        /* Version 12 refuses the names that only 13 has. */
        if (strstr(names[i], ".12") || !path_format(path, "%s/virtual/%s", libraries, names[i]) ||
            file_map(path, &file))
            continue;
        if (elf_open(file, &stand_in, &(struct reason){0}))
            note_refusals(&stand_in, &refused, &arena);
        file_unmap(file);
    }
    FOR_ELF_SYMBOLS (walk, caller, ".dynsym")
        if (walk.symbol.st_shndx == SHN_UNDEF && table_get(&refused, hash_text(0, walk.name)))
            visit(walk.name);
    FOR_ELF_SYMBOLS (walk, caller, ".symtab")
        if (walk.symbol.st_shndx != SHN_UNDEF && table_get(&refused, hash_text(0, walk.name)) &&
            is_called(caller, &walk.symbol))
            visit(walk.name);
    arena_release(&arena);
}

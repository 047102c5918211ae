/*
 * The sections of an ELF file in memory. libelf cannot serve here: an image comes as a bare pointer with no size, and
 * every module that a host loads passes through, so nothing may be loaded or allocated for it.
 */
#ifndef ENGINE_FRONT_IMAGE_ELF_H
#define ENGINE_FRONT_IMAGE_ELF_H

#include <elf.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/reason.h"

struct span {
    const uint8_t *at;
    size_t size_bytes;
};

static inline bool span_holds(struct span span, uint64_t offset, uint64_t size_bytes)
{
    return offset <= span.size_bytes && size_bytes <= span.size_bytes - offset;
}

/* False, with `out` zeroed, if the bytes lie outside the span. */
static inline bool span_read(struct span span, uint64_t offset, void *out, size_t size_bytes)
{
    memset(out, 0, size_bytes);
    return span_holds(span, offset, size_bytes) && memcpy(out, span.at + offset, size_bytes);
}

struct elf {
    struct span file; /* cut to where its last table or section ends */
    Elf64_Ehdr header;
    size_t section_count;
    struct span section_names;
};

struct section {
    Elf64_Shdr header;
    const char *name;
    struct span data; /* empty for a section that takes no room in the file */
};

bool is_elf(struct span bytes);
/* Checks that every section lies within the bytes. */
bool elf_open(struct span bytes, struct elf *elf, struct reason *why);
/* An empty section if there is no such index. */
struct section elf_section(const struct elf *elf, size_t index);
/* The index of the section named `prefix` followed by `rest`, or 0. */
size_t elf_find(const struct elf *elf, const char *prefix, const char *rest);
/* That section, or an empty one. */
struct section elf_section_named(const struct elf *elf, const char *prefix, const char *rest);
/* A walk over ".symtab" or ".dynsym". */
struct elf_symbols {
    struct span rest, names;
    Elf64_Sym symbol;
    const char *name;
};

struct elf_symbols elf_symbols(const struct elf *elf, const char *table);
bool elf_symbols_next(struct elf_symbols *walk);
#define FOR_ELF_SYMBOLS(walk, elf, table) \
    for (struct elf_symbols walk = elf_symbols(elf, table); elf_symbols_next(&(walk));)
/* One that the file defines, in its symbol table. */
bool elf_symbol_named(const struct elf *elf, const char *name, Elf64_Sym *symbol);
/* "" if the offset is not that of a whole string. */
const char *elf_string(struct span strings, uint64_t offset);

#endif

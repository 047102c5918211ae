#include "engine/front/image/elf.h"

bool is_elf(struct span bytes)
{
    return span_holds(bytes, 0, SELFMAG) && !strncmp((const char *)bytes.at, ELFMAG, SELFMAG);
}

const char *elf_string(struct span strings, uint64_t offset)
{
    bool is_whole = offset < strings.size_bytes && !strings.at[strings.size_bytes - 1];
    return is_whole ? (const char *)strings.at + offset : "";
}

static Elf64_Shdr section_header(const struct elf *elf, size_t index)
{
    Elf64_Shdr header;
    span_read(elf->file, elf->header.e_shoff + index * sizeof header, &header, sizeof header);
    return header;
}

/* Besides SHT_NOBITS, relocatable cubins have such types of their own for global, local and shared memory. */
static bool takes_room(const Elf64_Shdr *header)
{
    enum { CUDA_GLOBAL = SHT_LOPROC + 7, CUDA_LOCAL = SHT_LOPROC + 9, CUDA_SHARED, CUDA_RESERVED = SHT_LOPROC + 0x15 };
    uint32_t type = header->sh_type;
    return type != SHT_NULL && type != SHT_NOBITS && type != CUDA_GLOBAL && type != CUDA_LOCAL && type != CUDA_SHARED &&
           type != CUDA_RESERVED;
}

struct section elf_section(const struct elf *elf, size_t index)
{
    struct section section = {.name = ""};
    if (index >= elf->section_count)
        return section;
    section.header = section_header(elf, index);
    section.name = elf_string(elf->section_names, section.header.sh_name);
    if (takes_room(&section.header))
        section.data = (struct span){elf->file.at + section.header.sh_offset, section.header.sh_size};
    return section;
}

size_t elf_find(const struct elf *elf, const char *prefix, const char *rest)
{
    size_t length = strlen(prefix);
    for (size_t i = 1; i < elf->section_count; i++) {
        const char *name = elf_string(elf->section_names, section_header(elf, i).sh_name);
        if (!strncmp(name, prefix, length) && !strcmp(name + length, rest))
            return i;
    }
    return 0;
}

struct section elf_section_named(const struct elf *elf, const char *prefix, const char *rest)
{
    return elf_section(elf, elf_find(elf, prefix, rest));
}

static bool extend(struct span bytes, size_t *end, uint64_t offset, uint64_t size_bytes)
{
    if (!span_holds(bytes, offset, size_bytes))
        return false;
    if (offset + size_bytes > *end)
        *end = offset + size_bytes;
    return true;
}

bool elf_open(struct span bytes, struct elf *elf, struct reason *why)
{
    *elf = (struct elf){.file = bytes};
    const Elf64_Ehdr *header = &elf->header;
    if (!is_elf(bytes) || !span_read(bytes, 0, &elf->header, sizeof elf->header))
        return reason_set(why, "the ELF header is cut short or corrupt");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_shentsize != sizeof(Elf64_Shdr))
        return reason_set(why, "the ELF file is not 64-bit and little-endian, or has no section table");

    /* Counts too large for the header are kept in section 0. */
    elf->section_count = header->e_shnum ? header->e_shnum : (uint32_t)section_header(elf, 0).sh_size;
    size_t names = header->e_shstrndx == SHN_XINDEX ? section_header(elf, 0).sh_link : header->e_shstrndx;
    size_t end = sizeof *header;
    if (!extend(bytes, &end, header->e_shoff, elf->section_count * sizeof(Elf64_Shdr)))
        return reason_set(why, "the ELF file is cut short: its section table lies past its end");
    for (size_t i = 0; i < elf->section_count; i++) {
        Elf64_Shdr section = section_header(elf, i);
        if (takes_room(&section) && !extend(bytes, &end, section.sh_offset, section.sh_size))
            return reason_set(why, "the ELF file is cut short or corrupt: section %zu lies past its end", i);
    }
    elf->file.size_bytes = end;
    elf->section_names = elf_section(elf, names).data;
    return true;
}

struct elf_symbols elf_symbols(const struct elf *elf, const char *table)
{
    const struct section symbols = elf_section_named(elf, table, "");
    return (struct elf_symbols){.rest = symbols.data, .names = elf_section(elf, symbols.header.sh_link).data};
}

bool elf_symbols_next(struct elf_symbols *walk)
{
    if (!span_read(walk->rest, 0, &walk->symbol, sizeof walk->symbol))
        return false;
    walk->rest = (struct span){walk->rest.at + sizeof walk->symbol, walk->rest.size_bytes - sizeof walk->symbol};
    walk->name = elf_string(walk->names, walk->symbol.st_name);
    return true;
}

bool elf_symbol_named(const struct elf *elf, const char *name, Elf64_Sym *symbol)
{
    FOR_ELF_SYMBOLS (walk, elf, ".symtab")
        if (walk.symbol.st_shndx != SHN_UNDEF && strcmp(walk.name, name) == 0) {
            *symbol = walk.symbol;
            return true;
        }
    return false;
}

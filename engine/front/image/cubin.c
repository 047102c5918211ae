#include "engine/front/image/cubin.h"

enum {
    /* From this ELF ABI version on, e_flags is laid out anew and the PTX target is in a note. */
    NEW_ABI_VERSION = 8,
    NOTE_PTX_ARCH_OFFSET = 26,
    OLD_BARRIERS_SHIFT = 20,
    OLD_BARRIERS_MASK = 0x7f,
    SYMBOL_IS_KERNEL = 0x10,
    /* From this architecture on, a kernel's section of shared memory begins with the system's reserve. */
    FIRST_ARCH_WITH_RESERVE = 90,
    RESERVED_SHARED_BYTES = 1024,
};

/* A record of .nv.info. Under FORMAT_SIZED, `value` counts the bytes that follow. */
struct attribute {
    uint8_t format, name;
    uint16_t value;
};

enum { FORMAT_SIZED = 4, ATTRIBUTE_STACK_BYTES = 0x12, ATTRIBUTE_REGISTERS = 0x2f, ATTRIBUTE_BARRIERS = 0x4c };

bool cubin_open(struct span bytes, struct elf *cubin, struct reason *why)
{
    return elf_open(bytes, cubin, why) &&
           (cubin->header.e_machine == EM_CUDA || reason_set(why, "the ELF file is not a cubin"));
}

static bool has_new_abi(const struct elf *cubin)
{
    return cubin->header.e_ident[EI_ABIVERSION] >= NEW_ABI_VERSION;
}

unsigned cubin_arch(const struct elf *cubin)
{
    return (uint8_t)(cubin->header.e_flags >> (has_new_abi(cubin) ? 8 : 0));
}

unsigned cubin_ptx_arch(const struct elf *cubin)
{
    if (!has_new_abi(cubin))
        return (uint8_t)(cubin->header.e_flags >> 16);
    uint16_t arch;
    span_read(elf_section_named(cubin, ".note.nv.cuinfo", "").data, NOTE_PTX_ARCH_OFFSET, &arch, sizeof arch);
    return arch;
}

size_t cubin_next_ptx(const struct elf *cubin, size_t after)
{
    for (size_t i = after + 1; i < cubin->section_count; i++)
        if (!strncmp(elf_section(cubin, i).name, CUBIN_PTX_SECTION, strlen(CUBIN_PTX_SECTION)))
            return i;
    return 0;
}

struct symbols {
    struct span table, names;
};

static struct symbols symbols_of(const struct elf *cubin)
{
    struct section table = elf_section_named(cubin, ".symtab", "");
    return (struct symbols){table.data, elf_section(cubin, table.header.sh_link).data};
}

/* The name of the first kernel after symbol `*index`, which becomes its index; or NULL. */
static const char *next_kernel(struct symbols symbols, uint32_t *index)
{
    for (Elf64_Sym symbol; span_read(symbols.table, ++*index * sizeof symbol, &symbol, sizeof symbol);)
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_other & SYMBOL_IS_KERNEL && symbol.st_shndx)
            return elf_string(symbols.names, symbol.st_name);
    return NULL;
}

void cubin_each_kernel(const struct elf *cubin, void (*visit)(void *context, const char *name), void *context)
{
    struct symbols symbols = symbols_of(cubin);
    uint32_t index = 0;
    for (const char *name; (name = next_kernel(symbols, &index));)
        visit(context, name);
}

static void read_attributes(struct span info, uint32_t symbol, struct kernel_resources *out)
{
    struct attribute attribute;
    for (size_t offset = 0; span_read(info, offset, &attribute, sizeof attribute);) {
        offset += sizeof attribute;
        if (attribute.name == ATTRIBUTE_BARRIERS)
            out->barriers = (uint8_t)attribute.value;
        if (attribute.format != FORMAT_SIZED)
            continue;
        struct {
            uint32_t symbol, value;
        } pair;
        span_read(info, offset, &pair, sizeof pair);
        if (pair.symbol == symbol && attribute.name == ATTRIBUTE_REGISTERS)
            out->registers = pair.value;
        /* A recursive kernel's stack is recorded as all ones. */
        if (pair.symbol == symbol && attribute.name == ATTRIBUTE_STACK_BYTES && pair.value != UINT32_MAX)
            out->local_bytes = pair.value;
        offset += attribute.value;
    }
}

bool cubin_resources(const struct elf *cubin, const char *kernel, struct kernel_resources *out)
{
    struct symbols symbols = symbols_of(cubin);
    uint32_t symbol = 0;
    const char *name;
    do
        name = next_kernel(symbols, &symbol);
    while (name && strcmp(name, kernel) != 0);
    if (!name)
        return false;
    *out = (struct kernel_resources){
        .arch = cubin_arch(cubin),
        .barriers =
            elf_section_named(cubin, ".text.", kernel).header.sh_flags >> OLD_BARRIERS_SHIFT & OLD_BARRIERS_MASK,
        .static_shared_bytes = elf_section_named(cubin, ".nv.shared.", kernel).header.sh_size};
    if (out->arch >= FIRST_ARCH_WITH_RESERVE && out->static_shared_bytes >= RESERVED_SHARED_BYTES)
        out->static_shared_bytes -= RESERVED_SHARED_BYTES;
    read_attributes(elf_section_named(cubin, ".nv.info", "").data, symbol, out);
    read_attributes(elf_section_named(cubin, ".nv.info.", kernel).data, symbol, out);
    return true;
}

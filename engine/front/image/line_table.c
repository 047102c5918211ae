/*
 * A cubin's DWARF line tables, with NVIDIA's rows for inlined calls.
 * The line programs of DWARF 2 and 3 (section 6.2), which is what the assembler writes. libdw does not serve: in a
 * cubin every sequence starts at 0 until relocated, which it sorts into one; it counts an inlined row's caller from the
 * start of the table, where NVIDIA counts from that of the sequence; and it does not read .nv_debug_line_sass.
 */
#include "engine/front/image/cubin.h"

#include <stdlib.h>

#include "base/table.h"
#include "engine/front/ptx/source_file.h"

enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, SET_COLUMN, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1, SET_ADDRESS, NVIDIA_INLINED_CALL = 0x90, NVIDIA_SET_FUNCTION_NAME };
enum { NEWEST_VERSION = 3, LARGEST_OPCODE = 255, MAX_PATH_BYTES = 4096 };

struct __attribute__((packed)) program_header {
    uint16_t version;
    uint32_t header_bytes;
    uint8_t address_step, default_is_statement;
    int8_t line_base;
    uint8_t line_range, opcode_base;
};

struct frame {
    struct ptx_location location;
    uint32_t depth;
};

/* The registers of the line machine, which each sequence starts anew. */
struct sequence {
    uint64_t address, file, caller, function_name;
    uint32_t line, column;
    bool is_placed; /* false for a function that the linker dropped */
    LIST(const struct frame *) frames;
};

struct reader {
    struct arena *kept, *scratch;
    struct span section, symbols, strings;
    struct table relocations; /* Elf64_Rela by offset */
    struct line_table table;
    /* Of the current program. */
    struct program_header header;
    struct span operand_counts;
    LIST(const struct source_file *) files;
    uint32_t strings_base;
    struct sequence sequence;
};

/* These consume the front of a span. Past its end they give zeros. */
static struct span take(struct span *rest, uint64_t size_bytes)
{
    struct span front = {rest->at, size_bytes < rest->size_bytes ? size_bytes : rest->size_bytes};
    *rest = (struct span){rest->at + front.size_bytes, rest->size_bytes - front.size_bytes};
    return front;
}

static uint64_t take_fixed(struct span *rest, size_t size_bytes)
{
    uint64_t value = 0;
    span_read(take(rest, size_bytes), 0, &value, size_bytes);
    return value;
}

static uint64_t take_leb(struct span *rest, bool is_signed)
{
    enum { MORE = 0x80, SIGN = 0x40, BITS = 7 };
    uint64_t value = 0, weight = 1, byte;
    do {
        byte = take_fixed(rest, 1);
        value += byte % MORE * weight;
        weight <<= BITS;
    } while (byte & MORE);
    return is_signed && byte & SIGN ? value - weight : value;
}

static const char *take_string(struct span *rest)
{
    return elf_string(take(rest, strnlen((const char *)rest->at, rest->size_bytes) + 1), 0);
}

static void read_files(struct reader *reader, struct span *rest)
{
    LIST(const char *) folders = {0};
    for (const char *folder; *(folder = take_string(rest));)
        *LIST_PUSH(reader->scratch, folders) = folder;
    reader->files.count = 0;
    for (const char *name; *(name = take_string(rest));) {
        uint64_t folder = take_leb(rest, false) - 1;
        take_leb(rest, false); /* its time */
        take_leb(rest, false); /* its size */
        const char *path = folder < folders.count && name[0] != '/'
                               ? arena_format(reader->kept, "%.*s/%s", MAX_PATH_BYTES, folders.at[folder], name)
                               : arena_text(reader->kept, name);
        *LIST_PUSH(reader->scratch, reader->files) = source_file_new(reader->scratch, path);
    }
}

static void add_row(struct reader *reader)
{
    struct sequence *now = &reader->sequence;
    if (!now->is_placed)
        return;
    struct frame *frame = ARENA_NEW(reader->kept, struct frame, 1);
    const struct source_file *file = now->file - 1 < reader->files.count ? reader->files.at[now->file - 1] : NULL;
    frame->location =
        (struct ptx_location){file ? file->path : "", now->line, now->column, .in_library = file && file->is_library};
    const struct frame *caller = now->caller - 1 < now->frames.count ? now->frames.at[now->caller - 1] : NULL;
    if (caller && caller->depth + 1 < PTX_MAX_INLINE_DEPTH) {
        frame->location.inlined_at = &caller->location;
        frame->location.function = elf_string(reader->strings, reader->strings_base + now->function_name);
        frame->depth = caller->depth + 1;
    }
    *LIST_PUSH(reader->scratch, now->frames) = frame;
    struct line_row row = {now->address, reader->table.rows.count, &frame->location};
    *LIST_PUSH(reader->scratch, reader->table.rows) = row;
}

static void start_sequence(struct reader *reader)
{
    reader->sequence = (struct sequence){.file = 1, .line = 1};
}

static void set_address(struct reader *reader, struct span operand)
{
    const Elf64_Rela *patch = table_get(&reader->relocations, (uint64_t)(operand.at - reader->section.at));
    Elf64_Sym symbol;
    reader->sequence.is_placed =
        patch && span_read(reader->symbols, ELF64_R_SYM(patch->r_info) * sizeof symbol, &symbol, sizeof symbol);
    if (!reader->sequence.is_placed)
        return;
    uint32_t start =
        symbol.st_value + (patch->r_addend ? (uint64_t)patch->r_addend : take_fixed(&operand, sizeof(uint64_t)));
    reader->sequence.address = (uint64_t)symbol.st_shndx << 32 | start;
}

static void run_extended(struct reader *reader, struct span operands)
{
    switch (take_fixed(&operands, 1)) {
    case END_SEQUENCE:
        start_sequence(reader);
        break;
    case SET_ADDRESS:
        set_address(reader, operands);
        break;
    case NVIDIA_INLINED_CALL:
        reader->sequence.caller = take_leb(&operands, false);
        /* fall through */
    case NVIDIA_SET_FUNCTION_NAME:
        reader->sequence.function_name = take_leb(&operands, false);
        break;
    default:
        break;
    }
}

static void run_standard(struct reader *reader, unsigned opcode, struct span *code)
{
    const struct program_header *header = &reader->header;
    struct sequence *now = &reader->sequence;
    switch (opcode) {
    case EXTENDED:
        run_extended(reader, take(code, take_leb(code, false)));
        break;
    case COPY:
        add_row(reader);
        break;
    case ADVANCE_PC:
        now->address += take_leb(code, false) * header->address_step;
        break;
    case ADVANCE_LINE:
        now->line += take_leb(code, true);
        break;
    case SET_FILE:
        now->file = take_leb(code, false);
        break;
    case SET_COLUMN:
        now->column = take_leb(code, false);
        break;
    case CONST_ADD_PC:
        now->address += (LARGEST_OPCODE - header->opcode_base) / header->line_range * header->address_step;
        break;
    case FIXED_ADVANCE_PC:
        now->address += take_fixed(code, sizeof(uint16_t));
        break;
    default:
        for (unsigned i = 0; opcode <= reader->operand_counts.size_bytes && i < reader->operand_counts.at[opcode - 1];
             i++)
            take_leb(code, false);
    }
}

static void run_program(struct reader *reader, struct span code)
{
    struct program_header *header = &reader->header;
    if (!span_read(code, 0, header, sizeof *header) || header->version > NEWEST_VERSION || !header->line_range ||
        !header->opcode_base)
        return;
    struct span tables = take(&code, offsetof(struct program_header, address_step) + header->header_bytes);
    take(&tables, sizeof *header);
    reader->operand_counts = take(&tables, header->opcode_base - 1);
    read_files(reader, &tables);
    reader->strings_base = take_fixed(&tables, sizeof(uint32_t));
    for (start_sequence(reader); code.size_bytes;) {
        unsigned opcode = take_fixed(&code, 1);
        if (opcode < header->opcode_base) {
            run_standard(reader, opcode, &code);
            continue;
        }
        opcode -= header->opcode_base;
        reader->sequence.address += opcode / header->line_range * header->address_step;
        reader->sequence.line += header->line_base + opcode % header->line_range;
        add_row(reader);
    }
}

static void read_relocations(struct reader *reader, struct section relocations)
{
    size_t size_bytes = relocations.header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    Elf64_Rela patch = {0};
    for (size_t at = 0; span_read(relocations.data, at, &patch, size_bytes); at += size_bytes)
        table_put(&reader->relocations, reader->scratch, patch.r_offset,
                  arena_copy(reader->scratch, &patch, sizeof patch));
}

static int by_address(const void *left, const void *right)
{
    const struct line_row *a = left, *b = right;
    if (a->address != b->address)
        return a->address > b->address ? 1 : -1;
    return (a->number > b->number) - (a->number < b->number);
}

struct line_table line_table_read(const struct elf *cubin, const char *section, struct arena *kept,
                                  struct arena *scratch)
{
    struct reader reader = {.kept = kept,
                            .scratch = scratch,
                            .section = elf_section_named(cubin, section, "").data,
                            .symbols = elf_section_named(cubin, ".symtab", "").data,
                            .strings = elf_section_named(cubin, ".debug_str", "").data};
    reader.strings.at = arena_copy(kept, reader.strings.at, reader.strings.size_bytes);
    read_relocations(&reader, elf_section_named(cubin, ".rela", section));
    read_relocations(&reader, elf_section_named(cubin, ".rel", section));
    for (struct span rest = reader.section; rest.size_bytes;)
        run_program(&reader, take(&rest, take_fixed(&rest, sizeof(uint32_t))));
    if (reader.table.rows.count)
        qsort(reader.table.rows.at, reader.table.rows.count, sizeof *reader.table.rows.at, by_address);
    return reader.table;
}

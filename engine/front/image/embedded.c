/*
 * The PTX inside a cubin, with the source lines that its .loc directives held before the assembler blanked them.
 * One line table leads from code addresses to lines of the PTX, and another from the same addresses to the source.
 */
#include "engine/front/image/selection.h"
#include "engine/front/ptx/names.h"

struct unit {
    const char **lines; /* where each starts, from line 1 */
    const struct ptx_location **locations;
    size_t line_count;
};

/* The section has a NUL for each newline. */
static struct unit *read_unit(struct selection *selection, struct section section)
{
    struct arena *scratch = selection->scratch;
    struct span data = section.data;
    char *text = arena_string(scratch, (const char *)data.at, data.size_bytes);
    LIST(const char *) lines = {0};
    *LIST_PUSH(scratch, lines) = "\n";
    for (char *line = text, *end; line < text + data.size_bytes; line = end + 1) {
        *LIST_PUSH(scratch, lines) = line;
        end = line + strlen(line);
        *end = '\n';
    }
    struct unit unit = {lines.at, ARENA_NEW(selection->kept, const struct ptx_location *, lines.count), lines.count};
    *LIST_PUSH(scratch, selection->sources) =
        (struct ptx_source){text, data.size_bytes, unit.locations, lines.count,
                            .relocatable = strcmp(section.name, CUBIN_PTX_SECTION) != 0};
    return arena_copy(scratch, &unit, sizeof unit);
}

/* The units of a linked cubin are told apart by their sections' names, which stand as the rows' files. */
static void join_tables(struct line_table to_ptx, struct line_table to_source, const struct names *units,
                        struct unit *only_unit)
{
    size_t next = 0;
    for (size_t i = 0; i < to_ptx.rows.count; i++) {
        const struct line_row *row = &to_ptx.rows.at[i];
        while (next < to_source.rows.count && to_source.rows.at[next].address <= row->address)
            next++;
        const struct line_row *source = next ? &to_source.rows.at[next - 1] : NULL;
        if (!source || source->address >> 32 != row->address >> 32 || !source->location->line)
            continue;
        const char *name = basename(row->location->file);
        struct unit *unit = only_unit ? only_unit : names_find(units, name, strlen(name));
        if (unit && row->location->line < unit->line_count && !unit->locations[row->location->line])
            unit->locations[row->location->line] = source->location;
    }
}

/*
 * Lines that left no machine code of their own have no row. A .loc has become a blank line, so each paragraph had one
 * place: such a line takes that of a neighbour in its paragraph, or else the last one before it.
 */
static void fill_gaps(struct unit *unit)
{
    const struct ptx_location *carried = NULL;
    for (size_t start = 1, end; start < unit->line_count; start = end) {
        const struct ptx_location *first = unit->locations[start];
        for (end = start + 1; end < unit->line_count && unit->lines[end][0] != '\n'; end++)
            first = first ? first : unit->locations[end];
        carried = first ? first : carried;
        for (size_t line = start; line < end; line++) {
            if (!unit->locations[line])
                unit->locations[line] = carried;
            carried = unit->locations[line];
        }
    }
}

void select_embedded(struct selection *selection, const struct elf *cubin)
{
    struct arena *kept = selection->kept, *scratch = selection->scratch;
    struct names *by_name = NULL;
    LIST(struct unit *) units = {0};
    for (size_t index = 0; (index = cubin_next_ptx(cubin, index));) {
        struct section section = elf_section(cubin, index);
        struct unit *unit = read_unit(selection, section);
        *LIST_PUSH(scratch, units) = unit;
        *names_slot(&by_name, scratch, section.name, strlen(section.name)) = unit;
    }
    if (!units.count)
        return;
    struct line_table to_ptx = line_table_read(cubin, ".nv_debug_line_sass", scratch, scratch);
    struct line_table to_source = line_table_read(cubin, ".debug_line", kept, scratch);
    join_tables(to_ptx, to_source, by_name, units.count == 1 ? units.at[0] : NULL);
    for (size_t i = 0; i < units.count; i++)
        fill_gaps(units.at[i]);
}

/*
 * Compilers copy a structure whole, and PTX does not say where its padding is. It shows as a short hole that ends where
 * the next member or element is aligned, and that the neighbouring element has too.
 */
#include "engine/analysis/shadow/padding.h"

#include "engine/ir/source.h"

enum { LONGEST_HOLE = 7, LARGEST_STRUCTURE = 128 };

struct census {
    const struct shadow *shadow;
    const struct code *code;
    uint32_t first, end;
};

static bool is_written(const struct census *census, uint32_t address)
{
    return address >= census->first && address < census->end && shadow_last_write(census->shadow, address).time;
}

static uint32_t count_written(const struct census *census, uint32_t first, uint32_t size_bytes)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < size_bytes; i++)
        count += is_written(census, first + i);
    return count;
}

static bool is_hole(const struct census *census, uint32_t first, uint32_t end)
{
    return end <= census->end && is_written(census, first - 1) && !count_written(census, first, end - first);
}

/* The distance to the nearest hole like it, or 0. */
static uint32_t period_of(const struct census *census, uint32_t first, uint32_t end, uint32_t align)
{
    for (uint32_t stride = 2 * align; stride <= LARGEST_STRUCTURE; stride += align)
        if (is_hole(census, first + stride, end + stride) || is_hole(census, first - stride, end - stride))
            return stride;
    return 0;
}

/*
 * An array with a column left out looks like one of structures. But its row has elements of one size, and is
 * aligned no further than they are, or is filled by several threads or by one line in a loop.
 */
static bool is_row(const struct census *census, uint32_t hole, uint32_t period, uint32_t declared_align)
{
    enum { LARGEST_UNROLLED_STRUCTURE = 32 };
    struct stamp last = shadow_last_write(census->shadow, hole - 1);
    const struct insn *last_insn = &census->code->insns.at[last.site];
    bool one_thread = true, one_line = true;
    uint32_t row = hole - (hole - census->first) % period;
    for (uint32_t at = row; at < row + period && at < census->end; at++) {

        struct stamp write = shadow_last_write(census->shadow, at);
        const struct insn *insn = &census->code->insns.at[write.site];
        if (!write.time)
            continue;
        if (insn->memory.element_bytes != last_insn->memory.element_bytes)
            return false;
        one_thread &= write.thread == last.thread;
        one_line &= write.site == last.site || (source_place(insn) && source_place(insn) == source_place(last_insn));
    }
    /* Where rows start in dynamic memory is a guess. */
    return declared_align <= last_insn->memory.element_bytes ||
           (!one_thread && (declared_align != UINT32_MAX || !(period & (period - 1)))) ||
           (one_line && period > LARGEST_UNROLLED_STRUCTURE);
}

/* A structure is copied whole: by a load wider than its hole, by several from one base, or in a loop. */
static bool copies_more(const struct code *code, const struct insn *read, uint32_t hole_bytes)
{
    const struct basic_block *block = &code->blocks.at[read->block];
    if (read->op != OP_LOAD || code->debug || read->memory.element_bytes * read->memory.elements > hole_bytes)
        return true;
    for (const struct insn *other = &code->insns.at[block->first]; other < &code->insns.at[block->first + block->count];
         other++)
        if (other != read && other->op == OP_LOAD && other->sources[0] == read->sources[0])
            return true;
    return block->loop != NONE;
}

bool padding_is_at(const struct shadow *shadow, const struct code *code, const struct shared_variable *variable,
                   uint32_t size_bytes, uint32_t address, uint32_t read_site)
{
    struct census census = {shadow, code, variable->offset, variable->offset + size_bytes};
    uint32_t first = address, align = 2;
    while (address - first < LONGEST_HOLE && !is_written(&census, first - 1))
        first--;
    uint32_t end = address + 1;
    while (end % (LONGEST_HOLE + 1) && end < census.end && !is_written(&census, end))
        end++;
    while (align <= end - first)
        align *= 2;
    if (end - first > LONGEST_HOLE || end % align || !is_hole(&census, first, end) ||
        stamp_is_async(shadow_last_write(shadow, first - 1)))
        return false;
    uint32_t period = period_of(&census, first, end, align);
    period = period || size_bytes > LARGEST_STRUCTURE ? period : size_bytes;
    /* The member that asks for this alignment is as large, and lies before or after. */
    bool has_member = count_written(&census, end, align) == align;
    for (uint32_t back = 2 * align; back <= period || back == 2 * align; back += align)
        has_member |= count_written(&census, end - back, align) == align;
    return has_member && period && copies_more(code, &code->insns.at[read_site], end - first) &&
           !is_row(&census, first, period, variable->is_dynamic ? UINT32_MAX : variable->align);
}

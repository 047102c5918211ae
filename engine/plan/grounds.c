/* What a verdict rests on, so that the cache can tell for which other launches it holds. */
#include "engine/plan/rehearsal.h"

#include <string.h>

enum { MOST_DATA_BYTES = 4 << 20 };
_Static_assert((int)PAGE_BYTES <= DATA_RANGE_BYTES, "a range lies within a page");

struct provenance_use attempt_use_of(const struct attempt *attempt, uint32_t provenance)
{
    uint64_t pointer = launch_provenance(attempt->state, provenance)->pointer;
    struct provenance_use all = {pointer, .end = pointer};
    for (unsigned i = 0; i < attempt->jobs; i++) {
        if (!attempt->examiners[i].worker || !attempt->examiners[i].worker->provenance_uses)
            continue;
        const struct provenance_use *use = &attempt->examiners[i].worker->provenance_uses[provenance];
        all.lowest = use->end && use->lowest < all.lowest ? use->lowest : all.lowest;
        all.end = use->end > all.end ? use->end : all.end;
        all.by_value |= use->by_value;
        all.written_lowest = use->written_end && (!all.written_end || use->written_lowest < all.written_lowest)
                                 ? use->written_lowest
                                 : all.written_lowest;
        all.written_end = use->written_end > all.written_end ? use->written_end : all.written_end;
        all.is_read |= use->is_read;
        all.serves_as_end |= use->serves_as_end;
        all.serves_as_bias |= use->serves_as_bias;
    }
    return all;
}

static struct pointer_use span_of(const struct attempt *attempt, uint32_t index)
{
    const struct provenance *provenance = launch_provenance(attempt->state, index);
    const struct allocation *allocation = &provenance->region->allocation;
    uint64_t lowest = allocation->base, end = allocation->base + allocation->size_bytes;
    const struct provenance_use use = attempt_use_of(attempt, index);
    if (!attempt->gap.text[0]) {
        lowest = use.lowest;
        end = use.end;
    }
    return (struct pointer_use){provenance->argument_offset,
                                (int64_t)(lowest - provenance->pointer),
                                (int64_t)(end - provenance->pointer),
                                use.written_end ? (int64_t)(use.written_lowest - provenance->pointer) : 0,
                                use.written_end ? (int64_t)(use.written_end - provenance->pointer) : 0,
                                use.is_read,
                                allocation->written != NULL};
}

/* A finding's text names addresses and sizes, so it holds for those pointers only. */
static void describe_arguments(struct attempt *attempt, struct arena *arena, struct rehearsal *result)
{
    const struct launch_state *state = attempt->state;
    uint32_t argument_bytes = state->code->functions.at[0].body->param_bytes;
    uint8_t *use = ARENA_NEW(arena, uint8_t, argument_bytes);
    struct pointer_use *pointers = ARENA_NEW(arena, struct pointer_use, state->named_provenances);
    for (uint32_t i = 0; i < argument_bytes; i++)
        use[i] = state->argument_use[i];
    for (uint32_t i = 1; i < state->named_provenances; i++) {
        const struct provenance *provenance = launch_provenance(state, i);
        const bool by_value = attempt_use_of(attempt, i).by_value;
        result->rests_on_addresses |= by_value && provenance->symbol && !provenance->region->own_bytes;
        if (provenance->argument_offset == NONE)
            continue;
        uint8_t *own = use + provenance->argument_offset, most = ARGUMENT_UNUSED;
        for (unsigned byte = 0; byte < sizeof(uint64_t); byte++)
            most = own[byte] > most ? own[byte] : most;
        if (most == ARGUMENT_UNUSED || (most == ARGUMENT_MAP && !by_value && provenance->region->pinned))
            continue;
        const bool is_number = by_value || most > ARGUMENT_BASE || provenance->region->allocation.freed;
        result->rests_on_addresses |= is_number;
        provenance->region->pinned |= is_number;
        if (provenance->region->pinned)
            memset(own, is_number ? ARGUMENT_VALUE : ARGUMENT_PINNED_BASE, sizeof(uint64_t));
        else
            pointers[result->pointer_count++] = span_of(attempt, i);
    }
    struct allocation *pinned = ARENA_NEW(arena, struct allocation, state->regions.count);
    for (size_t i = 0; i < state->regions.capacity; i++) {
        const struct region *region = state->regions.entries[i].value;
        if (!region || !region->pinned || region->own_bytes)
            continue;
        pinned[result->pinned_count] = region->allocation;
        pinned[result->pinned_count++].is_written = region->written;
    }
    result->argument_use = use;
    result->pointers = pointers;
    result->pinned = pinned;
    result->rests_on_addresses |= state->used_bare_address || state->code->uses[OP_MAP_REPLACE];
    result->variable_count = state->asked_variables.count;
    result->variables =
        arena_copy(arena, (const void *)state->asked_variables.at, result->variable_count * sizeof *result->variables);
}

static void describe_data(const struct launch_state *state, struct arena *arena, struct rehearsal *result)
{
    LIST(struct data_range) ranges = {0};
    uint64_t total_bytes = 0;
    for (size_t r = 0; r < state->regions.capacity; r++) {
        const struct region *region = state->regions.entries[r].value;
        for (size_t p = 0; region && !region->own_bytes && p < region->pages.capacity; p++) {
            const struct page *page = region->pages.entries[p].value;
            if (!page || !page->end)
                continue;
            total_bytes += page->end - page->lowest;
            *LIST_PUSH(arena, ranges) =
                (struct data_range){region->allocation.base + region->pages.entries[p].key * PAGE_BYTES + page->lowest,
                                    page->end - page->lowest, page->bytes + page->lowest};
        }
    }
    if (total_bytes > MOST_DATA_BYTES)
        return;
    for (size_t i = 0; i < ranges.count; i++)
        ranges.at[i].bytes = arena_copy(arena, ranges.at[i].bytes, ranges.at[i].size_bytes);
    result->data = ranges.at;
    result->data_count = ranges.count;
}

/* A relaxed atomic of device scope is a sum or a count: it publishes nothing, and is not atomic for the host. */
static bool may_signal_host(const struct insn *insn)
{
    return insn->op == OP_FENCE || (insn->op == OP_STORE && insn->memory.strength != WEAK) ||
           (insn->op == OP_ATOMIC &&
            (insn->memory.scope == SCOPE_SYSTEM || insn->memory.releases || insn->memory.atomic.replaces));
}

/* Whether it has a trigger, and no path that comes to a wait before one. Its blocks' order has forward edges go
 * forward. */
static bool triggers_first(const struct code *code, struct arena *scratch)
{
    const struct function *kernel = code->functions.at;
    bool *is_reached = code->uses[OP_GRID_TRIGGER] ? ARENA_NEW(scratch, bool, kernel->block_count) : NULL;
    for (uint32_t i = 0; is_reached && i < kernel->order_count; i++) {
        const struct basic_block *block = &code->blocks.at[kernel->order[i]];
        bool goes_on = !i || is_reached[kernel->order[i]];
        for (const struct insn *insn = code->insns.at + block->first;
             goes_on && insn < code->insns.at + block->first + block->count; insn++) {
            if (insn->op == OP_GRID_WAIT || insn->op == OP_CALL)
                return false;
            goes_on = insn->op != OP_GRID_TRIGGER || insn->guard != NONE;
        }
        for (uint32_t s = 0; goes_on && s < block->successor_count; s++)
            is_reached[block->successors[s]] = true;
    }
    return is_reached;
}

void grounds_describe(struct attempt *attempt, struct arena *arena, struct rehearsal *result)
{
    const struct code *code = attempt->state->code;
    describe_arguments(attempt, arena, result);
    touched_describe(attempt, arena, result);
    result->read_unwritten = attempt->read_unwritten;
    result->waits_for_flags = attempt->program->coupled && attempt->program->awaits && !code->reads_workspace;
    for (const struct insn *insn = code->insns.at; insn < code->insns.at + code->insns.count; insn++)
        result->raises_flags |= may_signal_host(insn);
    result->triggers_first = triggers_first(code, &attempt->scratch);
    result->needs_probe = attempt->program->left_out != NULL;
    result->read_device_data = attempt->state->read_device;
    if (result->read_device_data && !attempt->state->lacks_data)
        describe_data(attempt->state, arena, result);
}

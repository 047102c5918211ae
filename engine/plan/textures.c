/*
 * A rehearsal does not work out which texels are fetched. That is enough while all the global bytes behind a launch's
 * textures are live, written before it, and left alone by it. Otherwise the verdict is partial.
 */
#include "engine/plan/rehearsal.h"

#include <string.h>

/* The object that a fetch takes from the kernel's arguments; 0 if it comes from anywhere else. */
static uint64_t object_of(struct launch_state *state, const struct insn *fetch)
{
    enum { MOST_MOVES = 8 };
    const struct code *code = state->code;
    uint32_t operand = fetch->source_count ? fetch->sources[0] : NONE;
    const struct insn *definition = code_definition(code, operand);
    for (unsigned i = 0; i < MOST_MOVES && definition && insn_is_move(code, definition); i++)
        definition = code_definition(code, operand = definition->sources[0]);
    uint64_t object = 0;
    if (!definition || definition->op != OP_ARGUMENT_LOAD || is_register(definition->sources[0]) ||
        definition->memory.element_bytes != sizeof object)
        return 0;
    uint64_t offset = state->constants[definition->sources[0] & ~CONSTANT_FLAG].value.at[0] - PARAM_WINDOW +
                      (uint64_t)definition->memory.addresses[0].offset;
    for (const uint32_t *result = definition->results; *result != operand; result++)
        offset += sizeof object;
    if (offset > UINT32_MAX || offset + sizeof object > code->functions.at[0].body->param_bytes)
        return 0;
    launch_use_arguments(state, offset, sizeof object, ARGUMENT_VALUE);
    memcpy(&object, state->launch->arguments + offset, sizeof object);
    return object;
}

static bool may_be_written(const struct attempt *attempt, const struct region *region, struct strided bytes)
{
    bool may_be = region->written && (region->pinned || region->loaded_provenance);
    for (uint32_t i = 1; region->written && i < attempt->state->named_provenances; i++) {
        const struct provenance_use use = attempt_use_of(attempt, i);
        may_be |= use.written_lowest < strided_end(bytes) && bytes.address < use.written_end;
    }
    return may_be;
}

static bool has_unwritten(const struct allocation *allocation, struct strided bytes)
{
    for (uint64_t row = 0; allocation->written && row < bytes.rows; row++) {
        const uint64_t offset = bytes.address + row * bytes.pitch_bytes - allocation->base;
        if (written_find(allocation->written, offset, offset + bytes.size_bytes, false) < offset + bytes.size_bytes)
            return true;
    }
    return false;
}

static void check_viewed(struct attempt *attempt, struct strided bytes)
{
    const struct region *region = launch_region(attempt->state, bytes.address, false);
    if (!region || region->allocation.freed || !region_holds(region, bytes.address, strided_end(bytes) - bytes.address))
        attempt_gap(attempt, UINT64_MAX,
                    "a texture views bytes outside any live allocation, and its fetches are not followed");
    else if (may_be_written(attempt, region, bytes))
        attempt_gap(attempt, UINT64_MAX,
                    "a texture views bytes that the launch writes, and its fetches are not followed");
    else if (has_unwritten(&region->allocation, bytes))
        attempt_gap(attempt, UINT64_MAX,
                    "a texture views bytes that nothing has written, and its fetches are not followed");
}

void textures_check(struct attempt *attempt)
{
    struct launch_state *state = attempt->state;
    const struct code *code = state->code;
    struct table seen = {0};
    if (!code->uses[OP_OPAQUE] || !state->device->viewed)
        return;
    for (const struct insn *insn = code->insns.at; insn < code->insns.at + code->insns.count; insn++) {
        if (insn->op != OP_OPAQUE || !(insn_is(insn, "tex") || insn_is(insn, "tld4")))
            continue;
        const uint64_t object = object_of(state, insn);
        if (table_get(&seen, object))
            continue;
        table_put(&seen, &attempt->arena, object, attempt);
        state->used_bare_address = true;
        struct strided bytes;
        uint64_t live = state->device->viewed(state->device->context, object, 0, &bytes);
        if (object && !live)
            attempt_gap(attempt, UINT64_MAX, "a texture object is not live, and its fetches are not followed");
        for (; live; live = state->device->viewed(state->device->context, object, live, &bytes))
            if (bytes.rows)
                check_viewed(attempt, bytes);
    }
}

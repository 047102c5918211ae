#include "engine/ir/slice.h"

struct slicer {
    const struct code *code;
    struct slice slice;
    struct arena *arena;
    bool *block_runs, *has_effects;
    const uint32_t *conditions; /* these two may be NULL: see slice_assuming */
    const bool *is_given;
    LIST(uint32_t) registers; /* needed, with their definitions still to be followed */
    LIST(uint32_t) blocks;    /* run, with their deciders still to be followed */
};

bool insn_stores(const struct insn *insn)
{
    switch (insn->op) {
    case OP_STORE:
    case OP_ATOMIC:
    case OP_COPY:
    case OP_BULK_COPY:
    case OP_TENSOR_COPY:
    case OP_ASYNC_STORE:
    case OP_STMATRIX:
    case OP_FRAGMENT_STORE:
    case OP_TMEM_STORE:
    case OP_TMEM_COPY:
    case OP_TMEM_SHIFT:
    case OP_TMEM_MMA:
        return true;
    default:
        return false;
    }
}

/* What is loaded from tensor memory is often packed in pairs, which takes no instruction either. */
bool insn_is_move(const struct code *code, const struct insn *insn)
{
    return insn->op == OP_ALU &&
           (insn->variant == FLOW_MOVE || (insn->variant == FLOW_PACK && code->uses_tensor_memory)) &&
           insn->results[0] != NONE && insn_is(insn, "mov");
}

bool slice_any_in_flight(const struct slice *slice, const uint32_t *operands, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (is_register(operands[i]) && slice->in_flight[operands[i]])
            return true;
    return false;
}

/* The assembler coalesces moves of accumulators, so a copy is as much in flight as the original. */
static void find_in_flight(const struct code *code, struct slice *slice)
{
    for (bool changed = code_has_flights(code); changed;) {
        changed = false;
        for (const struct insn *insn = code->insns.at; insn < code->insns.at + code->insns.count; insn++) {
            const bool copies =
                insn_is_move(code, insn) && slice_any_in_flight(slice, insn->sources, insn->source_count);
            for (uint32_t i = 0; (copies || insn->op == OP_WGMMA || insn->op == OP_TMEM_LOAD) && i < insn->result_count;
                 i++) {
                changed |= !slice->in_flight[insn->results[i]];
                slice->in_flight[insn->results[i]] = true;
            }
        }
    }
}

static void need(struct slicer *slicer, uint32_t operand)
{
    if (is_register(operand) && !slicer->slice.needed[operand] && !(slicer->is_given && slicer->is_given[operand])) {
        slicer->slice.needed[operand] = true;
        *LIST_PUSH(slicer->arena, slicer->registers) = operand;
    }
}

static void run_block(struct slicer *slicer, uint32_t block)
{
    if (block != NONE && !slicer->block_runs[block]) {
        slicer->block_runs[block] = true;
        *LIST_PUSH(slicer->arena, slicer->blocks) = block;
    }
}

static void include(struct slicer *slicer, uint32_t site, bool with_data)
{
    const struct insn *insn = &slicer->code->insns.at[site];
    if (slicer->slice.with_data[site] || (slicer->slice.runs[site] && !with_data))
        return;
    slicer->slice.runs[site] = true;
    slicer->slice.with_data[site] = with_data;
    const bool is_assumed = slicer->conditions && slicer->conditions[site] != NONE;
    need(slicer, is_assumed ? slicer->conditions[site] : insn->guard);
    for (uint32_t i = is_assumed && insn->op == OP_BRANCH; i < (with_data ? insn->source_count : insn->control_count);
         i++)
        need(slicer, insn->sources[i]);
    for (uint32_t i = 0; insn_reads_strings(insn) && i < insn->call.argument_count; i++)
        need(slicer, insn->call.arguments[i].token);
    run_block(slicer, insn->block);
}

static void follow_pending(struct slicer *slicer)
{
    const struct code *code = slicer->code;
    while (slicer->registers.count || slicer->blocks.count) {
        if (slicer->registers.count) {
            uint32_t r = slicer->registers.at[--slicer->registers.count];
            for (uint32_t i = code->definition_start[r]; i < code->definition_start[r + 1]; i++)
                include(slicer, code->definitions[i], true);
            continue;
        }
        const struct basic_block *block = &code->blocks.at[slicer->blocks.at[--slicer->blocks.count]];
        for (size_t i = 0; i < block->deciders.count; i++) {
            const struct basic_block *decider = &code->blocks.at[block->deciders.at[i]];
            include(slicer, decider->first + decider->count - 1, false);
        }
    }
}

static bool uses_sine_scratch(const struct insn *insn, enum op op)
{
    return insn->op == op && insn_is_trigonometry(insn) && insn->memory.addresses[0].space != PTX_GLOBAL;
}

/* The stores to a sine's scratch array are not even run, so a load from it could not ask for them later. */
static void follow(struct slicer *slicer)
{
    const struct code *code = slicer->code;
    bool needs_scratch = false;
    follow_pending(slicer);
    for (uint32_t site = 0; site < code->insns.count; site++)
        needs_scratch |= slicer->slice.runs[site] && uses_sine_scratch(&code->insns.at[site], OP_LOAD);
    for (uint32_t site = 0; needs_scratch && site < code->insns.count; site++)
        if (uses_sine_scratch(&code->insns.at[site], OP_STORE))
            include(slicer, site, true);
    follow_pending(slicer);
}

static bool has_effect(const struct slicer *slicer, const struct insn *insn)
{
    if (insn->op == OP_CALL)
        return insn->number == NONE || slicer->has_effects[insn->number];
    if (insn->op == OP_SERVICE)
        return insn->variant == SERVICE_ASSERT || insn->call.reads_strings;
    if (insn->op == OP_BRANCH || insn->op == OP_SWITCH || insn->op == OP_JUMP) {
        const struct basic_block *block = &slicer->code->blocks.at[insn->block];
        return block->never_returns || (block->loop != NONE && slicer->code->blocks.at[block->loop].endless);
    }
    return (op_has(insn->op, EFFECT) && !insn_is_trigonometry(insn)) || insn_indexes_argument(insn);
}

static void find_functions_with_effects(struct slicer *slicer)
{
    const struct code *code = slicer->code;
    for (bool changed = code->functions.count > 1; changed;) {
        changed = false;
        for (size_t site = code->insns.count; site--;) {
            const struct insn *insn = &code->insns.at[site];
            bool *found = insn->block == NONE ? NULL : &slicer->has_effects[code->blocks.at[insn->block].function];
            if (found && !*found && has_effect(slicer, insn))
                changed = *found = true;
        }
    }
}

static void mark_deciders(struct slicer *slicer, uint32_t from)
{
    for (*LIST_PUSH(slicer->arena, slicer->blocks) = from; slicer->blocks.count;) {
        const struct basic_block *block = &slicer->code->blocks.at[slicer->blocks.at[--slicer->blocks.count]];
        for (size_t i = 0; i < block->deciders.count; i++) {
            if (!slicer->slice.decides_effects[block->deciders.at[i]])
                *LIST_PUSH(slicer->arena, slicer->blocks) = block->deciders.at[i];
            slicer->slice.decides_effects[block->deciders.at[i]] = true;
        }
    }
}

static void find_deciders_of_effects(struct slicer *slicer)
{
    const struct code *code = slicer->code;
    slicer->slice.decides_effects = ARENA_NEW(slicer->arena, bool, code->blocks.count);
    for (uint32_t b = 0; b < code->blocks.count; b++) {
        const struct insn *first = &code->insns.at[code->blocks.at[b].first];
        bool has_any = false;
        for (const struct insn *insn = first; insn < first + code->blocks.at[b].count; insn++) {
            const bool counts =
                insn->block != NONE && (has_effect(slicer, insn) || insn->op == OP_SERVICE ||
                                        slice_any_in_flight(&slicer->slice, insn->sources, insn->source_count));
            has_any |= counts;
            /* Such a branch may never come to where its paths meet. */
            slicer->slice.decides_effects[b] |= counts && insn->op == OP_BRANCH;
        }
        if (has_any)
            mark_deciders(slicer, b);
    }
}

static bool stores_locally(const struct insn *insn)
{
    return insn->op == OP_STORE && insn->memory.addresses[0].space == PTX_LOCAL;
}

static struct slicer new_slicer(const struct code *code, struct arena *arena)
{
    return (struct slicer){.code = code,
                           .arena = arena,
                           .slice = {.runs = ARENA_NEW(arena, bool, code->insns.count),
                                     .with_data = ARENA_NEW(arena, bool, code->insns.count),
                                     .needed = ARENA_NEW(arena, bool, code->register_count),
                                     .in_flight = ARENA_NEW(arena, bool, code->register_count)},
                           .block_runs = ARENA_NEW(arena, bool, code->blocks.count),
                           .has_effects = ARENA_NEW(arena, bool, code->functions.count)};
}

struct slice slice_sites(const struct code *code, const bool *wanted, struct arena *arena)
{
    struct slicer slicer = new_slicer(code, arena);
    for (uint32_t site = 0; site < code->insns.count; site++)
        if (wanted[site])
            include(&slicer, site, false);
    follow(&slicer);
    return slicer.slice;
}

static struct slice slice_effects(struct slicer slicer, const struct store_set *stores, const bool *left_out)
{
    const struct code *code = slicer.code;
    find_functions_with_effects(&slicer);
    find_in_flight(code, &slicer.slice);
    find_deciders_of_effects(&slicer);
    for (uint32_t site = 0; site < code->insns.count; site++) {
        const struct insn *insn = &code->insns.at[site];
        /* A debug build passes nearly everything through local memory: finding that out store by store is slow. */
        bool wanted = insn_reads_strings(insn) ||
                      (insn_stores(insn) &&
                       (store_set_has(stores, insn->memory.store_class) || (code->debug && stores_locally(insn))));
        if (has_effect(&slicer, insn) && !(left_out && left_out[site]))
            include(&slicer, site, wanted);
        if (store_set_has(stores, USES_IN_FLIGHT_MATTER) &&
            slice_any_in_flight(&slicer.slice, insn->sources, insn->source_count)) {
            need(&slicer, insn->guard);
            run_block(&slicer, insn->block);
        }
    }
    follow(&slicer);
    return slicer.slice;
}

struct slice slice_code(const struct code *code, const struct store_set *stores, const bool *left_out,
                        struct arena *arena)
{
    return slice_effects(new_slicer(code, arena), stores, left_out);
}

struct slice slice_assuming(const struct code *code, const struct store_set *stores, const uint32_t *conditions,
                            const bool *is_given, struct arena *arena)
{
    struct slicer slicer = new_slicer(code, arena);
    slicer.conditions = conditions;
    slicer.is_given = is_given;
    return slice_effects(slicer, stores, NULL);
}

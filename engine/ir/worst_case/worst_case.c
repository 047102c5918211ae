#include "engine/ir/worst_case/worst_case.h"

#include <string.h>

/* What is missed here is not assumed, and so only costs the worst case. */
enum { MOST_SWEEPS = 8 };

/* `fetched` is NULL, or marks by site the loads whose values are read from the device all the same. */
static bool is_origin(const struct code *code, const bool *fetched, const struct insn *insn)
{
    if (insn_is_plain_access(insn))
        return !fetched || !fetched[insn - code->insns.at];
    return !fetched && insn->op == OP_ALU && ptx_type_is_float(insn->alu.op.source_types[0]);
}

static bool spread_data(const struct code *code, const bool *fetched, bool *is_data)
{
    bool changed = false;
    for (const struct insn *insn = code->insns.at; insn < code->insns.at + code->insns.count; insn++) {
        bool gives_data = is_origin(code, fetched, insn);
        for (unsigned i = 0; i < insn->source_count; i++)
            gives_data |= is_register(insn->sources[i]) && is_data[insn->sources[i]];
        for (unsigned i = 0; gives_data && i < insn->result_count; i++)
            if (insn->results[i] != NONE && !is_data[insn->results[i]])
                changed = is_data[insn->results[i]] = true;
    }
    return changed;
}

/* Values may pass through shared and local memory, but none may order anything, and only loads may fetch any. */
static bool needs_no_data(const struct code *code, const bool *fetched, const struct slice *slice)
{
    for (uint32_t site = 0; site < code->insns.count; site++) {
        const struct insn *insn = &code->insns.at[site];
        if (!slice->with_data[site] || !(op_has(insn->op, EFFECT) || insn_reads_strings(insn)))
            continue;
        const enum ptx_space space = insn_is_plain_access(insn) ? insn->memory.addresses[0].space : PTX_GENERIC;
        if (insn->op == OP_LOAD ? space != PTX_SHARED && space != PTX_LOCAL && !fetched
                                : insn->op == OP_POLL || insn->op == OP_ATOMIC || op_is_copy(insn->op) ||
                                      insn->op == OP_FRAGMENT_LOAD || insn->op == OP_SERVICE)
            return false;
    }
    return true;
}

static bool assumes_anything(const struct worst_case *worst, const struct code *code, const struct slice *slice)
{
    for (uint32_t site = 0; site < code->insns.count; site++) {
        const struct insn *insn = &code->insns.at[site];
        if (slice->runs[site] && (worst->conditions[site] != NONE || worst_case_slack(worst, insn)))
            return true;
    }
    return false;
}

static struct worst_case *assume_branches(const struct code *code, const bool *fetched, struct arena *arena)
{
    struct worst_case *worst = ARENA_NEW(arena, struct worst_case, 1);
    *worst = (struct worst_case){.is_data = ARENA_NEW(arena, bool, code->register_count),
                                 .is_index = ARENA_NEW(arena, bool, code->register_count),
                                 .slack = ARENA_NEW(arena, uint32_t, code->register_count),
                                 .conditions = ARENA_NEW(arena, uint32_t, code->insns.count),
                                 .is_uncertain = ARENA_NEW(arena, bool, code->blocks.count),
                                 .detours = ARENA_NEW(arena, struct detour, code->blocks.count)};
    memset(worst->conditions, UINT8_MAX, code->insns.count * sizeof *worst->conditions);
    memset(worst->detours, UINT8_MAX, code->blocks.count * sizeof *worst->detours);
    for (unsigned sweep = 0; sweep < MOST_SWEEPS && spread_data(code, fetched, worst->is_data);)
        sweep++;
    branches_assume(worst, code, arena);
    return worst;
}

static bool holds(struct worst_case *worst, const struct code *code, const bool *fetched, const struct slice *slice,
                  struct arena *arena)
{
    return needs_no_data(code, fetched, slice) && branches_hold(worst, code, slice, arena) &&
           indices_hold(worst, code, slice, arena) && assumes_anything(worst, code, slice);
}

const struct worst_case *worst_case_find(const struct code *code, const struct store_set *stores, struct arena *arena,
                                         struct slice *slice)
{
    /* A debug build passes all its values through memory. */
    if (code->debug)
        return NULL;
    struct worst_case *worst = assume_branches(code, NULL, arena);
    indices_assume(worst, code);
    *slice = slice_assuming(code, stores, worst->conditions, worst->is_index, arena);
    if (holds(worst, code, NULL, slice, arena))
        return worst;
    /* What the slice cannot do without, as a GEMM its beta, is read, and need not be assumed anywhere. */
    const bool *fetched = slice_assuming(code, stores, worst->conditions, NULL, arena).with_data;
    worst = assume_branches(code, fetched, arena);
    *slice = slice_assuming(code, stores, worst->conditions, NULL, arena);
    return holds(worst, code, fetched, slice, arena) ? worst : NULL;
}

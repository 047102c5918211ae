/*
 * Finds the accesses that the toolkit's sin, cos and their kin make to their own tables and scratch array. They are in
 * bounds for every argument, so they need no check. With them in the slice, every kernel that takes the sine of its
 * data would need that data, and each of its blocks would be a class of its own.
 */
#include "engine/ir/code.h"

#include <string.h>

enum { MOST_VISITS = 32 };

/* What an address is an offset from. */
struct base {
    const struct ptx_variable *variable;
    uint64_t frame_offset;
    bool in_frame, is_unsure;
    uint32_t visited[MOST_VISITS], visits;
};

static bool is_frame(const struct code *code, uint32_t operand)
{
    const struct insn *insn = code_definition(code, operand);
    if (insn && insn->op == OP_WINDOW && insn->variant == WINDOW_TO_GENERIC)
        insn = code_definition(code, insn->sources[0]);
    if (insn && insn->op == OP_ALU && insn->variant == FLOW_MOVE)
        insn = code_definition(code, insn->sources[0]);
    return insn && insn->op == OP_FRAME;
}

static void trace(const struct code *code, struct base *base, uint32_t operand)
{
    if (!is_register(operand)) {
        const struct ptx_variable *variable = code->constants.at[operand & ~CONSTANT_FLAG].variable;
        base->is_unsure |= variable && base->variable && variable != base->variable;
        base->variable = variable ? variable : base->variable;
        return;
    }
    for (uint32_t i = 0; i < base->visits; i++)
        if (base->visited[i] == operand)
            return;
    base->is_unsure |= base->visits == MOST_VISITS;
    if (base->is_unsure)
        return;
    base->visited[base->visits++] = operand;
    for (uint32_t i = code->definition_start[operand]; i < code->definition_start[operand + 1]; i++) {
        const struct insn *insn = &code->insns.at[code->definitions[i]];
        const uint32_t carriers =
            insn->op == OP_WINDOW && insn->variant == WINDOW_FROM_GENERIC ? 1 : insn_address_carriers(insn);
        uint64_t offset;
        if (carriers && insn->op == OP_ALU && insn->variant == FLOW_ADD && is_frame(code, insn->sources[0]) &&
            code_literal(code, insn->sources[1], &offset)) {
            base->is_unsure |= base->in_frame && offset != base->frame_offset;
            base->in_frame = true;
            base->frame_offset = offset;
            continue;
        }
        /* Anything but arithmetic might bring in another pointer. */
        base->is_unsure |= insn->op == OP_ALU ? insn->variant == FLOW_SELECT : !carriers;
        FOR_LANES (source, carriers)
            trace(code, base, insn->sources[source]);
    }
}

static struct base base_of(const struct code *code, const struct insn *insn, enum ptx_space space)
{
    struct base base = {.visits = 0};
    if ((insn->op == OP_LOAD || insn->op == OP_STORE) && insn->block != NONE &&
        insn->memory.addresses[0].space == space)
        trace(code, &base, insn->sources[0]);
    return base.is_unsure ? (struct base){.visits = 0} : base;
}

/*
 * The block at which the reduction of a large argument is over, which has a branch round it or is a function.
 * Outside it, the compiler may give the scratch array's place in the frame to another.
 */
static uint32_t end_of_reduction(const struct code *code, uint32_t loop)
{
    const struct basic_block *block = &code->blocks.at[loop];
    const struct function *function = &code->functions.at[block->function];
    uint32_t end = NONE, guards = 0;
    if (strcmp(function->ptx->name, "__internal_trig_reduction_slowpathd") == 0)
        return function->last_block;
    for (size_t i = 0; i < block->deciders.count; i++)
        if (block->deciders.at[i] != loop) {
            end = code->blocks.at[block->deciders.at[i]].postdominator;
            guards++;
        }
    return guards == 1 ? end : NONE;
}

static void mark_scratch(struct code *code, uint32_t loop, uint64_t frame_offset)
{
    const uint32_t end = end_of_reduction(code, loop);
    for (uint32_t b = loop, passed = 0; end != NONE && b != end && passed < MOST_VISITS; passed++) {
        const struct basic_block *block = &code->blocks.at[b];
        for (uint32_t s = 0; s <= block->successor_count; s++) {
            /* The block itself, and the short ones that it may branch over. */
            const uint32_t at = s < block->successor_count ? block->successors[s] : b;
            for (uint32_t i = 0; at != end && i < code->blocks.at[at].count; i++) {
                struct insn *insn = &code->insns.at[code->blocks.at[at].first + i];
                const struct base base = base_of(code, insn, PTX_LOCAL);
                if (base.in_frame && !base.variable && base.frame_offset == frame_offset)
                    insn->memory.is_trigonometry = true;
            }
        }
        b = block->postdominator;
    }
}

static bool is_table(const struct ptx_variable *variable)
{
    static const char *const names[] = {"__cudart_i2opi_f", "__cudart_i2opi_d", "__cudart_sin_cos_coeffs"};
    for (size_t i = 0; variable && i < COUNT_OF(names); i++)
        if (strcmp(variable->name, names[i]) == 0)
            return true;
    return false;
}

void trigonometry_find(struct code *code)
{
    bool has_table = false;
    for (size_t i = 0; i < code->constants.count; i++)
        has_table |= is_table(code->constants.at[i].variable);
    for (struct insn *load = code->insns.at; has_table && load < code->insns.at + code->insns.count; load++) {
        const struct base table = base_of(code, load, PTX_GLOBAL);
        if (load->op != OP_LOAD || table.in_frame || !is_table(table.variable))
            continue;
        load->memory.is_trigonometry = true;
        /* A loop of one block multiplies the argument by the digits of 2/pi, into the scratch array. */
        const struct basic_block *block = &code->blocks.at[load->block];
        const bool multiplies = block->loop == load->block && strstr(table.variable->name, "i2opi");
        for (const struct insn *store = load; multiplies && store < &code->insns.at[block->first + block->count];
             store++) {
            const struct base scratch = base_of(code, store, PTX_LOCAL);
            if (store->op == OP_STORE && scratch.in_frame)
                mark_scratch(code, load->block, scratch.frame_offset);
        }
    }
}

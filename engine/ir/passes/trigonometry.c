/*
 * Finds the accesses that the toolkit's sin, cos and their kin make to their own tables and scratch array. They are in
 * bounds for every argument, so they need no check. With them in the slice, every kernel that takes the sine of its
 * data would need that data, and each of its blocks would be a class of its own.
 */
#include "engine/ir/passes/bases.h"

#include <string.h>

enum { MOST_BLOCKS = 32 };

/*
 * The block at which the reduction of a large argument is over, which has a branch round it.
 * Outside it, the compiler may give the scratch array's place in the frame to another.
 */
static uint32_t end_of_reduction(const struct code *code, uint32_t loop)
{
    const struct basic_block *block = &code->blocks.at[loop];
    uint32_t end = NONE, guards = 0;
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
    for (uint32_t b = loop, passed = 0; end != NONE && b != end && passed < MOST_BLOCKS; passed++) {
        const struct basic_block *block = &code->blocks.at[b];
        for (uint32_t s = 0; s <= block->successor_count; s++) {
            /* The block itself, and the short ones that it may branch over. */
            const uint32_t at = s < block->successor_count ? block->successors[s] : b;
            for (uint32_t i = 0; at != end && i < code->blocks.at[at].count; i++) {
                struct insn *insn = &code->insns.at[code->blocks.at[at].first + i];
                const struct base base = base_of(code, insn);
                if (base.in_frame && base.frame_offset == frame_offset)
                    insn->memory.is_trigonometry = true;
            }
        }
        b = block->postdominator;
    }
}

/* The reduction of doubles is never inlined, nor is any function under -G. The toolkit's have no lines. */
static bool is_in_toolkit_function(const struct code *code, const struct insn *insn)
{
    const uint32_t function = code->blocks.at[insn->block].function;
    return strcmp(code->functions.at[function].ptx->name, "__internal_trig_reduction_slowpathd") == 0 ||
           (code->debug && function && !insn->ptx->location);
}

static void mark_frame(struct code *code, const struct function *function)
{
    for (uint32_t b = function->first_block; b < function->first_block + function->block_count; b++)
        for (uint32_t i = 0; i < code->blocks.at[b].count; i++) {
            struct insn *insn = &code->insns.at[code->blocks.at[b].first + i];
            if ((insn->op == OP_LOAD || insn->op == OP_STORE) &&
                (base_frame(code, insn->sources[0]) || base_of(code, insn).in_frame))
                insn->memory.is_trigonometry = true;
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
        const struct base table = base_of(code, load);
        if (load->op != OP_LOAD || !is_table(table.variable))
            continue;
        load->memory.is_trigonometry = true;
        if (!strstr(table.variable->name, "i2opi"))
            continue;
        const struct basic_block *block = &code->blocks.at[load->block];
        if (is_in_toolkit_function(code, load)) {
            mark_frame(code, &code->functions.at[block->function]);
            continue;
        }
        /* A loop of one block multiplies the argument by the digits of 2/pi, into the scratch array. */
        const bool multiplies = block->loop == load->block;
        for (const struct insn *store = load; multiplies && store < &code->insns.at[block->first + block->count];
             store++) {
            const struct base scratch = base_of(code, store);
            if (store->op == OP_STORE && scratch.in_frame)
                mark_scratch(code, load->block, scratch.frame_offset);
        }
    }
}

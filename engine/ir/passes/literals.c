/*
 * nvcc often puts a constant in one register, copies it to others, and then goes on to use the first as a sum. A slice
 * takes in every definition of a register, so a loop's counter would seem to depend on the kernel's data. Uses that
 * can only see the constant are given it directly. So are stores, which are then known to agree with each other, and
 * shuffles, whose lanes are then known to replicas.c.
 */
#include "engine/ir/code.h"

enum { MOST_BLOCKS_BACK = 8, MOST_DEFINITIONS = 16 };
#define SEVERAL (NONE - 1)

/* By block: the only one that leads to it, NONE or SEVERAL. */
static uint32_t *find_predecessors(const struct code *code, struct arena *arena)
{
    uint32_t *predecessors = ARENA_NEW(arena, uint32_t, code->blocks.count);
    for (size_t b = 0; b < code->blocks.count; b++)
        predecessors[b] = code->functions.at[code->blocks.at[b].function].first_block == b ? SEVERAL : NONE;
    for (uint32_t b = 0; b < code->blocks.count; b++)
        for (uint32_t i = 0; i < code->blocks.at[b].successor_count; i++) {
            uint32_t *known = &predecessors[code->blocks.at[b].successors[i]];
            *known = *known == NONE ? b : SEVERAL;
        }
    return predecessors;
}

/* The last definition of `r` on the only way to `site`, or NULL. */
static const struct insn *latest_definition(const struct code *code, const uint32_t *predecessors, uint32_t r,
                                            uint32_t site)
{
    uint32_t block = code->insns.at[site].block, end = site;
    for (unsigned back = 0; back < MOST_BLOCKS_BACK; back++) {
        uint32_t latest = NONE;
        for (uint32_t i = code->definition_start[r]; i < code->definition_start[r + 1]; i++) {
            uint32_t at = code->definitions[i];
            if (at >= code->blocks.at[block].first && at < end && (latest == NONE || at > latest))
                latest = at;
        }
        if (latest != NONE)
            return &code->insns.at[latest];
        block = predecessors[block];
        if (block >= SEVERAL)
            break;
        end = code->blocks.at[block].first + code->blocks.at[block].count;
    }
    return NULL;
}

static bool sets_literal(const struct code *code, const struct insn *insn)
{
    uint64_t bits;
    return insn && insn->op == OP_ALU && insn->variant == FLOW_MOVE && insn->guard == NONE && insn->result_count == 1 &&
           insn->source_count == 1 && insn_is(insn, "mov") && code_literal(code, insn->sources[0], &bits);
}

void literals_forward(struct code *code, struct arena *arena)
{
    const uint32_t *predecessors = find_predecessors(code, arena);
    for (uint32_t site = 0; site < code->insns.count; site++) {
        struct insn *insn = &code->insns.at[site];
        bool computes = insn->block != NONE && (insn->op == OP_ALU || insn->op == OP_EXCHANGE);
        for (unsigned i = 0; computes && i < insn->source_count; i++) {
            uint32_t r = insn->sources[i],
                     count = is_register(r) ? code->definition_start[r + 1] - code->definition_start[r] : 0;
            const struct insn *definition =
                count > 1 && count <= MOST_DEFINITIONS ? latest_definition(code, predecessors, r, site) : NULL;
            if (sets_literal(code, definition))
                insn->sources[i] = definition->sources[0];
        }
        for (unsigned i = insn->op == OP_STORE ? insn->control_count : 0;
             (insn->op == OP_STORE || insn->op == OP_EXCHANGE) && i < insn->source_count; i++)
            if (sets_literal(code, code_definition(code, insn->sources[i])))
                insn->sources[i] = code_definition(code, insn->sources[i])->sources[0];
    }
}

/*
 * A *worst case* is a slice that needs little or no device data, and makes every access that any other could lead to.
 * Where data decides whether plain accesses are made, they all are (branches.c). Where data is an index with a small
 * bound, it is taken to be 0, and the access is widened to all that the index could reach (indices.c).
 *
 * Such accesses order nothing. So if a detect pass of the worst case meets no conflict and no bad address, neither
 * would one with any data. Its uncertain writes must find their bytes written, as they might leave them as they are. It
 * proves nothing else: whatever it finds, the launch is rehearsed with its own data.
 */
#ifndef ENGINE_IR_WORST_CASE_WORST_CASE_H
#define ENGINE_IR_WORST_CASE_WORST_CASE_H

#include "engine/ir/slice.h"

struct worst_case {
    /* By register. */
    bool *is_data;   /* it may be computed from what a load gives, or from a real number, as a random one is */
    bool *is_index;  /* it is data with a bound, and is taken to be 0 */
    uint32_t *slack; /* by how much its true value may be greater for that */
    /* By site: what stands for a branch's condition or an access's guard, or NONE. */
    uint32_t *conditions;
    /* By block. */
    bool *is_uncertain;
    struct detour {
        uint32_t join, side; /* one side of a branch goes on to the other, in place of where they meet */
    } * detours;
};

/* NULL if the kernel has none with these stores. The arena must have an escape. */
const struct worst_case *worst_case_find(const struct code *code, const struct store_set *stores, struct arena *arena,
                                         struct slice *slice);

static inline bool insn_is_plain_access(const struct insn *insn)
{
    return insn->op == OP_LOAD || insn->op == OP_STORE || insn->op == OP_ATOMIC || insn->op == OP_POLL;
}

/* Of an access's address; 0 for any other instruction. */
static inline uint32_t worst_case_slack(const struct worst_case *worst, const struct insn *insn)
{
    return insn_is_plain_access(insn) && is_register(insn->sources[0]) ? worst->slack[insn->sources[0]] : 0;
}

/* ---- Its parts. Each first makes its assumptions, and then says whether they hold for the slice that results. ---- */

void branches_assume(struct worst_case *worst, const struct code *code, struct arena *arena);
bool branches_hold(const struct worst_case *worst, const struct code *code, const struct slice *slice,
                   struct arena *arena);
void indices_assume(struct worst_case *worst, const struct code *code);
bool indices_hold(struct worst_case *worst, const struct code *code, const struct slice *slice, struct arena *arena);

#endif

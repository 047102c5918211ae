/* Barriers that not every thread reaches: in the arms of a branch, and after some threads have exited. */
#include "tests/oracle/generator/parts.h"

enum { WARPS_DISAGREE = 1, LANES_DISAGREE };
enum { READS_FROM_EXITED = 1 };

static const char *const branch_faults[] = {NULL, "warps take different arms", "lanes take different arms"};
static const char *const exit_faults[] = {NULL, "the word of a thread that has exited is read"};

static void build_branches(struct builder *b)
{
    const struct pointer tile = route_any_pointer(b, new_tile(b, b->threads * 4));
    const struct operand chooser = b->fault == LANES_DISAGREE   ? b->here.thread
                                   : b->fault == WARPS_DISAGREE ? with_constant(b, OP_SHR, b->here.thread, 5)
                                                                : b->here.block;
    for (uint32_t arm = 0; arm < 2; arm++) {
        const struct operand taken = with_constant(b, OP_EQUAL, with_constant(b, OP_AND, chooser, 1), arm);
        const struct region region = begin_if(b, taken, false);
        const struct operand value = produce(b);
        store_word(b, element_at(b, tile, b->here.thread, 4), value);
        sync_threads(b);
        end_if(b, region);
    }
    consume(b, load_word(b, element_at(b, tile, other_thread(b, false), 4)));
}

static void build_early_exit(struct builder *b)
{
    const uint32_t stay = 2 + below(b, b->threads - 2);
    const struct pointer tile = route_any_pointer(b, new_tile(b, b->threads * 4));
    EMIT(b, .op = OP_EXIT, .guard = with_constant(b, OP_LESS, b->here.thread, stay), .guard_negated = true);
    b->here.converged = false;
    const struct operand value = produce(b);
    store_word(b, element_at(b, tile, b->here.thread, 4), value);
    sync_threads(b);
    const struct operand next = with_constant(b, OP_ADD, b->here.thread, 1);
    const struct operand index = with_constant(b, OP_REM, next, stay + (b->fault == READS_FROM_EXITED));
    consume(b, load_word(b, element_at(b, tile, index, 4)));
}

const struct part_kind part_branches = {"branches", build_branches, FAULTS(branch_faults)};
const struct part_kind part_early_exit = {"early exit", build_early_exit, FAULTS(exit_faults), .last = true};

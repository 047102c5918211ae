/* A thread of each warp, or of each block, takes a spin lock in global memory and adds to the word that it guards. */
#include "tests/oracle/generator/parts.h"

enum { NARROW_LOCK = 1, NARROW_FENCES, NO_RELEASE, PLAIN_UNLOCK, UNLOCK_BEFORE_STORE, LOAD_BEFORE_LOCK };

static const char *const faults[] = {NULL,
                                     "the lock has block scope",
                                     "the fences have block scope",
                                     "no release",
                                     "a plain store unlocks",
                                     "the store comes after the unlock",
                                     "the load comes before the lock"};

struct lock {
    struct pointer at;
    enum scope scope, fence_scope;
};

static void take(struct builder *b, const struct lock *lock)
{
    const bool fences = b->fault == NARROW_FENCES || one_in(b, 2), swaps = one_in(b, 2);
    VALUE(b, OPERAND_WORD, .op = swaps ? OP_ATOMIC_EXCH : OP_ATOMIC_CAS, .at = lock->at,
          .in = {constant(swaps), constant(1)}, .order = fences ? ORDER_RELAXED : ORDER_ACQUIRE, .scope = lock->scope,
          .until = constant(0));
    if (fences)
        fence_for(b, ORDER_ACQUIRE, lock->fence_scope);
}

static void give_up(struct builder *b, const struct lock *lock)
{
    const bool fences = b->fault == NARROW_FENCES || b->fault == PLAIN_UNLOCK || one_in(b, 2);
    struct statement unlock = {.op = OP_STORE, .at = lock->at, .in = {constant(0)}, .scope = lock->scope};
    if (fences && b->fault != NO_RELEASE)
        fence_for(b, ORDER_RELEASE, lock->fence_scope);
    if (b->fault != PLAIN_UNLOCK)
        unlock.order = fences || b->fault == NO_RELEASE ? ORDER_RELAXED : ORDER_RELEASE;
    if (b->fault != PLAIN_UNLOCK && one_in(b, 2)) {
        unlock.op = OP_ATOMIC_EXCH;
        unlock.out[0] = fresh_register(b, OPERAND_WORD);
    }
    append(b, unlock);
}

static void build(struct builder *b)
{
    const bool per_block = b->fault != NARROW_LOCK && b->fault != NARROW_FENCES && one_in(b, 3);
    const enum scope scope = per_block ? below(b, SCOPE_COUNT) : SCOPE_GPU;
    const uint32_t locks = new_output(b, b->blocks * 4), words = new_input(b, b->blocks * 4);
    const struct lock lock = {per_block ? block_slice(b, locks) : route_any_pointer(b, locks),
                              b->fault == NARROW_LOCK ? SCOPE_CTA : scope,
                              b->fault == NARROW_FENCES ? SCOPE_CTA : scope};
    const struct pointer word = per_block ? block_slice(b, words) : route_any_pointer(b, words);
    const struct operand amount = produce(b);
    const struct operand place =
        with_constant(b, OP_REM, b->here.thread, per_block || one_in(b, 2) ? WARP_LANES : b->threads);

    const struct region takers = begin_if(b, with_constant(b, OP_EQUAL, place, below(b, WARP_LANES)), false);
    const struct operand early = b->fault == LOAD_BEFORE_LOCK ? load_word(b, word) : NONE;
    take(b, &lock);
    const struct operand sum = binary(b, OP_ADD, early.kind ? early : load_word(b, word), amount);
    if (b->fault == UNLOCK_BEFORE_STORE)
        give_up(b, &lock);
    store_word(b, word, sum);
    if (b->fault != UNLOCK_BEFORE_STORE)
        give_up(b, &lock);
    end_if(b, takers);
}

const struct part_kind part_lock = {"lock", build, FAULTS(faults)};

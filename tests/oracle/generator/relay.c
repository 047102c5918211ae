/*
 * One word passes from thread to thread, by flags or mbarriers: within each block in shared or global memory, or
 * between blocks. Two threads may write it at once, with the same value. Between blocks, one thread acts for each
 * block.
 */
#include "tests/oracle/generator/parts.h"

enum {
    NO_WAIT = 1,
    WAIT_AFTER_ACCESS,
    WAIT_FOR_OTHER_WORDS,
    SECOND_WRITER_NOT_AWAITED,
    NO_ACQUIRE,
    SIGNAL_BEFORE_ACCESS, /* this one and those below are the signaller's */
    NO_RELEASE,
    ACQUIRE_FOR_RELEASE,
    FENCE_BEFORE_ACCESS,
    NARROW_RELEASE, /* this one and those below are faults only between blocks */
    NARROW_FLAG,
    NARROW_WAIT, /* the waiter's again */
    NARROW_ACQUIRE,
};
enum { MOST_STAGES = 5, MOST_ACTORS = 2 };
enum action { ACTION_WRITE, ACTION_READ, ACTION_UPDATE, ACTION_ATOMIC, ACTION_COUNT };

static const char *const faults[] = {NULL,
                                     "no wait",
                                     "the wait comes after the access",
                                     "the wait is for other words",
                                     "the second writer is not waited for",
                                     "no acquire",
                                     "the signal comes before the access",
                                     "no release",
                                     "an acquire fence in place of a release",
                                     "the fence comes before the access",
                                     "the release fence has block scope",
                                     "the flag is raised with block scope",
                                     "the flag is awaited with block scope",
                                     "the acquire fence has block scope"};

struct link {
    struct pointer at;
    bool is_mbarrier;
};

struct stage {
    enum action action;
    uint32_t value, actor_count;
    uint32_t actors[MOST_ACTORS]; /* threads of a block, or blocks */
    struct link done[MOST_ACTORS];
};

struct relay {
    bool between_blocks, global_flags;
    enum scope scope;
    struct pointer word, other_words;
    uint32_t thread; /* which acts for its block */
};

static struct pointer zeroed_words(struct builder *b, const struct relay *relay, uint32_t count)
{
    if (relay->between_blocks)
        return address_of(b, new_output(b, count * 4));
    if (relay->global_flags)
        return block_slice(b, new_output(b, b->blocks * count * 4));
    const struct pointer words = address_of(b, new_object(b, SPACE_SHARED, count * 4));
    const struct pointer own = element_at(b, words, b->here.thread, 4);
    EMIT(b, .op = OP_STORE, .at = own, .in = {constant(0)}, .guard = with_constant(b, OP_LESS, b->here.thread, count));
    return words;
}

static struct link link_new(struct builder *b, const struct relay *relay)
{
    const bool is_mbarrier = !relay->between_blocks && one_in(b, 3);
    return (struct link){is_mbarrier ? mbarrier_new(b, 1) : zeroed_words(b, relay, 1), is_mbarrier};
}

static bool is_signallers(uint32_t fault)
{
    return fault >= SIGNAL_BEFORE_ACCESS && fault <= NARROW_FLAG;
}

static void release_fence(struct builder *b, const struct relay *relay, uint32_t fault)
{
    if (fault == ACQUIRE_FOR_RELEASE)
        EMIT(b, .op = OP_FENCE, .order = ORDER_ACQUIRE, .scope = relay->scope);
    else if (fault != NO_RELEASE && fault != FENCE_BEFORE_ACCESS)
        fence_for(b, ORDER_RELEASE, fault == NARROW_RELEASE ? SCOPE_CTA : relay->scope);
}

static void raise_flag(struct builder *b, const struct relay *relay, struct pointer flag, enum order order,
                       uint32_t fault)
{
    static const enum op ops[] = {OP_STORE, OP_ATOMIC_ADD, OP_ATOMIC_EXCH};
    struct statement raise = {.op = ops[below(b, COUNT_OF(ops))], .at = flag, .in = {constant(1)}};
    raise.order =
        order == ORDER_RELAXED && raise.op == OP_STORE && fault != NARROW_FLAG && one_in(b, 2) ? ORDER_VOLATILE : order;
    raise.scope = fault == NARROW_FLAG ? SCOPE_CTA : relay->scope;
    raise.out[0] = raise.op == OP_ATOMIC_EXCH ? fresh_register(b, OPERAND_WORD) : NONE;
    append(b, raise);
}

static void signal_link(struct builder *b, const struct relay *relay, struct link link, uint32_t fault)
{
    const bool needs_fence = fault >= NO_RELEASE && fault <= NARROW_RELEASE;
    if (link.is_mbarrier) {
        EMIT(b, .op = OP_MBARRIER_ARRIVE, .at = link.at);
    } else if (!needs_fence && one_in(b, 2)) {
        raise_flag(b, relay, link.at, ORDER_RELEASE, fault);
    } else {
        release_fence(b, relay, fault);
        raise_flag(b, relay, link.at, ORDER_RELAXED, fault);
    }
}

static void await_flag(struct builder *b, const struct relay *relay, struct pointer flag, uint32_t value,
                       uint32_t fault)
{
    struct statement spin = {.op = OP_LOAD, .at = flag, .scope = relay->scope, .until = constant(value)};
    spin.order = ORDER_VOLATILE + below(b, fault == NO_ACQUIRE || fault == NARROW_ACQUIRE ? 2 : 3);
    if (fault == NARROW_WAIT) {
        spin.order = ORDER_RELAXED + below(b, 2);
        spin.scope = SCOPE_CTA;
    }
    if (spin.order != ORDER_VOLATILE && one_in(b, 3)) {
        spin.op = one_in(b, 2) ? OP_ATOMIC_ADD : OP_ATOMIC_CAS;
        spin.in[0] = spin.in[1] = constant(spin.op == OP_ATOMIC_CAS ? value : 0);
    }
    append_value(b, OPERAND_WORD, spin);
    if (spin.order == ORDER_ACQUIRE || (fault == NO_ACQUIRE && one_in(b, 2)))
        return;
    if (fault == NO_ACQUIRE)
        EMIT(b, .op = OP_FENCE, .order = ORDER_RELEASE, .scope = relay->scope);
    else if (fault == NARROW_ACQUIRE)
        fence_for(b, ORDER_ACQUIRE, SCOPE_CTA);
    else if (one_in(b, 4))
        VALUE(b, OPERAND_WORD, .op = OP_LOAD, .at = flag, .order = ORDER_ACQUIRE, .scope = relay->scope);
    else
        fence_for(b, ORDER_ACQUIRE, relay->scope);
}

static void await_stage(struct builder *b, const struct relay *relay, const struct stage *stage, uint32_t fault)
{
    if (fault == WAIT_FOR_OTHER_WORDS) {
        const struct region loop = begin_loop(b, b->threads);
        await_flag(b, relay, element_at(b, relay->other_words, b->here.iteration, 4), 0, 0);
        end_loop(b, loop);
        return;
    }
    const uint32_t skipped = fault == SECOND_WRITER_NOT_AWAITED ? below(b, MOST_ACTORS) : MOST_ACTORS;
    for (uint32_t i = 0; fault != NO_WAIT && i < stage->actor_count; i++)
        if (i != skipped && stage->done[i].is_mbarrier)
            EMIT(b, .op = OP_MBARRIER_WAIT, .at = stage->done[i].at, .in = {constant(0)});
        else if (i != skipped)
            await_flag(b, relay, stage->done[i].at, 1, fault);
}

static void act(struct builder *b, const struct relay *relay, const struct stage *stage)
{
    if (stage->action == ACTION_WRITE)
        store_word(b, relay->word, constant(stage->value));
    else if (stage->action == ACTION_READ)
        consume(b, load_word(b, relay->word));
    else if (stage->action == ACTION_UPDATE)
        store_word(b, relay->word, with_constant(b, OP_ADD, load_word(b, relay->word), stage->value));
    else
        EMIT(b, .op = OP_ATOMIC_ADD, .at = relay->word, .in = {constant(stage->value)}, .order = ORDER_RELAXED,
             .scope = relay->scope);
}

/* As cooperative groups do it: the block meets, and another of its threads raises the flag. */
static void signal_for_block(struct builder *b, const struct relay *relay, struct link link, uint32_t fault)
{
    sync_threads(b);
    const struct region raiser = begin_if_thread(b, below(b, b->threads));
    signal_link(b, relay, link, fault);
    end_if(b, raiser);
}

static void await_for_block(struct builder *b, const struct relay *relay, const struct stage *stage, uint32_t fault)
{
    const struct region waiter = begin_if_thread(b, below(b, b->threads));
    await_stage(b, relay, stage, fault);
    end_if(b, waiter);
    sync_threads(b);
}

static void run_actor(struct builder *b, const struct relay *relay, const struct stage *stage,
                      const struct stage *previous, uint32_t actor, uint32_t fault)
{
    const bool by_block = relay->between_blocks && fault != SIGNAL_BEFORE_ACCESS && one_in(b, 4);
    const struct operand in_block = relay->between_blocks
                                        ? with_constant(b, OP_EQUAL, b->here.block, stage->actors[actor])
                                        : with_constant(b, OP_LESS, b->here.block, b->blocks);
    const struct region block = begin_if(b, in_block, true);
    const bool waits_first = previous && fault != WAIT_AFTER_ACCESS;
    const bool waits_by_block = waits_first && relay->between_blocks && one_in(b, 4);
    if (waits_by_block)
        await_for_block(b, relay, previous, fault);
    const struct region thread = begin_if_thread(b, relay->between_blocks ? relay->thread : stage->actors[actor]);
    if (waits_first && !waits_by_block)
        await_stage(b, relay, previous, fault);
    if (fault == SIGNAL_BEFORE_ACCESS)
        signal_link(b, relay, stage->done[actor], fault);
    if (fault == FENCE_BEFORE_ACCESS)
        release_fence(b, relay, 0);
    act(b, relay, stage);
    if (previous && fault == WAIT_AFTER_ACCESS)
        await_stage(b, relay, previous, fault);
    if (by_block && one_in(b, 2))
        release_fence(b, relay, fault);
    if (!by_block && fault != SIGNAL_BEFORE_ACCESS)
        signal_link(b, relay, stage->done[actor], fault);
    end_if(b, thread);
    if (by_block)
        signal_for_block(b, relay, stage->done[actor], fault);
    end_if(b, block);
}

static void build(struct builder *b, enum space space, bool between_blocks)
{
    const uint32_t count = 2 + below(b, MOST_STAGES - 1), faulty = 1 + below(b, count - 1);
    const uint32_t candidates = between_blocks ? b->blocks : b->threads;
    struct relay relay = {between_blocks, one_in(b, space == SPACE_GLOBAL ? 2 : 8),
                          .scope = between_blocks ? SCOPE_GPU : below(b, SCOPE_COUNT)};
    relay.thread = below(b, b->threads);
    const uint32_t word = space == SPACE_SHARED ? new_tile(b, 4) : new_output(b, between_blocks ? 4 : b->blocks * 4);
    if (space == SPACE_GLOBAL && one_in(b, 3))
        leave_unwritten(b, word, 0, b->program->objects.at[word].size_bytes);
    relay.word = space == SPACE_GLOBAL && !between_blocks ? block_slice(b, word) : route_any_pointer(b, word);
    if (b->fault == WAIT_FOR_OTHER_WORDS)
        relay.other_words = zeroed_words(b, &relay, b->threads);

    struct stage stages[MOST_STAGES];
    uint32_t actor = below(b, candidates);
    for (uint32_t i = 0; i < count; i++) {
        struct stage *stage = &stages[i];
        const bool two_writers = b->fault == SECOND_WRITER_NOT_AWAITED && i + 1 == faulty;
        /* The engine lets any signal order a read or an atomic before it, so a release matters only after a store. */
        const bool is_unreleased = b->fault >= NO_RELEASE && b->fault <= NARROW_RELEASE && i + 1 == faulty;
        stage->action = i == 0 || two_writers || is_unreleased ? ACTION_WRITE
                        : i + 1 == count                       ? ACTION_READ
                                                               : below(b, ACTION_COUNT);
        stage->value = 1 + below(b, 200);
        stage->actor_count = two_writers || (stage->action <= ACTION_READ && one_in(b, 3)) ? MOST_ACTORS : 1;
        for (uint32_t j = 0; j < stage->actor_count; j++) {
            stage->actors[j] = actor = (actor + 1 + below(b, candidates - 1)) % candidates;
            stage->done[j] = link_new(b, &relay);
        }
    }
    if (!between_blocks)
        sync_threads(b);
    for (uint32_t i = 0; i < count; i++) {
        const bool strikes = i + is_signallers(b->fault) == faulty;
        for (uint32_t j = 0; j < stages[i].actor_count; j++)
            run_actor(b, &relay, &stages[i], i ? &stages[i - 1] : NULL, j, strikes ? b->fault : 0);
    }
}

static void build_shared(struct builder *b)
{
    build(b, SPACE_SHARED, false);
}

static void build_in_block(struct builder *b)
{
    build(b, SPACE_GLOBAL, false);
}

static void build_global(struct builder *b)
{
    build(b, SPACE_GLOBAL, true);
}

const struct part_kind part_shared_relay = {"shared relay", build_shared, faults, .fault_count = NARROW_RELEASE};
const struct part_kind part_block_relay = {"block relay", build_in_block, faults, .fault_count = NARROW_RELEASE};
const struct part_kind part_global_relay = {"global relay", build_global, FAULTS(faults), .between_blocks = true};

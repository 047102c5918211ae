/* A ring of stages that cp.async fills. The input may end early, and the rest is then filled with zeros. */
#include "tests/oracle/generator/parts.h"

enum { NO_WAIT = 1, SHORT_WAIT, COMMIT_AFTER_WAIT, NO_BARRIER_AFTER_WAIT, NO_BARRIER_BEFORE_REFILL, SIZE_NOT_CLAMPED };

static const char *const faults[] = {NULL,
                                     "no wait",
                                     "the wait leaves one group too many",
                                     "the commit comes after the wait",
                                     "no barrier after the wait",
                                     "no barrier before the refill",
                                     "the source size is not clamped"};

struct ring {
    struct pointer stages, input;
    uint32_t stage_count, chunks, copy_bytes, missing_elements;
};

static struct pointer slot_of(struct builder *b, const struct ring *ring, struct operand chunk, struct operand thread)
{
    const struct operand stage = with_constant(b, OP_REM, chunk, ring->stage_count);
    return element_at(b, ring->stages, flat_index(b, stage, b->threads, thread), ring->copy_bytes);
}

static void fetch(struct builder *b, const struct ring *ring, struct operand chunk)
{
    const struct region exists = begin_if(b, with_constant(b, OP_LESS, chunk, ring->chunks), true);
    const struct operand index = flat_index(b, chunk, b->threads, b->here.thread);
    struct statement copy = {.op = OP_CP_ASYNC, .element_bytes = ring->copy_bytes};
    copy.at = slot_of(b, ring, chunk, b->here.thread);
    copy.from = element_at(b, ring->input, index, ring->copy_bytes);
    if (ring->missing_elements && b->fault != SIZE_NOT_CLAMPED) {
        const uint32_t end = ring->chunks * b->threads - ring->missing_elements;
        const struct operand inside = with_constant(b, OP_LESS, index, end);
        copy.in[0] = VALUE(b, OPERAND_WORD, .op = OP_SELECT, .in = {constant(ring->copy_bytes), constant(0), inside});
    }
    append(b, copy);
    end_if(b, exists);
}

static void commit_and_wait(struct builder *b, uint32_t pending)
{
    const struct statement wait = {.op = OP_CP_WAIT, .in = {constant(pending + (b->fault == SHORT_WAIT))}};
    if (b->fault != COMMIT_AFTER_WAIT)
        EMIT(b, .op = OP_CP_COMMIT);
    if (b->fault == NO_WAIT) {
        const struct region region = begin_if(b, spared(b), true);
        append(b, wait);
        end_if(b, region);
    } else {
        append(b, wait);
    }
    if (b->fault == COMMIT_AFTER_WAIT)
        EMIT(b, .op = OP_CP_COMMIT);
}

static void build(struct builder *b)
{
    const bool reads_own = b->fault != NO_BARRIER_AFTER_WAIT && b->fault != NO_BARRIER_BEFORE_REFILL && one_in(b, 3);
    const bool same_warp = one_in(b, 4);
    struct ring ring = {.stage_count = 1 + below(b, 3)};
    ring.chunks = ring.stage_count + (b->fault == NO_BARRIER_BEFORE_REFILL) + below(b, one_in(b, 8) ? 6 : 2);
    ring.copy_bytes = one_in(b, 3) ? 8u << below(b, 2) : 4;
    ring.missing_elements = b->fault == SIZE_NOT_CLAMPED || one_in(b, 4) ? 1 + below(b, 4) : 0;
    ring.stages = route_pointer(b, new_tile(b, ring.stage_count * b->threads * ring.copy_bytes));
    ring.input = route_pointer(b, new_input(b, (ring.chunks * b->threads - ring.missing_elements) * ring.copy_bytes));
    const struct group_barrier barrier = barrier_new(b, same_warp);
    for (uint32_t chunk = 0; chunk + 1 < ring.stage_count; chunk++) {
        fetch(b, &ring, constant(chunk));
        EMIT(b, .op = OP_CP_COMMIT);
    }

    const struct region loop = begin_loop(b, ring.chunks);
    fetch(b, &ring, with_constant(b, OP_ADD, b->here.iteration, ring.stage_count - 1));
    commit_and_wait(b, ring.stage_count - 1);
    if (!reads_own)
        barrier_unless(b, &barrier, NO_BARRIER_AFTER_WAIT);
    const struct operand owner = reads_own ? b->here.thread : other_thread(b, same_warp);
    const struct pointer slot = slot_of(b, &ring, b->here.iteration, owner);
    consume(b, load_word(b, element_at(b, slot, constant(below(b, ring.copy_bytes / 4)), 4)));
    if (!reads_own)
        barrier_unless(b, &barrier, NO_BARRIER_BEFORE_REFILL);
    end_loop(b, loop);
}

const struct part_kind part_pipeline = {"pipeline", build, FAULTS(faults)};

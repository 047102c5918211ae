/*
 * Launches with no footprint, and the blocks of pools. Such a launch may write anything, unless it is known to reach
 * only its arguments. The first that is given a fresh block is taken to write it, and can so take part in a race.
 */
#include "log/common/shield.h"
#include "preload/check/between/between.h"
#include "preload/python/python.h"
#include "preload/state/memory/unwritten.h"

static void check_thread(void)
{
    if (!pools_miss_this_thread())
        return;
    unwritten_give_up_all();
    allocations_generation++;
    reporter_note(process_reporter(), "a thread that CuPy's pool does not report on uses the GPU, so from here on an "
                                      "overrun from one array into the next is not seen");
}

static void track(const struct block *block)
{
    struct range found;
    process_lock();
    if (allocations_peek(block->base, VIEW_OF_LAUNCH, &found) == LIVE && found.kind == MEMORY_BLOCK &&
        allocation_starts_unwritten(&found))
        unwritten_add(found.base, found.end);
    process_unlock();
}

void between_track_fresh(void)
{
    check_thread();
    python_want_origins();
    shield_raise();
    for (struct block block; pools_take_fresh(&block);)
        track(&block);
    shield_lower();
}

void between_track_transfer(const struct transfer *transfer)
{
    struct block block;
    check_thread();
    if (pools_use_fresh(&transfer->from.address, 1, &(struct first_use){0}, &block))
        track(&block);
    if (!pools_use_fresh(&transfer->to.address, 1, &(struct first_use){0}, &block))
        return;
    const bool fills_it = transfer->to.address == block.base && transfer->width_bytes >= block.end - block.base;
    if (!fills_it || unwritten_anywhere())
        track(&block);
}

static struct operation *operation_of_use(const struct block *block)
{
    const struct transfer whole = transfer_of_whole(block->base, block->end - block->base);
    struct operation *use = operation_of_transfer(OPERATION_FIRST_USE, &whole);
    if (use) {
        use->record = block->first_use.record;
        use->stream = block->first_use.stream_id;
    }
    return use;
}

/* The block's bytes were another tensor's, with which another stream may not be done. */
static void check_reuse(const struct block *block, const struct stream *stream)
{
    struct suspicions suspicions = {0};
    if (!block->first_use.tick || !order_has_work_beside(stream))
        return;
    shield_raise();
    struct operation *use = operation_of_use(block);
    if (use) {
        order_find_rivals(stream, use, &suspicions);
        between_settle(use, &suspicions);
        operation_release(use);
    }
    shield_lower();
}

void between_check_first_uses(const struct stream *stream, struct operation *operation)
{
    struct block block;
    for (size_t i = 0; pools_exist && i < operation->bounds_count; i++) {
        const bool is_rival = pools_find(operation->bounds[i].lowest, &block) && block.state == BLOCK_LIVE &&
                              block.first_use.tick && block.first_use.stream_id != stream->key.id &&
                              order_may_overtake(stream, &block.first_use);
        struct operation *use = is_rival ? operation_of_use(&block) : NULL;
        if (use)
            stream_race_check(use, operation, RIVALS_ON_STREAMS);
        operation_release(use);
    }
}

void between_write_unknown(const struct request *request, const struct recent_launch *issued)
{
    const uint64_t *arguments = thread_own->arguments;
    const size_t count = request->argument_bytes / sizeof *arguments;
    struct block block;
    struct first_use use = {0};
    if (issued->stream && request->key.route == ROUTE_STREAM && !process_is_paused())
        use = (struct first_use){issued->tick, issued->stream_id, request->record, issued->slot};
    for (size_t i = 0, passed; (passed = pools_use_fresh(arguments + i, count - i, &use, &block)); i += passed)
        check_reuse(&block, issued->stream);
    if (!request->reaches_only_arguments)
        unwritten_give_up_all();
    for (size_t i = 0; i < count && unwritten_anywhere(); i++)
        if (may_be_address(arguments[i]))
            unwritten_give_up(arguments[i], arguments[i] + 1);
}

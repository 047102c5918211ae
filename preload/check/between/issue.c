/* Hands kernels and transfers to their streams. */
#include "log/common/shield.h"
#include "preload/check/between/between.h"
#include "preload/state/memory/unwritten.h"
#include "preload/state/streams.h"

void between_settle(struct operation *operation, struct suspicions *suspicions)
{
    for (size_t i = 0; i < suspicions->rival_count; i++) {
        stream_race_check(suspicions->rivals[i], operation, RIVALS_ON_STREAMS);
        operation_release(suspicions->rivals[i]);
    }
    for (size_t i = 0; i < suspicions->overtaken_count; i++) {
        stream_race_check(suspicions->overtaken[i], operation, RIVALS_BY_EARLY_START);
        operation_release(suspicions->overtaken[i]);
    }
    if (suspicions->refilled)
        host_race_report_refill(suspicions->refilled);
    operation_release(suspicions->refilled);
}

/* Of what it returns, only the epoch, the tick and the slot are of use. */
static struct suspicions issue(struct stream *stream, struct operation *operation, bool starts_early)
{
    struct suspicions suspicions = {0};
    if (operation)
        operation->stream = stream->key.id;
    order_issue(stream, operation, starts_early, &suspicions);
    between_settle(operation, &suspicions);
    if (operation)
        between_check_first_uses(stream, operation);
    if (operation && operation->touches_host && driver()->virtual_read)
        operation_touched(operation);
    return suspicions;
}

static struct operation *operation_for(struct stream *stream, struct effects *effects, uint64_t identity)
{
    struct operation *operation = order_find(stream, identity);
    return operation ? operation : operation_of_kernel(effects, thread_own->arguments);
}

static void launch_unknown(struct thread *self, const struct request *request)
{
    const uint64_t identity = launch_identity(self, request, NULL), generation = allocations_generation;
    const uint64_t stream_id = thread_stream_id(self, request->stream);
    struct recent_launch *recent = recent_launch_for(self, identity, stream_id);
    if (recent->identity != identity || recent->stream_id != stream_id || recent->epoch != order_epoch) {
        shield_raise();
        struct stream *stream = order_stream(request->stream, request->context);
        const struct suspicions step = stream ? issue(stream, NULL, false) : (struct suspicions){0};
        *recent = (struct recent_launch){identity, stream_id, 0, step.epoch, stream, step.tick, step.slot};
        shield_lower();
    } else {
        recent->stream->last_identity = 0;
    }
    if (between_has_unwritten())
        between_write_unknown(request, recent);
    recent->generation = between_has_unwritten() ? 0 : generation;
}

static void launch_known(struct thread *self, struct request *request, struct effects *effects)
{
    const uint64_t identity = launch_identity(self, request, effects), generation = allocations_generation;
    const uint64_t stream_id = thread_stream_id(self, request->stream);
    struct recent_launch *recent = recent_launch_for(self, identity, stream_id);
    if (recent->identity != identity || recent->generation != generation)
        effects_write(effects, self->arguments);
    struct stream *stream = order_stream(request->stream, request->context);
    *recent = (struct recent_launch){identity, stream_id, generation, .stream = stream};
    if (!stream)
        return;
    struct operation *operation = operation_for(stream, effects, identity);
    /* What has been issued already may be what it waits for, so that is no rival either. */
    if (effects->waits_for_flags)
        order_issue_opaque(stream);
    else
        recent->epoch = issue(stream, operation, request->starts_early).epoch;
    /* The same launch without the attribute must be told to its stream. */
    if (request->starts_early)
        recent->epoch = 0;
    if (operation && operation->touches_host) {
        if (driver()->virtual_read && !request->is_unguarded) {
            request->is_unguarded = true;
            guard_pages_lift();
        }
        recent->epoch = 0;
        if (effects->raises_flags)
            between_complete_stream(request->stream, COMPLETION_POSSIBLE);
    }
    if (request->operation)
        *request->operation = operation;
    else
        operation_release(operation);
}

void between_launch(struct request *request, struct effects *effects)
{
    if (!effects) {
        launch_unknown(thread_own, request);
        return;
    }
    shield_raise();
    launch_known(thread_own, request, effects);
    shield_lower();
}

struct operation *between_operation(enum operation_kind kind, const struct transfer *transfer, struct stream *stream)
{
    struct operation *operation = stream ? operation_of_transfer(kind, transfer) : NULL;
    if (stream)
        issue(stream, operation, false);
    return operation;
}

void between_unknown_work(CUstream handle, bool is_opaque)
{
    struct stream *stream = stream_is_capturing(handle) ? NULL : order_stream(handle, NULL);
    unwritten_give_up_all();
    if (stream && is_opaque)
        order_issue_opaque(stream);
    else if (stream)
        issue(stream, NULL, false);
}

#include "preload/work/order.h"

#include "preload/process/threads.h"
#include "preload/state/green.h"

#include <utlist.h>

enum { INDEX_BITS = 12 };

/* The work in flight of one stream. */
struct slot {
    struct stream *owner;
    struct operation *operations; /* by tick */
    size_t count;
    uint64_t last_tick, done_tick;
    uint64_t staged_tick;                         /* of its last synchronous upload from pageable memory */
    uint64_t unknown_tick;                        /* the last work of which we do not have the bounds */
    uint64_t first_opaque_tick, last_opaque_tick; /* 0 if there is none in flight */
};

struct event {
    CUevent handle;
    bool is_shared;
    struct clock clock;
    UT_hash_handle hh;
};

_Atomic uint64_t order_epoch = 1;

static struct slot slots[BUSY_STREAMS];
static unsigned slots_used;
static _Atomic uint64_t slots_with_operations; /* a bit for each */
static uint64_t last_tick;
static size_t on_host_count; /* of the operations in flight */
static size_t sampled_count; /* at least the operations that are */
static struct operation *by_identity[1 << INDEX_BITS];
static struct stream *streams, *unused_streams;
static struct event *events;

/* Clocks */

static bool join(struct clock *into, const struct clock *from)
{
    bool has_changed = false;
    for (unsigned i = 0; i < slots_used; i++)
        if (from->ticks[i] > into->ticks[i]) {
            into->ticks[i] = from->ticks[i];
            has_changed = true;
        }
    return has_changed;
}

/* The legacy stream and the blocking streams of its context wait for each other at each step. */
static void meet_legacy(struct stream *stream)
{
    const struct clock *other = stream->is_legacy ? &stream->inbox : stream->legacy ? &stream->legacy->clock : NULL;
    if (other && join(&stream->clock, other))
        order_epoch++;
}

static void tell_legacy(const struct stream *stream)
{
    if (stream->legacy)
        join(&stream->legacy->inbox, &stream->clock);
}

static bool follows_opaque(const struct clock *clock)
{
    for (unsigned i = 0; i < slots_used; i++)
        if (slots[i].first_opaque_tick && clock->ticks[i] >= slots[i].first_opaque_tick)
            return true;
    return false;
}

/* Operations in flight */

static struct operation **index_of(unsigned slot, uint64_t identity)
{
    return &by_identity[(identity + slot) * HASH_MULTIPLIER >> (64 - INDEX_BITS)];
}

static struct operation *find(const struct stream *stream, uint64_t identity)
{
    struct operation *operation = *index_of(stream->slot, identity);
    return operation && operation->identity == identity && operation->slot == stream->slot &&
                   slots[stream->slot].owner == stream
               ? operation
               : NULL;
}

static void look_at_source(struct operation *operation, struct suspicions *suspicions)
{
    if (atomic_exchange(&operation->is_sampled, false) && suspicions && !suspicions->refilled &&
        operation_sample_source(operation) != operation->digest)
        suspicions->refilled = operation_retain(operation);
}

static void remove_operation(struct operation *operation)
{
    struct slot *slot = &slots[operation->slot];
    if (*index_of(operation->slot, operation->identity) == operation)
        *index_of(operation->slot, operation->identity) = NULL;
    DL_DELETE(slot->operations, operation);
    on_host_count -= operation->touches_host;
    if (!--slot->count)
        slots_with_operations &= ~(UINT64_C(1) << operation->slot);
    operation->tick = 0;
    operation_release(operation);
}

static void complete(const struct clock *clock, enum completion completion, struct suspicions *suspicions)
{
    uint64_t newest = 0;
    for (unsigned i = 0; i < slots_used; i++)
        newest = clock->ticks[i] > newest ? clock->ticks[i] : newest;
    for (struct slot *slot = slots; slot < slots + slots_used; slot++) {
        const uint64_t covered = clock->ticks[slot - slots];
        const uint64_t tick = slot->staged_tick > covered && slot->staged_tick < newest ? slot->staged_tick : covered;
        if (completion == COMPLETION_SEEN && tick >= slot->last_opaque_tick)
            slot->first_opaque_tick = slot->last_opaque_tick = 0;
        slot->done_tick = tick > slot->done_tick ? tick : slot->done_tick;
        while (slot->operations && slot->operations->tick <= tick) {
            look_at_source(slot->operations, suspicions);
            remove_operation(slot->operations);
        }
    }
    order_epoch++;
}

/* With too many busy streams, the one that was given work longest ago counts as done. */
static struct slot *slot_for(struct stream *stream)
{
    if (slots[stream->slot].owner == stream)
        return &slots[stream->slot];
    struct slot *chosen = slots;
    for (struct slot *slot = slots; slot < slots + BUSY_STREAMS; slot++) {
        const bool is_idle = slot->done_tick >= slot->last_tick && !slot->first_opaque_tick;
        if (is_idle || chosen->first_opaque_tick || (!slot->first_opaque_tick && slot->last_tick < chosen->last_tick))
            chosen = slot;
        if (is_idle)
            break;
    }
    while (chosen->operations)
        remove_operation(chosen->operations);
    chosen->owner = stream;
    stream->slot = (unsigned)(chosen - slots);
    slots_used = stream->slot < slots_used ? slots_used : stream->slot + 1;
    order_epoch++;
    return chosen;
}

static struct slot *step(struct stream *stream)
{
    struct slot *slot = slot_for(stream);
    meet_legacy(stream);
    slot->last_tick = stream->clock.ticks[stream->slot] = ++last_tick;
    tell_legacy(stream);
    return slot;
}

/* Those up to `compared_tick` have been compared with an earlier issue of this operation. */
static void find_rivals(const struct stream *stream, const struct operation *operation, uint64_t compared_tick,
                        struct suspicions *suspicions)
{
    for (const struct slot *slot = slots; slot < slots + slots_used; slot++) {
        const uint64_t ordered_tick = stream->clock.ticks[slot - slots];
        for (struct operation *other = slot->operations ? slot->operations->prev : NULL;
             other && other->tick > ordered_tick && other->tick > compared_tick &&
             suspicions->rival_count < MOST_RIVALS;
             other = other == slot->operations ? NULL : other->prev)
            if (operations_may_conflict(operation, other))
                suspicions->rivals[suspicions->rival_count++] = operation_retain(other);
    }
}

static bool may_write_source(const struct operation *writer, const struct operation *copy)
{
    const struct bounds *source = &copy->bounds[copy->bounds_count - 1];
    for (const struct bounds *at = writer->bounds; writer->touches_host && at < writer->bounds + writer->bounds_count;
         at++)
        if (at->written_lowest < at->written_end && at->written_lowest < source->end &&
            source->lowest < at->written_end)
            return true;
    return false;
}

/* A change in a copy's source proves that the host wrote it only until other work may have. NULL may write anything. */
static void end_samples(const struct operation *writer, struct suspicions *suspicions)
{
    const bool has_any = sampled_count;
    sampled_count = 0;
    for (struct slot *slot = slots; has_any && slot < slots + slots_used; slot++)
        for (struct operation *copy = slot->operations; copy; copy = copy->next) {
            if (copy->is_sampled && (!writer || may_write_source(writer, copy)))
                look_at_source(copy, writer && writer->kind == OPERATION_KERNEL ? suspicions : NULL);
            sampled_count += copy->is_sampled;
        }
}

static void begin_sample(struct operation *copy)
{
    for (const struct slot *slot = slots; slot < slots + slots_used; slot++) {
        if (slot->unknown_tick > slot->done_tick || slot->first_opaque_tick)
            return;
        for (const struct operation *other = slot->operations; other; other = other->next)
            if (may_write_source(other, copy))
                return;
    }
    copy->digest = operation_sample_source(copy);
    copy->is_sampled = true;
    sampled_count++;
    order_epoch++;
}

/* A kernel that lets the next start before it has waited leaves that one beside all that it is beside itself. */
static void find_overtaken(struct stream *stream, const struct operation *kernel, struct suspicions *suspicions)
{
    uint64_t *identities = stream->overtaken;
    if (identities[0] != stream->last_identity) {
        memset(identities, 0, sizeof stream->overtaken);
        identities[0] = stream->last_identity;
    }
    for (unsigned i = 0; i < MOST_OVERTAKEN && identities[i]; i++) {
        struct operation *earlier = find(stream, identities[i]);
        if (earlier && earlier->kind == OPERATION_KERNEL && operations_may_conflict(earlier, kernel))
            suspicions->overtaken[suspicions->overtaken_count++] = operation_retain(earlier);
    }
    memmove(identities + 1, identities, (MOST_OVERTAKEN - 1) * sizeof *identities);
}

static void add_operation(struct stream *stream, struct slot *slot, struct operation *operation,
                          struct suspicions *suspicions)
{
    struct operation *twin = find(stream, operation->identity);
    find_rivals(stream, operation, twin ? twin->tick : 0, suspicions);
    operation_retain(operation);
    if (twin) {
        look_at_source(twin, suspicions);
        remove_operation(twin);
    }
    if (operation->tick)
        remove_operation(operation);
    if (slot->count == OPERATIONS_PER_STREAM) {
        slot->unknown_tick = slot->operations->tick > slot->unknown_tick ? slot->operations->tick : slot->unknown_tick;
        remove_operation(slot->operations);
    }
    if (operation->touches_host)
        end_samples(operation, suspicions);
    if (operation->reads_pinned)
        begin_sample(operation);
    operation->slot = stream->slot;
    operation->tick = last_tick;
    *index_of(stream->slot, operation->identity) = operation;
    DL_APPEND(slot->operations, operation);
    on_host_count += operation->touches_host;
    if (!slot->count++)
        slots_with_operations |= UINT64_C(1) << operation->slot;
}

struct operation *order_find(const struct stream *stream, uint64_t identity)
{
    process_lock();
    struct operation *operation = operation_retain(find(stream, identity));
    process_unlock();
    return operation;
}

void order_issue(struct stream *stream, struct operation *operation, bool starts_early, struct suspicions *suspicions)
{
    process_lock();
    struct slot *slot = step(stream);
    const bool is_known = operation && !follows_opaque(&stream->clock);
    if (is_known && starts_early)
        find_overtaken(stream, operation, suspicions);
    if (is_known && starts_early && operation->effects->triggers_first)
        stream->overtaken[0] = operation->identity;
    else
        memset(stream->overtaken, 0, sizeof stream->overtaken);
    if (is_known) {
        add_operation(stream, slot, operation, suspicions);
    } else {
        slot->unknown_tick = last_tick;
        end_samples(NULL, NULL);
    }
    stream->last_identity = operation ? operation->identity : 0;
    suspicions->epoch = order_epoch;
    suspicions->tick = last_tick;
    suspicions->slot = stream->slot;
    process_unlock();
}

bool order_has_work_beside(const struct stream *stream)
{
    return slots_with_operations & ~(UINT64_C(1) << stream->slot);
}

void order_find_rivals(const struct stream *stream, const struct operation *operation, struct suspicions *suspicions)
{
    process_lock();
    if (!follows_opaque(&stream->clock))
        find_rivals(stream, operation, 0, suspicions);
    process_unlock();
}

bool order_may_overtake(const struct stream *stream, const struct first_use *use)
{
    process_lock();
    const struct slot *slot = &slots[use->slot];
    const bool may = slot->owner && slot->owner->key.id == use->stream_id && use->tick > slot->done_tick &&
                     use->tick > stream->clock.ticks[use->slot] && !follows_opaque(&stream->clock) &&
                     !follows_opaque(&slot->owner->clock);
    process_unlock();
    return may;
}

void order_note_staged(const struct stream *stream)
{
    process_lock();
    if (slots[stream->slot].owner == stream)
        slots[stream->slot].staged_tick = slots[stream->slot].last_tick;
    process_unlock();
}

void order_issue_opaque(struct stream *stream)
{
    process_lock();
    struct slot *slot = step(stream);
    slot->first_opaque_tick = slot->first_opaque_tick ? slot->first_opaque_tick : last_tick;
    slot->last_opaque_tick = last_tick;
    stream->last_identity = 0;
    end_samples(NULL, NULL);
    process_unlock();
}

void order_forget_bytes(uint64_t lowest, uint64_t end)
{
    process_lock();
    for (struct slot *slot = slots; slot < slots + slots_used; slot++)
        for (struct operation *operation = slot->operations, *next; operation; operation = next) {
            next = operation->next;
            if (operation_may_touch(operation, lowest, end)) {
                slot->unknown_tick = operation->touches_host ? slot->last_tick : slot->unknown_tick;
                remove_operation(operation);
            }
        }
    process_unlock();
}

size_t order_list_on_host(struct operation **operations, size_t most)
{
    size_t count = 0;
    process_lock();
    for (struct slot *slot = slots; on_host_count && slot < slots + slots_used; slot++)
        for (struct operation *operation = slot->operations; operation && count < most; operation = operation->next)
            if (operation->touches_host)
                operations[count++] = operation_retain(operation);
    process_unlock();
    return count;
}

/* Streams */

static struct stream *known_stream(struct stream_key key)
{
    struct stream *stream;
    HASH_FIND(hh, streams, &key, sizeof key, stream);
    return stream;
}

static void remove_stream(struct stream *stream)
{
    if (slots[stream->slot].owner == stream)
        slots[stream->slot].owner = NULL;
    HASH_DEL(streams, stream);
    LL_PREPEND2(unused_streams, stream, next_unused);
    order_epoch++;
}

static struct stream *add_stream(struct stream_key key, CUcontext context, bool is_blocking)
{
    struct stream *stream = known_stream(key);
    if (stream)
        return stream;
    const bool is_legacy = key.id == (uintptr_t)CU_STREAM_LEGACY;
    struct stream *legacy = is_blocking && !is_legacy
                                ? add_stream((struct stream_key){context, (uintptr_t)CU_STREAM_LEGACY}, context, false)
                                : NULL;
    if ((stream = unused_streams))
        unused_streams = stream->next_unused;
    else if (!(stream = malloc(sizeof *stream)))
        return NULL;
    *stream = (struct stream){.key = key, .context = context, .legacy = legacy, .is_legacy = is_legacy};
    HASH_ADD(hh, streams, key, sizeof key, stream);
    return HASH_HOLDS(stream) ? stream : NULL;
}

struct stream *order_stream(CUstream handle, CUcontext context)
{
    const bool is_default = handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
    if (!thread_self())
        return NULL;
    context = is_default ? green_owner(context ? context : driver_current_context()) : NULL;
    const struct stream_key key = {context, thread_stream_id(thread_own, handle)};
    process_lock();
    static const struct stream *last;
    struct stream *stream = known_stream(key);
    if (!stream || stream != last)
        operations_note_other_stream();
    last = stream;
    process_unlock();
    if (stream)
        return stream;
    unsigned flags = CU_STREAM_DEFAULT;
    if (!is_default && (driver()->cuStreamGetCtx(handle, &context) != CUDA_SUCCESS ||
                        driver()->cuStreamGetFlags(handle, &flags) != CUDA_SUCCESS))
        return NULL;
    context = green_owner(context);
    process_lock();
    stream = add_stream(key, context, !(flags & CU_STREAM_NON_BLOCKING));
    process_unlock();
    return stream;
}

void order_forget_stream(CUstream handle)
{
    process_lock();
    struct stream *stream = known_stream((struct stream_key){NULL, (uintptr_t)handle});
    if (stream)
        remove_stream(stream);
    process_unlock();
}

void order_complete_stream(struct stream *stream, enum completion completion, struct suspicions *suspicions)
{
    process_lock();
    meet_legacy(stream);
    complete(&stream->clock, completion, suspicions);
    process_unlock();
}

/* The work of a stream that has been destroyed is taken to be this context's. */
void order_complete_context(CUcontext context, enum completion completion, struct suspicions *suspicions)
{
    struct clock all = {0};
    context = green_owner(context);
    process_lock();
    for (const struct stream *stream = streams; stream; stream = stream->hh.next)
        if (!context || stream->context == context)
            join(&all, &stream->clock);
    for (unsigned i = 0; i < slots_used; i++)
        if (!slots[i].owner)
            all.ticks[i] = slots[i].last_tick;
    complete(&all, completion, suspicions);
    process_unlock();
}

void order_forget_context(CUcontext context)
{
    order_complete_context(context, COMPLETION_SEEN, NULL);
    process_lock();
    for (struct stream *stream = streams, *next; stream; stream = next) {
        next = stream->hh.next;
        if (stream->context == context)
            remove_stream(stream);
    }
    process_unlock();
}

/* Events */

static struct event *event_of(CUevent handle, bool may_add)
{
    struct event *event;
    HASH_FIND_PTR(events, &handle, event);
    if (event || !may_add || !(event = calloc(1, sizeof *event)))
        return event;
    event->handle = handle;
    HASH_ADD_PTR(events, handle, event);
    if (HASH_HOLDS(event))
        return event;
    free(event);
    return NULL;
}

static void record(CUevent handle, struct stream *stream)
{
    struct event *event = event_of(handle, true);
    meet_legacy(stream);
    tell_legacy(stream);
    if (event)
        event->clock = stream->clock;
    else
        complete(&stream->clock, COMPLETION_POSSIBLE, NULL);
    stream->last_identity = 0;
}

void order_record(CUevent handle, struct stream *stream)
{
    process_lock();
    record(handle, stream);
    order_epoch++;
    process_unlock();
}

/* The epoch stays, to keep replays fast. A repeat that is left unsaid may then seem to come before the next replay. */
void order_record_graph(CUgraphExec graph, struct stream *stream)
{
    process_lock();
    record((CUevent)graph, stream);
    process_unlock();
}

void order_wait(struct stream *stream, CUevent handle)
{
    process_lock();
    const struct event *event = event_of(handle, false);
    const bool is_shared = event && event->is_shared;
    meet_legacy(stream);
    if (event && join(&stream->clock, &event->clock))
        order_epoch++;
    tell_legacy(stream);
    process_unlock();
    if (is_shared)
        order_issue_opaque(stream);
}

void order_complete_event(CUevent handle, enum completion completion, struct suspicions *suspicions)
{
    process_lock();
    const struct event *event = event_of(handle, false);
    if (event)
        complete(&event->clock, completion, suspicions);
    process_unlock();
}

void order_share_event(CUevent handle)
{
    process_lock();
    struct event *event = event_of(handle, true);
    if (event)
        event->is_shared = true;
    process_unlock();
}

void order_forget_event(CUevent handle)
{
    process_lock();
    struct event *event = event_of(handle, false);
    if (event)
        HASH_DEL(events, event);
    process_unlock();
    free(event);
}

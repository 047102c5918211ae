/*
 * Happens-before between streams, by vector clocks. Only work that may still be in flight is remembered.
 *
 * The host's threads can order each other in ways that we do not see, so they count as one: what any of them has
 * waited for, or could have heard of, is done for all.
 */
#ifndef PRELOAD_WORK_ORDER_H
#define PRELOAD_WORK_ORDER_H

#include "preload/state/hash_table.h"
#include "preload/state/memory/pools.h"
#include "preload/work/operation.h"

enum { BUSY_STREAMS = 64, OPERATIONS_PER_STREAM = 256, MOST_RIVALS = 32, MOST_OVERTAKEN = 8 };

/* For each slot, the tick of the last of its operations that comes before. Ticks rise across all slots. */
struct clock {
    uint64_t ticks[BUSY_STREAMS];
};

/* It is never freed, but is used again for another stream. */
struct stream {
    _Atomic uint64_t last_identity; /* of its last work, if that is an operation */
    struct stream_key {
        CUcontext context; /* NULL but for a default stream */
        uint64_t id;
    } key;
    CUcontext context;
    struct stream *legacy; /* of its context, if it is a blocking stream */
    bool is_legacy;
    _Atomic unsigned slot;     /* if it still owns that */
    struct clock clock, inbox; /* the latter of the legacy stream: what the blocking streams have been given */
    /* Identities of kernels that a programmatic dependent launch may start beside, newest first, if the first of them
     * is the last work. */
    uint64_t overtaken[MOST_OVERTAKEN];
    struct stream *next_unused;
    UT_hash_handle hh;
};

/* While it stays the same, to issue an operation again on its stream changes nothing, and can be left unsaid. */
extern HIDDEN _Atomic uint64_t order_epoch;

/* What a step has brought to light. Zero-initialise. It holds references. */
struct suspicions {
    struct operation *rivals[MOST_RIVALS]; /* in flight, not ordered with the new operation, and near its bytes */
    size_t rival_count;
    struct operation
        *overtaken[MOST_OVERTAKEN]; /* kernels of its stream that it may start beside, and near its bytes */
    size_t overtaken_count;
    struct operation *refilled; /* a copy whose source has changed */
    uint64_t epoch;             /* order_epoch after the step */
    uint64_t tick;              /* of the step, and */
    unsigned slot;
};

/* NULL if memory has run out. `context` is the current one, or NULL if it must be asked for. Not under the lock. */
struct stream *order_stream(CUstream handle, CUcontext context);
void order_forget_stream(CUstream handle);

/* A new reference to the operation in flight on that stream with this identity, or NULL. */
struct operation *order_find(const struct stream *stream, uint64_t identity);
/* A NULL operation is work whose bytes are not known. A programmatic dependent launch `starts_early`. */
void order_issue(struct stream *stream, struct operation *operation, bool starts_early, struct suspicions *suspicions);
/* Whether another stream has an operation in flight. It takes no lock. */
bool order_has_work_beside(const struct stream *stream);
/* Finds the rivals that an operation would have as the stream's last work. */
void order_find_rivals(const struct stream *stream, const struct operation *operation, struct suspicions *suspicions);
/* Whether the stream's last work may run before that has ended. */
bool order_may_overtake(const struct stream *stream, const struct first_use *use);
/*
 * The stream's last work is a synchronous upload from pageable memory, of which only the last staged piece is left.
 * It counts as done once the host has waited for any later work, as cuda-samples' graphMemoryNodes relies on.
 */
void order_note_staged(const struct stream *stream);
/* Work that waits for something which we cannot follow, so that what comes after it may be ordered with anything. */
void order_issue_opaque(struct stream *stream);
/* Memory has been freed, so what touched it can no longer be compared. */
void order_forget_bytes(uint64_t lowest, uint64_t end);

void order_record(CUevent event, struct stream *stream);
/* The launches of one graph run in turn, whatever their streams. Its handle serves as an event's. */
void order_record_graph(CUgraphExec graph, struct stream *stream);
void order_wait(struct stream *stream, CUevent event);
/* Another process records it. */
void order_share_event(CUevent event);
void order_forget_event(CUevent event);

enum completion {
    COMPLETION_SEEN,    /* the host has waited for the work */
    COMPLETION_POSSIBLE /* it could wait for it unseen, by a callback or a flag */
};

void order_complete_stream(struct stream *stream, enum completion completion, struct suspicions *suspicions);
void order_complete_event(CUevent event, enum completion completion, struct suspicions *suspicions);
/* NULL stands for all contexts. */
void order_complete_context(CUcontext context, enum completion completion, struct suspicions *suspicions);
void order_forget_context(CUcontext context);

/* Takes references to the operations in flight that touch the host's memory, and returns their number. */
size_t order_list_on_host(struct operation **operations, size_t most);

#endif

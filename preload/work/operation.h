/* A piece of work that a stream has been given, with bounds on the bytes that it touches. */
#ifndef PRELOAD_WORK_OPERATION_H
#define PRELOAD_WORK_OPERATION_H

#include "preload/work/effects.h"
#include "preload/work/transfer.h"

enum operation_kind { OPERATION_KERNEL, OPERATION_TRANSFER, OPERATION_ALLOCATION, OPERATION_FREE, OPERATION_FIRST_USE };

struct bounds {
    uint64_t lowest, end;
    uint64_t written_lowest, written_end; /* equal if it only reads */
};

/* Exactly what it touches. */
struct touched {
    struct arena arena;
    struct byte_set bytes[TOUCH_KINDS];
};

struct operation {
    _Atomic unsigned references;
    enum operation_kind kind;
    uint64_t identity;       /* operations with the same one touch the same bytes */
    struct effects *effects; /* of a kernel, with */
    const uint64_t *arguments;
    struct transfer transfer;        /* of the others; any but a transfer is a memset of it all */
    uint64_t record;                 /* of the launch, if it is one */
    struct host_calls *calls;        /* that first issued it, or NULL */
    bool touches_host;               /* pinned or managed memory */
    bool reads_pinned;               /* a copy whose source we can read at any time */
    struct touched *_Atomic touched; /* found when it is first needed */

    _Atomic uint64_t stream; /* its id */

    /* These belong to order.c. */
    struct operation *prev, *next;
    unsigned slot;
    uint64_t tick;
    _Atomic bool is_sampled; /* its source must still have this digest when it ends */
    uint64_t digest;

    size_t bounds_count;
    struct bounds bounds[];
};

/* The program turns to another stream than the last. */
void operations_note_other_stream(void);

/* These two give NULL if memory has run out. */
struct operation *operation_of_kernel(struct effects *effects, const uint64_t *arguments);
struct operation *operation_of_transfer(enum operation_kind kind, const struct transfer *transfer);
/* Both accept NULL. */
struct operation *operation_retain(struct operation *operation);
void operation_release(struct operation *operation);

/* By their bounds alone. */
bool operation_may_touch(const struct operation *operation, uint64_t lowest, uint64_t end);
bool operation_may_write_to(const struct operation *writer, const struct operation *other);

static inline bool operations_may_conflict(const struct operation *a, const struct operation *b)
{
    return operation_may_write_to(a, b) || operation_may_write_to(b, a);
}

/* Of some words from all over a copy's source. */
uint64_t operation_sample_source(const struct operation *copy);

#endif

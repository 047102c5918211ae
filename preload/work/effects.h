/* What a launch does to global memory, in a form that holds for every launch that shares its cached verdict. */
#ifndef PRELOAD_WORK_EFFECTS_H
#define PRELOAD_WORK_EFFECTS_H

#include "preload/state/request.h"

/* Bytes that a launch reaches through one base pointer, or an allocation that it reaches otherwise. */
struct reach {
    struct pointer_use use;
    uint64_t pointer; /* as rehearsed */
};

/* Bytes that move with a base pointer. */
struct placed_bytes {
    struct strided bytes; /* as rehearsed */
    const struct reach *reach;
    enum touch touch;
};

/* They are known only if the rehearsal followed every block to its end. */
struct effects {
    _Atomic unsigned references;
    uint64_t serial; /* hashed, and never used again */
    uint32_t function_serial, argument_bytes;
    struct launch_shape shape;
    uint64_t record; /* in the log */
    bool waits_for_flags, raises_flags, triggers_first;
    bool read_unwritten; /* then the verdict holds only while the same bytes are unwritten */
    bool is_rigid;       /* some placed bytes lie in several reaches, so they hold only for the same pointers */
    struct arena arena;
    struct placed_bytes *placed; /* for the reaches that are detailed */
    size_t placed_count;
    const struct data_range *data; /* that the rehearsal read, if it is little */
    size_t data_count;
    size_t pointer_count, reach_count; /* base pointers come first */
    struct reach reaches[];
};

/* NULL if they are not known, or memory has run out. */
struct effects *effects_create(const struct function *function, const struct launch_shape *shape,
                               const struct rehearsal *rehearsal, const uint64_t *arguments);
/* These three accept NULL. */
struct effects *effects_retain(struct effects *effects);
void effects_release(struct effects *effects);
size_t effects_held_bytes(const struct effects *effects);

static inline uint64_t argument_pointer(const uint64_t *arguments, uint64_t offset)
{
    uint64_t pointer;
    memcpy(&pointer, (const uint8_t *)arguments + offset, sizeof pointer);
    return pointer;
}

static inline uint64_t reach_pointer(const struct effects *effects, const struct reach *reach,
                                     const uint64_t *arguments)
{
    return reach < effects->reaches + effects->pointer_count ? argument_pointer(arguments, reach->use.argument_offset)
                                                             : reach->pointer;
}

/* Launches with equal identities touch the same bytes. */
static inline uint64_t effects_identity(const struct effects *effects, const uint64_t *arguments)
{
    uint64_t hash = effects->serial;
    for (size_t i = 0; i < effects->pointer_count; i++)
        hash = ((hash << 32 | hash >> 32) + argument_pointer(arguments, effects->reaches[i].use.argument_offset)) *
               HASH_MULTIPLIER;
    return hash;
}

/*
 * In a read section: whether a launch with these arguments reads no unwritten bytes that the rehearsal did not, and
 * whether it is known which it writes.
 */
bool effects_fit(const struct effects *effects, const uint64_t *arguments);
/* Marks what such a launch writes. */
void effects_write(const struct effects *effects, const uint64_t *arguments);

#endif

/* The ways in which a launch touches global bytes. */
#ifndef ENGINE_INTERP_TOUCH_H
#define ENGINE_INTERP_TOUCH_H

#include <stdbool.h>
#include <stdint.h>

enum touch {
    TOUCH_READ,
    TOUCH_WRITE,
    /* Atomics, flags, and volatile or scoped stores. */
    TOUCH_STRONG_READ,
    TOUCH_STRONG_WRITE,
    TOUCH_KINDS,
    /* These say more of accesses that are among the above. */
    TOUCH_EXPOSED = TOUCH_KINDS, /* a read before any store of the launch, in an allocation that has unwritten bytes */
    TOUCH_MOVED,                 /* a store of bytes that were never written */
    TOUCHED_KINDS,
};

static inline bool touch_writes(enum touch touch)
{
    return touch == TOUCH_WRITE || touch == TOUCH_STRONG_WRITE;
}

/* Strong accesses do not race with each other. */
static inline bool touches_conflict(enum touch a, enum touch b)
{
    return a < TOUCH_KINDS && b < TOUCH_KINDS && (touch_writes(a) || touch_writes(b)) &&
           (a < TOUCH_STRONG_READ || b < TOUCH_STRONG_READ);
}

/* The parts of a kernel that a programmatic dependent launch lets run beside another. */
enum surveyed_part { WHOLE_KERNEL, BEFORE_GRID_WAIT, AFTER_GRID_TRIGGER };

/* A rehearsal that only finds out what a launch touches, for comparing it with work on another stream. */
struct survey {
    enum surveyed_part part;
    /* If not 0, it reports `stream-race` at an instruction that touches this byte so. */
    uint64_t address;
    enum touch touch;
};

#endif

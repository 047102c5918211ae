/* One lane's call of a function that the driver provides. */
#ifndef ENGINE_INTERP_OPS_SERVICE_H
#define ENGINE_INTERP_OPS_SERVICE_H

#include "engine/interp/memory/access.h"

enum { MAX_STRING_BYTES = 1 << 16 };

struct caller {
    struct warp *warp;
    const struct step *step;
    unsigned lane;
};

/* Where a slot of its frame lies in the thread's local memory. */
static inline uint32_t caller_address(const struct caller *caller, const struct frame_slot *slot)
{
    return (caller->warp->stacks ? caller->warp->stacks->sp[caller->lane] : 0) + slot->offset;
}

/* In a taint pass: these bytes of the thread's local memory are used. */
void caller_use_bytes(const struct caller *caller, size_t first, size_t count);
/* In a rehearsal: reads the strings that a printf would, and uses the values that it would print. */
void printf_rehearse(const struct caller *caller);

#endif

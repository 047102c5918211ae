#include "preload/state/green.h"

#include <stdlib.h>

/* Never freed, but used again. A program does not destroy a context while it uses it, so a match stays valid. */
struct green_slot {
    struct green_slot *next;
    _Atomic(CUcontext) context; /* NULL if the slot is free */
    struct green green;
};

struct green_slot *_Atomic green_slots;

static struct green_slot *slot_of(CUcontext context)
{
    struct green_slot *slot = green_slots;
    while (slot && slot->context != context)
        slot = slot->next;
    return slot;
}

void green_add(struct green green)
{
    process_lock();
    struct green_slot *slot = slot_of(NULL);
    if (!slot && (slot = calloc(1, sizeof *slot))) {
        slot->next = green_slots;
        green_slots = slot;
    }
    if (slot) {
        slot->green = green;
        slot->context = green.context;
    }
    process_unlock();
}

void green_remove(CUcontext context)
{
    process_lock();
    struct green_slot *slot = slot_of(context);
    if (slot)
        slot->context = NULL;
    process_unlock();
}

struct green green_find(CUcontext context)
{
    const struct green_slot *slot = context ? slot_of(context) : NULL;
    return slot ? slot->green : (struct green){0};
}

CUcontext green_any_of(CUcontext primary)
{
    CUcontext found = NULL;
    process_lock();
    for (const struct green_slot *slot = green_slots; slot && !found; slot = slot->next)
        found = slot->green.primary == primary ? slot->context : NULL;
    process_unlock();
    return found;
}

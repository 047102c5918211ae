/*
 * The table of green contexts. One has some of its device's SMs; its memory and modules are the primary context's.
 * It is searched without a lock, and makes no driver call.
 */
#ifndef PRELOAD_STATE_GREEN_H
#define PRELOAD_STATE_GREEN_H

#include "preload/process/driver.h"

struct green {
    CUcontext context; /* as cuCtxFromGreenCtx gives it */
    CUcontext primary;
    CUdevice device;
    uint32_t sm_count;
};

/* NULL until the program has made one. */
extern HIDDEN struct green_slot *_Atomic green_slots;

void green_add(struct green green);
void green_remove(CUcontext context);
/* All zero if the context is not green. */
struct green green_find(CUcontext context);
/* One of the green contexts of `primary`, or NULL. */
CUcontext green_any_of(CUcontext primary);

/* The context that owns what is made in `context`: its primary if it is green, else itself. */
static inline CUcontext green_owner(CUcontext context)
{
    CUcontext primary = green_slots ? green_find(context).primary : NULL;
    return primary ? primary : context;
}

#endif

/*
 * Rationing. Each kernel may be rehearsed a generous number of times. After that it is rehearsed only now and then,
 * ever more rarely, so that a server whose shapes never repeat keeps its speed and a short log.
 */
#ifndef PRELOAD_RATION_H
#define PRELOAD_RATION_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { ALLOWED_REHEARSALS = 4096, ALLOWED_STEPS = 1000000000 };
/* A known shape that is rehearsed again for its device data waits for its stream, and seldom shows anything new. */
enum { REPEAT_WEIGHT = 8, REPEAT_STEP_WEIGHT = 32 };

/* Zero-initialise. */
struct ration {
    uint64_t rehearsals, steps;
    double spent_ms;               /* when the allowance ran out */
    _Atomic double next_ms;        /* 0 until then */
    _Atomic uint32_t sure_denials; /* left before the time is read again */
};

bool ration_denies(struct ration *ration);
/* Counts a rehearsal that began at `began_ms` and has just ended. One thread at a time. */
void ration_charge(struct ration *ration, uint64_t steps, bool is_repeat, double began_ms);

#endif

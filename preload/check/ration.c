/*
 * Rationing. Each kernel may be rehearsed a generous number of times. After that it is rehearsed only now and then,
 * ever more rarely, so that a server whose shapes never repeat keeps its speed and a short log.
 */
#include "preload/check/check.h"

enum { ALLOWED_REHEARSALS = 4096, ALLOWED_STEPS = 1000000000 };
/* A known shape that is rehearsed again for its device data waits for its stream, and seldom shows anything new. */
enum { REPEAT_WEIGHT = 8, REPEAT_STEP_WEIGHT = 32 };
/* A pause is this many times the last rehearsal, and at least this part of the time spent under ration. */
enum { PAUSE_PER_REHEARSAL = 200, PAUSE_GROWTH_DIVISOR = 4 };
enum { DENIALS_PER_CLOCK_READING = 32 };

bool ration_denies(struct ration *ration)
{
    /* Threads may lose each other's counts, which only makes a pause a little longer. */
    uint32_t left = atomic_load_explicit(&ration->sure_denials, memory_order_relaxed);
    if (!left && !(ration->next_ms && process_clock_ms() < ration->next_ms))
        return false;
    atomic_store_explicit(&ration->sure_denials, (left ? left : DENIALS_PER_CLOCK_READING) - 1, memory_order_relaxed);
    return true;
}

void ration_charge(struct ration *ration, uint64_t steps, bool is_repeat, double began_ms)
{
    if (reporter_options(process_reporter())->ration == RATION_OFF)
        return;
    ration->rehearsals += is_repeat ? REPEAT_WEIGHT : 1;
    ration->steps += is_repeat ? REPEAT_STEP_WEIGHT * steps : steps;
    if (ration->rehearsals < ALLOWED_REHEARSALS && ration->steps < ALLOWED_STEPS)
        return;
    double now_ms = process_clock_ms();
    if (!ration->spent_ms)
        ration->spent_ms = now_ms;
    double by_cost = (now_ms - began_ms) * PAUSE_PER_REHEARSAL,
           by_age = (now_ms - ration->spent_ms) / PAUSE_GROWTH_DIVISOR;
    ration->next_ms = now_ms + (by_cost > by_age ? by_cost : by_age);
}

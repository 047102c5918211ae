/* What the interpreter announces. It knows no rule: a rehearsal hands events to the rules, an execution faults. */
#ifndef ENGINE_MACHINE_EVENTS_H
#define ENGINE_MACHINE_EVENTS_H

#include "engine/machine/access.h"

/* `value` and `limit` are as given with each kind. */
enum incident_kind {
    /* These come with an access. value: the address; limit: its size. */
    INCIDENT_MISALIGNED,
    INCIDENT_RAGGED_STRIDE, /* limit: the row pitch of a wmma matrix, which the hardware rounds down */
    INCIDENT_OUTSIDE_VARIABLE,
    INCIDENT_OUTSIDE_BLOCK,
    INCIDENT_OUTSIDE_ALLOCATION, /* with `region` */
    INCIDENT_FREED,              /* with `region` */
    INCIDENT_NULL,
    INCIDENT_UNMAPPED,
    INCIDENT_OUTSIDE_FRAME, /* local memory or the arguments */

    INCIDENT_RAGGED_SIZE,     /* value: a copy's size; limit: what it must be a multiple of */
    INCIDENT_SOURCE_TOO_LONG, /* value: src-size; limit: cp-size */
    INCIDENT_BAD_COORDINATES, /* with `text` */
    INCIDENT_SWIZZLED_TILE,   /* value: where a swizzled tensor copy starts; limit: its size; with `period` */
    INCIDENT_TRAP,
    INCIDENT_ASSERT,
    INCIDENT_STRAY_LANES,      /* value: the live lanes that never came to a warp-wide instruction, if any */
    INCIDENT_SPLIT_BARRIER,    /* lanes of one warp came by `step` and by `other` */
    INCIDENT_SKIPPED_BARRIER,  /* a warp comes to the barrier that it was paired with while it was at `other` */
    INCIDENT_REPEATED_ARRIVAL, /* value: the barrier, at which the warp has arrived already */
    INCIDENT_BARRIER_COUNT,    /* value: the thread count given; limit: that given at `other`, or 0 if it is invalid */
    INCIDENT_NO_MBARRIER,      /* value: its address; `other`: what last wrote there, if anything */
    INCIDENT_HIDDEN_MBARRIER,  /* its init, `other`, is not ordered before this use */
    INCIDENT_MBARRIER_COUNT,   /* value: arrivals or bytes; limit: the most there may be */
    INCIDENT_MBARRIER_STRAY,   /* with `mbarrier`: an arrival that could as well belong to the phase before */
    INCIDENT_MBARRIER_SURPLUS, /* with `mbarrier`: more arrivals than the phase has left */
    INCIDENT_MBARRIER_OVERTAKEN,  /* with `mbarrier`: its phase ends, and the wait `other` for the last may not be over
                                   */
    INCIDENT_MBARRIER_OVERFILLED, /* with `mbarrier`: its copies bring `value` bytes, more than it expects
                                   */
    INCIDENT_ACCUMULATOR_TOUCHED,
    INCIDENT_WGMMA_UNFENCED,
    INCIDENT_REUSE_UNFENCED, /* value: the address that `other` used */
};

struct incident {
    enum incident_kind kind;
    struct warp *warp;
    const struct step *step;
    uint32_t lanes;
    uint64_t value, limit;
    const struct access *access;
    const struct region *region;
    const struct mbarrier *mbarrier;
    struct stamp other;
    uint32_t period;
    const char *text;
};

/* Units whose threads all wait, and why that is certain to last. */
struct standstill {
    struct unit *first;       /* a list */
    uint64_t units_unstarted; /* that would release them, but cannot start while they hold the device */
    uint64_t units_finished;
    const struct stamp *an_exit; /* of a block that ended without releasing them, or NULL; with `exit_unit` */
    uint64_t exit_unit;
};

struct cause;

/* Any of these may be NULL. */
struct observer {
    void (*on_incident)(const struct incident *incident);
    /* A warp's access that has passed the checks of alignment and bounds. */
    void (*on_access)(const struct access *access);
    /* A value from a bad read was used. */
    void (*on_misuse)(struct unit *unit, const struct cause *cause);
    /* All its threads have exited. */
    void (*on_finish)(struct unit *unit);
    void (*on_standstill)(const struct standstill *standstill);
};

/* What a GPU would raise, if anything. */
enum gpu_fault incident_fault(const struct incident *incident);

static inline void announce(const struct incident *incident)
{
    struct unit *unit = incident->warp->unit;
    /* Cut laps leave every address as it is. */
    if (incident->access || !laps_object(unit))
        unit->world->observer->on_incident(incident);
}

#endif

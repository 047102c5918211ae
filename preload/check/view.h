/* The device as the engine sees it during one check, made of our tables and the driver's answers. */
#ifndef PRELOAD_CHECK_VIEW_H
#define PRELOAD_CHECK_VIEW_H

#include "preload/check/check.h"
#include "preload/check/readback.h"

/* The mapping of the process, or the gap between two, that was looked up last. Zero-initialise, for each rehearsal. */
struct host_mapping {
    uint64_t base, end;
    enum { HOST_UNKNOWN, HOST_NOTHING, HOST_PAGEABLE } holds;
};

/* Whether a kernel must fault on the address; false if in doubt. A context of the device must be current. */
bool unmapped_is_certain(const struct device *device, uint64_t address, struct host_mapping *last);

/* It points to itself, so it cannot be copied. */
struct view {
    struct device_view device;
    const struct check *check;
    struct readback readback;
    struct host_mapping last_mapping;
    struct answers answers;
    bool met_graph_write;    /* data was asked for that an earlier node may write */
    struct lent_state *lent; /* references to the unwritten bytes of allocations */
};

/* Call both on the launching thread, with the function's context current. */
void view_open(struct view *view, const struct check *check);
void view_close(struct view *view);
/* Whether a survey has read none of the device's data but what was kept of the launch. If it has, it shows nothing. */
bool view_has_recalled_all(const struct effects *effects, const struct rehearsal *survey);

/* probe.c. Both need the function's lock. */

/* Whether this launch may be probed. It loads the probe, if that is safe now. */
bool probe_is_ready(struct view *view);
/* Runs it on the launch's stream, and waits. Returns 0 if it passes, and else its witness or PROBE_NO_ANSWER. */
uint64_t probe_run(struct view *view, const struct rehearsal *rehearsal);
#define PROBE_NO_ANSWER UINT64_MAX

#endif

/* Which addresses a kernel is certain to fault on. */
#ifndef PRELOAD_UNMAPPED_H
#define PRELOAD_UNMAPPED_H

#include "preload/devices.h"

/* The stretch of the process's addresses that was looked up last. Zero-initialise, for each rehearsal. */
struct host_stretch {
    uint64_t base, end;
    enum { HOST_UNKNOWN, HOST_NOTHING, HOST_PAGEABLE } holds;
};

/* False where there is any doubt. A context of the device must be current. */
bool unmapped_is_certain(const struct device *device, uint64_t address, struct host_stretch *last);

#endif

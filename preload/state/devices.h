/* What the driver says of a device, and of a kernel on it: the facts that the launch rules need. */
#ifndef PRELOAD_STATE_DEVICES_H
#define PRELOAD_STATE_DEVICES_H

#include "engine/engine.h"
#include "preload/process/driver.h"

enum { MAX_DEVICES = 64, DEVICE_NAME_BYTES = 96 };

struct device {
    char name[DEVICE_NAME_BYTES];
    unsigned arch; /* 90 for sm_90 */
    struct device_limits limits;
    uint32_t threads_per_sm, registers_per_sm, shared_per_sm_bytes, reserved_shared_bytes;
    bool reaches_pageable_memory; /* by HMM or ATS */
};

/* That of the current context, or NULL. It lasts as long as the process. */
const struct device *devices_current(void);
/* These can change between launches, so they are asked for each new shape. False if the driver does not answer. */
bool devices_kernel_limits(CUfunction function, struct kernel_limits *limits);
/* Fills facts->occupancy from the other facts. The driver has the last word, unless `function` is NULL. */
void devices_occupancy(const struct device *device, CUfunction function, struct launch_facts *facts);

#endif

/* The device as the engine sees it during one trial, made of our tables and the driver's answers. */
#ifndef PRELOAD_VIEW_H
#define PRELOAD_VIEW_H

#include "preload/readback.h"
#include "preload/trial.h"
#include "preload/unmapped.h"

/* It points to itself, so it cannot be copied. */
struct view {
    struct device_view device;
    const struct trial *trial;
    struct readback readback;
    struct host_stretch last_stretch;
    struct answers answers;
};

/* Call both on the launching thread, with the function's context current. */
void view_open(struct view *view, const struct trial *trial);
void view_close(struct view *view);

#endif

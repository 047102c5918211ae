/* For the `asynccheck` command: decides whether a program can run on a virtual device, and sets one up for it. */
#ifndef VIRTUAL_SETUP_H
#define VIRTUAL_SETUP_H

#include <stdbool.h>

#include "base/arena.h"
#include "virtual/models.h"

#define VIRTUAL_LIBRARIES "libcuda.so.1", "libcudart.so.13", "libcudart.so.12", "libcublas.so.13", "libcublas.so.12"

/* Whether NVIDIA's driver is installed and offers this process a device. */
bool virtual_gpu_present(void);

struct program_survey {
    const struct device_model *model; /* never NULL */
    LIST(const char *) obstacles;     /* each a sentence that says what to do; with any, do not start the program */
};

/*
 * Looks at the program file and the libraries that it needs. With `wanted` NULL, picks the model that fits their
 * device code. A script, or a file that cannot be read, has no obstacles. The arena must have an escape.
 */
struct program_survey virtual_survey(const char *path, const struct device_model *wanted, struct arena *arena);

/*
 * Changes this process's environment so that its children find the stand-in libraries in `folder`. Call it after
 * putting the checker in LD_PRELOAD. False, with errno set, if a library is missing or memory ran out.
 *
 * A process that the device could not serve (a static runtime, a kernel that cannot be executed) says why on stderr,
 * and appends that line to the file at `failures_path`, which must be absolute. If the file is not empty in the end,
 * the run has failed, whatever its status.
 */
bool virtual_enter(const char *folder, const struct device_model *model, const char *failures_path);

#endif

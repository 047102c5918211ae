/* Reads a program and its own libraries, without running them, for what keeps them off a virtual device. */
#ifndef TOOLS_RUN_PREFLIGHT_H
#define TOOLS_RUN_PREFLIGHT_H

#include "base/arena.h"
#include "virtual/models.h"

#define VIRTUAL_LIBRARIES "libcuda.so.1", "libcudart.so.13", "libcudart.so.12", "libcublas.so.13", "libcublas.so.12"

struct preflight_result {
    const struct device_model *model; /* never NULL */
    LIST(const char *) obstacles;     /* each a sentence that says what to do; with any, do not start the program */
};

/*
 * Looks at the program file and the libraries that it needs. With `wanted` NULL, picks the model that fits their
 * device code. A script, or a file that cannot be read, has no obstacles. The arena must have an escape.
 */
struct preflight_result preflight_check(const char *path, const struct device_model *wanted, struct arena *arena);

#endif

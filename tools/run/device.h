/* --device: chooses between the GPU and a virtual device, and prepares the latter. */
#ifndef TOOLS_RUN_DEVICE_H
#define TOOLS_RUN_DEVICE_H

#include "log/settings/options.h"
#include "virtual/models.h"

#include <limits.h>
#include <stdio.h>

struct device_choice {
    bool is_virtual;
    const struct device_model *model; /* NULL: whichever fits the program */
    FILE *failures;                   /* where processes record what the virtual device could not do for them */
    char outer_failures[PATH_MAX];    /* the same of the wrapper that this one runs under, or empty */
};

/* Exits on a usage error. */
struct device_choice device_choose(const struct options *options);
/* False, after saying why, if the program cannot run on the device. `libraries` is the installation's folder. */
bool device_prepare(struct device_choice *choice, const char *program_path, const char *libraries);
/* Repeats the failures on stderr, and to an outer wrapper. True if there were any. */
bool device_failed(const struct device_choice *choice);
/* For a run with no launch. Looking for the GPU is too slow to do before every run that asks for it. */
void device_say_if_absent(const struct device_choice *choice);

#endif

/* The parts of the wrapper. `build` and `inspect` use those about the virtual device. */
#ifndef TOOLS_RUN_RUN_H
#define TOOLS_RUN_RUN_H

#include "base/table.h"
#include "engine/engine.h"
#include "log/records/tally.h"
#include "log/settings/options.h"
#include "tools/cli/child.h"
#include "tools/cli/usage.h"
#include "virtual/models.h"

#include <limits.h>
#include <stdio.h>

/* installation.c */
#define LIBRARY_NAME "libasynccheck.so"

/* The folder of LIBRARY_NAME and virtual/, in PATH_MAX bytes, by a path that LD_PRELOAD can hold. */
bool installation_folder(char *folder, struct reason *why);

/* preflight.c */
#define VIRTUAL_LIBRARIES                                                                       \
    "libcuda.so.1", "libcudart.so.13", "libcudart.so.12", "libcublas.so.13", "libcublas.so.12", \
        "libasynccheck-linked.so"

struct preflight_result {
    const struct device_model *model; /* never NULL */
    LIST(const char *) obstacles;     /* each a sentence that says what to do; with any, do not start the program */
};

/*
 * Looks at the program file and the libraries that it needs. With `wanted` NULL, picks the model that fits their
 * device code. A script, or a file that cannot be read, has no obstacles. The arena must have an escape.
 */
struct preflight_result preflight_check(const char *path, const struct device_model *wanted, struct arena *arena);

/* refusals.c */
/* Each function that a file calls, and that the stand-ins in `libraries` only refuse. */
void refusals_each(const struct elf *caller, const char *libraries, void (*visit)(const char *name));

/* device.c */
struct device_choice {
    bool is_virtual;
    const struct device_model *model; /* NULL: whichever fits the program */
    FILE *failures;                   /* where processes record what the virtual device could not do for them */
    char outer_failures[PATH_MAX];    /* the same of the wrapper that this one runs under, or empty */
};

/* Exits on a usage error. */
struct device_choice device_choose(enum command_id command, const struct options *options);
/* Makes the programs that we start see this model. `libraries` is the installation's folder. */
bool device_stand_in(const struct device_model *model, const char *libraries);
/* False, after saying why, if the program cannot run on the device. `libraries` is the installation's folder. */
bool device_prepare(struct device_choice *choice, const char *program_path, const char *libraries);
/* Repeats the failures on stderr, and to an outer wrapper. True if there were any. */
bool device_failed(const struct device_choice *choice);
/* For a run with no launch. Looking for the GPU is too slow to do before every run that asks for it. */
void device_say_if_absent(const struct device_choice *choice);

/* background.c */
enum { MOST_INHERITED_CHILDREN = 64 };

/* Children that are not the program's: a shell makes one for `2> >(tee log)` before it becomes the wrapper. */
struct background {
    int inherited[MOST_INHERITED_CHILDREN];
    size_t inherited_count;
};

/* Before the program starts. Its orphans become our children. */
struct background background_watch(void);
/*
 * After it has ended. Waits up to `limit_seconds` for processes that use CUDA, and briefly for others, which may be
 * about to. A signal that would end the wrapper ends the wait. Says what is left running.
 */
void background_await(const struct background *background, const struct tally *tally, uint64_t limit_seconds);

/* postmortem.c */
/*
 * Moves the flight rings of processes that wrote no summary into their logs, so that the logs alone tell how they
 * ended, and removes the folder if nothing is in it. Returns whether there is any log.
 */
bool postmortem_collect(const char *run_folder, const struct ending *ending);

/* jit.c */

void jit_ask_for_lines(void);

#endif

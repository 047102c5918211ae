/* --device: chooses between the GPU and a virtual device, and prepares the latter. */
#include "tools/run/run.h"

#include "log/common/files.h"
#include "log/common/output.h"
#include "log/common/text.h"
#include "tools/cli/child.h"
#include "tools/cli/usage.h"
#include "virtual/protocol.h"

#include <dlfcn.h>
#include <errno.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_FAILURES_SHOWN = 5 };

static bool driver_has_device(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!driver || dlsym(driver, VIRTUAL_READ_SYMBOL))
        return false;
    int (*init)(unsigned) = (int (*)(unsigned))dlsym(driver, "cuInit");
    int (*get_count)(int *) = (int (*)(int *))dlsym(driver, "cuDeviceGetCount");
    int count = 0;
    return init && get_count && init(0) == 0 && get_count(&count) == 0 && count > 0;
}

/* Asked in a child: a driver, once started, keeps threads and the device open, and does not survive a fork. */
static bool gpu_is_present(void)
{
    int answer[2];
    if (pipe(answer) != 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        _exit(driver_has_device() && write(answer[1], "y", 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    close(answer[1]);
    bool present = TEMP_FAILURE_RETRY(read(answer[0], &(char){0}, 1)) == 1;
    close(answer[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return present;
}

static _Noreturn void fail_on_unknown(enum command_id command, const char *device)
{
    char names[256] = "auto, gpu";
    for (size_t i = 0; model_at(i); i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), ", %s", model_at(i)->name);
    usage_fail(command, "bad value '%.80s' for --device: valid values are %s", device, names);
}

struct device_choice device_choose(enum command_id command, const struct options *options)
{
    if (!options->device || strcasecmp(options->device, "auto") == 0)
        return (struct device_choice){.is_virtual = options->check_only || !gpu_is_present()};
    if (strcasecmp(options->device, "gpu") == 0) {
        if (options->check_only)
            usage_fail(COMMAND_RUN, "--check-only needs a virtual device, not --device gpu");
        return (struct device_choice){0};
    }
    const struct device_model *model = model_named(options->device);
    if (!model)
        fail_on_unknown(command, options->device);
    return (struct device_choice){.is_virtual = true, .model = model};
}

/* NULL if there are obstacles. */
static const struct device_model *choose_model(const struct device_choice *choice, const char *path,
                                               struct arena *arena)
{
    jmp_buf escape;
    arena->escape = &escape;
    if (setjmp(escape)) {
        arena->escape = NULL;
        say("ran out of memory while reading %s", path);
        return NULL;
    }
    struct preflight_result preflight = preflight_check(path, choice->model, arena);
    arena->escape = NULL;
    if (!preflight.obstacles.count)
        return preflight.model;
    say("%s%s cannot run on a virtual %s, so it was not started and nothing was checked:",
        choice->model || gpu_is_present() ? "" : "there is no GPU, and ", path, preflight.model->name);
    for (size_t i = 0; i < preflight.obstacles.count; i++)
        say("  %s", preflight.obstacles.at[i]);
    return NULL;
}

/*
 * Makes child processes load the stand-in libraries. The search path alone would not do, because the loader puts a
 * program's RPATH to the toolkit first. A preloaded library answers for its name whatever the paths say.
 */
bool device_stand_in(const struct device_model *model, const char *libraries)
{
    static const char *const names[] = {VIRTUAL_LIBRARIES};
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!path_format(path, "%s/virtual/%s", libraries, names[i]) || access(path, R_OK) != 0)
            return false;
        environment_append("LD_PRELOAD", ":", path);
    }
    *strrchr(path, '/') = '\0';
    environment_join("LD_LIBRARY_PATH", path, ":", getenv("LD_LIBRARY_PATH"));
    path_format(path, "%s/virtual/bin", libraries);
    environment_join("PATH", path, ":", getenv("PATH") ? getenv("PATH") : _PATH_DEFPATH);
    /* CuPy's own build of CUB has no PTX. */
    setenv("CUPY_ACCELERATORS", "", false);
    return setenv(VIRTUAL_MODEL_VARIABLE, model->name, true) == 0;
}

bool device_prepare(struct device_choice *choice, const char *program_path, const char *libraries)
{
    if (!choice->is_virtual)
        return true;
    struct arena arena = {0};
    const struct device_model *model = choose_model(choice, program_path, &arena);
    arena_release(&arena);
    if (!model)
        return false;
    const char *outer_failures = getenv(VIRTUAL_FAILURES_VARIABLE);
    path_format(choice->outer_failures, "%s", outer_failures ? outer_failures : "");
    /* A process that the device cannot serve adds a line to this file. It is in memory, so a full disk cannot hide it.
     */
    int descriptor = memfd_create("asynccheck-failures", MFD_CLOEXEC);
    choice->failures = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    char failures_path[PATH_MAX];
    if (!choice->failures || !path_format(failures_path, "/proc/%d/fd/%d", (int)getpid(), descriptor) ||
        !device_stand_in(model, libraries) || setenv(VIRTUAL_FAILURES_VARIABLE, failures_path, true) != 0) {
        say("cannot set up the virtual device from %s/virtual: %s", libraries, strerror(errno));
        return false;
    }
    if (!choice->model)
        say("running on a virtual %s (%s), not on a GPU", model->name, model->product);
    return true;
}

void device_say_if_absent(const struct device_choice *choice)
{
    if (!choice->is_virtual && !gpu_is_present())
        say("no GPU was found; leave out --device gpu to run on a virtual one");
}

bool device_failed(const struct device_choice *choice)
{
    uint64_t shown[MOST_FAILURES_SHOWN] = {0};
    char *line = NULL;
    size_t capacity = 0, count = 0;
    while (choice->failures && count < MOST_FAILURES_SHOWN && getline(&line, &capacity, choice->failures) > 0) {
        line[strcspn(line, "\n")] = '\0';
        uint64_t hash = hash_text(0, line);
        if (memmem(shown, sizeof shown, &hash, sizeof hash))
            continue;
        shown[count++] = hash;
        say("the run failed: %s", line);
        FILE *outer = *choice->outer_failures ? fopen(choice->outer_failures, "ae") : NULL;
        if (outer) {
            fprintf(outer, "%s\n", line);
            fclose(outer);
        }
    }
    free(line);
    return count;
}

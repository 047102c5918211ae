#include "tools/device.h"

#include "log/common/files.h"
#include "log/common/output.h"
#include "tools/usage.h"
#include "virtual/protocol.h"
#include "virtual/setup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_FAILURES_SHOWN = 5 };

static _Noreturn void fail_on_unknown(const char *device)
{
    char names[256] = "auto, gpu";
    for (size_t i = 0; model_at(i); i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), ", %s", model_at(i)->name);
    usage_fail(COMMAND_RUN, "bad value '%.80s' for --device: valid values are %s", device, names);
}

struct device_choice device_choose(const struct options *options)
{
    if (!options->device || strcasecmp(options->device, "auto") == 0)
        return (struct device_choice){.is_virtual = options->check_only || !virtual_gpu_present()};
    if (strcasecmp(options->device, "gpu") == 0) {
        if (options->check_only)
            usage_fail(COMMAND_RUN, "--check-only needs a virtual device, not --device gpu");
        return (struct device_choice){0};
    }
    const struct device_model *model = model_named(options->device);
    if (!model)
        fail_on_unknown(options->device);
    return (struct device_choice){.is_virtual = true, .model = model};
}

/* NULL if there are obstacles. */
static const struct device_model *survey_program(const struct device_choice *choice, const char *path,
                                                 struct arena *arena)
{
    jmp_buf escape;
    arena->escape = &escape;
    if (setjmp(escape)) {
        arena->escape = NULL;
        say("ran out of memory while reading %s", path);
        return NULL;
    }
    struct program_survey survey = virtual_survey(path, choice->model, arena);
    arena->escape = NULL;
    if (!survey.obstacles.count)
        return survey.model;
    say("%s%s cannot run on a virtual %s, so it was not started and nothing was checked:",
        choice->model || virtual_gpu_present() ? "" : "there is no GPU, and ", path, survey.model->name);
    for (size_t i = 0; i < survey.obstacles.count; i++)
        say("  %s", survey.obstacles.at[i]);
    return NULL;
}

bool device_prepare(struct device_choice *choice, const char *program_path, const char *libraries)
{
    if (!choice->is_virtual)
        return true;
    struct arena arena = {0};
    const struct device_model *model = survey_program(choice, program_path, &arena);
    arena_release(&arena);
    if (!model)
        return false;
    const char *outer_failures = getenv(VIRTUAL_FAILURES_VARIABLE);
    path_format(choice->outer_failures, "%s", outer_failures ? outer_failures : "");
    /* A file in memory: a full disk must not turn a failed run into a pass. */
    int descriptor = memfd_create("asynccheck-failures", MFD_CLOEXEC);
    choice->failures = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    char folder[PATH_MAX], failures_path[PATH_MAX];
    if (!choice->failures || !path_format(failures_path, "/proc/%d/fd/%d", (int)getpid(), descriptor) ||
        !path_format(folder, "%s/virtual", libraries) || !virtual_enter(folder, model, failures_path)) {
        say("cannot set up the virtual device from %s/virtual: %s", libraries, strerror(errno));
        return false;
    }
    if (!choice->model)
        say("running on a virtual %s (%s), not on a GPU", model->name, model->product);
    return true;
}

void device_say_if_absent(const struct device_choice *choice)
{
    if (!choice->is_virtual && !virtual_gpu_present())
        say("no GPU was found; leave out --device gpu to run on a virtual one");
}

static bool is_among(const char *line, char *const *lines, size_t count)
{
    while (count && strcmp(lines[count - 1], line) != 0)
        count--;
    return count;
}

bool device_failed(const struct device_choice *choice)
{
    char *shown[MOST_FAILURES_SHOWN], *line = NULL;
    size_t capacity = 0, count = 0;
    while (choice->failures && count < MOST_FAILURES_SHOWN && getline(&line, &capacity, choice->failures) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (is_among(line, shown, count))
            continue;
        say("the run failed: %s", line);
        shown[count++] = line;
        line = NULL;
    }
    free(line);
    FILE *outer = count && *choice->outer_failures ? fopen(choice->outer_failures, "ae") : NULL;
    for (size_t i = 0; i < count; i++) {
        if (outer)
            fprintf(outer, "%s\n", shown[i]);
        free(shown[i]);
    }
    if (outer)
        fclose(outer);
    return count;
}

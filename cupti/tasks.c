#include "cupti/tasks.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The driver names its threads "cuda-EvtHandlr", and "cuda" with eleven hexadecimal digits. */
static bool is_drivers(pid_t id)
{
    char path[64], name[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", id);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    const bool is_named = fgets(name, sizeof name, file) && strncmp(name, "cuda", 4) == 0;
    fclose(file);
    return is_named && (strcmp(name + 4, "-EvtHandlr\n") == 0 || strspn(name + 4, "0123456789abcdef") == 11);
}

struct tasks tasks_list(void)
{
    struct tasks tasks = {0};
    DIR *folder = opendir("/proc/self/task");
    if (!folder)
        return tasks;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (!id || is_drivers(id))
            continue;
        if (tasks.count == MOST_TASKS) {
            tasks.count = 0;
            break;
        }
        tasks.ids[tasks.count++] = id;
    }
    closedir(folder);
    return tasks;
}

bool tasks_are_among(const struct tasks *some, const struct tasks *all)
{
    size_t found = 0;
    for (size_t i = 0; i < some->count; i++)
        for (size_t j = 0; j < all->count; j++)
            found += some->ids[i] == all->ids[j];
    return found && found == some->count;
}

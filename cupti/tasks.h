/* The process's threads, as /proc lists them. The driver's own are left out. */
#ifndef CUPTI_TASKS_H
#define CUPTI_TASKS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { MOST_TASKS = 8 };

struct tasks {
    size_t count; /* 0 if there are too many, or they cannot be listed */
    pid_t ids[MOST_TASKS];
};

struct tasks tasks_list(void);
/* False too if either list is unknown. */
bool tasks_are_among(const struct tasks *some, const struct tasks *all);

#endif

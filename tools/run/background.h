/* The processes that the program leaves in the background. Their errors count, so the wrapper waits for them. */
#ifndef TOOLS_RUN_BACKGROUND_H
#define TOOLS_RUN_BACKGROUND_H

#include "log/records/tally.h"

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

#endif

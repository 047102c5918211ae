/* The line on a terminal that shows how far a long rehearsal has come. One thread at a time. */
#ifndef LOG_WRITE_PROGRESS_H
#define LOG_WRITE_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* Zero-initialise. */
struct progress {
    uint64_t due_ms; /* 0 while no rehearsal is being followed */
    bool shown;
};

void progress_update(struct progress *progress, const char *kernel, uint64_t blocks_done, uint64_t blocks_planned);
/* Call it before writing anything else to stderr. */
void progress_clear(struct progress *progress);

#endif

/*
 * The launch that a thread is rehearsing. It is not yet counted or logged, so it is noted in memory that outlives the
 * process: whoever finds the note after the process has ended counts the launch as partial.
 */
#ifndef LOG_RECORDS_REHEARSING_H
#define LOG_RECORDS_REHEARSING_H

#include "log/records/records.h"

#include <stdatomic.h>

enum { REHEARSING_KERNEL_BYTES = 256 };

/* Why it may take long, which decides the advice. */
enum rehearsing_extent { REHEARSING_NOTHING, REHEARSING_IN_BUDGET, REHEARSING_ALL_BY_DEFAULT, REHEARSING_ALL_AS_ASKED };

struct rehearsing {
    _Atomic uint32_t extent;
    uint32_t grid[3], block[3];
    char kernel[REHEARSING_KERNEL_BYTES];
};

void rehearsing_begin(struct rehearsing *note, enum rehearsing_extent extent, const char *kernel,
                      const uint32_t grid[3], const uint32_t block[3]);

struct cut_rehearsal {
    struct launch_record launch; /* with no id */
    char kernel[REHEARSING_KERNEL_BYTES];
};

/* False if no rehearsal is under way. Safe on a note that is being written, or is corrupt. */
bool rehearsing_read(const struct rehearsing *note, struct cut_rehearsal *cut);

#endif

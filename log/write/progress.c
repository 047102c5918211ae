/* The line on a terminal that shows how far a long rehearsal has come. One thread at a time. */
#include "log/write/parts.h"

#include "log/common/output.h"
#include "log/common/text.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { DELAY_MS = 1000, PERIOD_MS = 200, NAME_BYTES = 32 /* a line that wraps could not be erased */ };

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        output_write(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
    progress->shown = false;
}

static void show(struct progress *progress, const char *kernel, uint64_t blocks_done, uint64_t blocks_planned)
{
    struct memstream buffer;
    if (!output_is_terminal(STDERR_FILENO) || !memstream_open(&buffer))
        return;
    char name[NAME_BYTES];
    copy_shortened(name, sizeof name, kernel_short_name(kernel).text);
    put_within(buffer.stream, ERASE_LINE "asynccheck: rehearsing `", name, "`");
    fprintf(buffer.stream, ": block %" PRIu64 " of %" PRIu64, blocks_done, blocks_planned);
    memstream_print(&buffer);
    progress->shown = true;
}

void progress_update(struct progress *progress, const char *kernel, uint64_t blocks_done, uint64_t blocks_planned)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    if (blocks_done >= blocks_planned) {
        progress_clear(progress);
        progress->due_ms = 0;
    } else if (!progress->due_ms) {
        progress->due_ms = now_ms + DELAY_MS;
    } else if (now_ms >= progress->due_ms) {
        progress->due_ms = now_ms + PERIOD_MS;
        show(progress, kernel, blocks_done, blocks_planned);
    }
}

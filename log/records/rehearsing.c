#include "log/records/rehearsing.h"

#include "base/arena.h"
#include "log/common/text.h"

#include <string.h>

#define CUT_SHORT "its rehearsal was cut short"

void rehearsing_begin(struct rehearsing *note, enum rehearsing_extent extent, const char *kernel,
                      const uint32_t grid[3], const uint32_t block[3])
{
    size_t size_bytes = strlen(kernel) + 1;
    if (size_bytes <= sizeof note->kernel)
        memcpy(note->kernel, kernel, size_bytes);
    else
        copy_shortened(note->kernel, sizeof note->kernel, kernel_short_name(kernel).text);
    memcpy(note->grid, grid, sizeof note->grid);
    memcpy(note->block, block, sizeof note->block);
    atomic_store_explicit(&note->extent, extent, memory_order_release);
}

bool rehearsing_read(const struct rehearsing *note, struct cut_rehearsal *cut)
{
    static const char *const reasons[] = {
        [REHEARSING_IN_BUDGET] = CUT_SHORT,
        [REHEARSING_ALL_BY_DEFAULT] =
            CUT_SHORT "; `--check-only` is far quicker, as it rehearses fewer blocks and executes none",
        [REHEARSING_ALL_AS_ASKED] = CUT_SHORT "; it is far quicker without `--blocks all`",
    };
    uint32_t extent = note->extent;
    if (extent == REHEARSING_NOTHING || extent >= COUNT_OF(reasons))
        return false;
    memcpy(cut->kernel, note->kernel, sizeof cut->kernel);
    cut->kernel[sizeof cut->kernel - 1] = '\0';
    cut->launch = (struct launch_record){
        .kernel = cut->kernel, .cluster = {1, 1, 1}, .verdict = VERDICT_PARTIAL, .reason = reasons[extent]};
    memcpy(cut->launch.grid, note->grid, sizeof note->grid);
    memcpy(cut->launch.block, note->block, sizeof note->block);
    return true;
}

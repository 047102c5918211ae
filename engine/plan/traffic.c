/* Measures a launch's traffic, by a rehearsal of every block and iteration that looks for no faults. */
#include "engine/analysis/traffic/meter.h"
#include "engine/engine.h"

#include <stdlib.h>

int traffic_compare(const struct traffic *a, const struct traffic *b)
{
    const uint64_t excess_a = a->transactions - a->ideal_transactions,
                   excess_b = b->transactions - b->ideal_transactions;
    const uint64_t place_a = (uint64_t)a->line << 2 | a->worst.is_shared << 1 | a->is_store,
                   place_b = (uint64_t)b->line << 2 | b->worst.is_shared << 1 | b->is_store;
    return excess_a != excess_b ? (excess_a > excess_b ? -1 : 1) : (place_a > place_b) - (place_a < place_b);
}

static int worst_first(const void *a, const void *b)
{
    return traffic_compare(a, b);
}

struct traffic_report kernel_traffic(struct kernel *kernel, const struct launch *launch,
                                     const struct device_view *device, const struct rehearsal_options *asked,
                                     struct arena *arena)
{
    struct meter meter = {.lock = PTHREAD_MUTEX_INITIALIZER};
    const struct rehearsal_options options = {REHEARSE_ALL,
                                              asked->budget_steps,
                                              asked->jobs,
                                              .disabled_rules = UINT32_MAX,
                                              .survey = &(struct survey){0},
                                              .meter = &meter,
                                              .every_iteration = true,
                                              .progress = asked->progress,
                                              .context = asked->context};
    struct traffic_report report = {.gap = kernel_rehearse(kernel, launch, device, &options, arena).reason};
    struct traffic *lines = ARENA_NEW(arena, struct traffic, meter.sums.lines.count + 1);
    if (meter.out_of_memory || !lines)
        report.gap = "memory ran out";
    for (; !report.gap && report.count < meter.sums.lines.count; report.count++) {
        const struct line_traffic *line = meter.sums.lines.at[report.count];
        struct reason remedy;
        lines[report.count] = line->traffic;
        if (line->worst_excess && line->traffic.worst.is_shared &&
            request_remedy(&line->traffic.worst, line->worst_base, &remedy))
            lines[report.count].remedy = arena_text(arena, remedy.text);
    }
    if (report.count)
        qsort(lines, report.count, sizeof *lines, worst_first);
    report.lines = lines;
    arena_release(&meter.arena);
    return report;
}

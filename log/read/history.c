#include "log/read/history.h"

#include <stdlib.h>

static const unsigned worst_first[OUTCOME_COUNT] = {VERDICT_HAZARD, VERDICT_PARTIAL, VERDICT_UNCHECKED, VERDICT_CLEAN,
                                                    OUTCOME_EXCLUDED};

static size_t kernel_rank(const struct kernel_history *kernel)
{
    size_t rank = 0;
    while (rank + 1 < OUTCOME_COUNT && !kernel->record_counts[worst_first[rank]])
        rank++;
    return rank;
}

unsigned kernel_outcome(const struct kernel_history *kernel)
{
    return worst_first[kernel_rank(kernel)];
}

static int compare_kernels(const void *a, const void *b)
{
    const struct kernel_history *left = *(struct kernel_history *const *)a, *right = *(struct kernel_history *const *)b;
    int by_rank = (int)kernel_rank(left) - (int)kernel_rank(right);
    return by_rank ? by_rank : strcmp(left->name, right->name);
}

static int compare_causes(const void *a, const void *b)
{
    const struct cause *left = *(struct cause *const *)a, *right = *(struct cause *const *)b;
    int by_severity = (int)right->diagnostic.finding.severity - (int)left->diagnostic.finding.severity;
    int by_rule = (int)left->diagnostic.finding.rule - (int)right->diagnostic.finding.rule;
    return by_severity ? by_severity : by_rule ? by_rule : (int)left->position - (int)right->position;
}

static int compare_traffic(const void *left, const void *right)
{
    const struct traffic_record *const *a = left, *const *b = right;
    return traffic_compare(&(*a)->traffic, &(*b)->traffic);
}

void history_settle(struct history *history)
{
    if (history->traffic.count)
        qsort(history->traffic.at, history->traffic.count, sizeof *history->traffic.at, compare_traffic);
    if (history->causes.count)
        qsort(history->causes.at, history->causes.count, sizeof *history->causes.at, compare_causes);
    if (history->kernels.count)
        qsort(history->kernels.at, history->kernels.count, sizeof *history->kernels.at, compare_kernels);
    for (size_t i = 0; history->processes.count == 1 && i < history->causes.count; i++)
        history->causes.at[i]->process = NULL;
    history->totals.counts[COUNT_PROCESSES] = history->processes.count;
    for (size_t i = 0; i < history->processes.count; i++)
        for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++)
            history->totals.outcomes[outcome] += history->processes.at[i]->outcomes[outcome];
}

/* global-uninitialized: global bytes that no copy, memset or kernel wrote reach a result, an address or a branch. */
#include "engine/rules/report/rule.h"

static void on_misuse(struct cluster_record *cluster, const struct cause *cause)
{
    struct pending_finding *finding = conflict_begin(cluster, cause, RULE_GLOBAL_UNINITIALIZED);
    if (!finding)
        return;
    const struct allocation *allocation = &cause->region->allocation;
    const uint64_t offset = cause->global_address - allocation->base;
    const bool updates = insn_of(cluster->state, cause->read.site)->memory.reduces;
    finding->data.allocated_address = allocation->base;
    finding_site(finding, cause->read, updates ? "updated" : "read");
    if (cause->use.site != cause->read.site)
        finding_site(finding, cause->use, "used");
    finding_message(finding,
                    updates ? "%s is updated where nothing has written it"
                            : "%s is read where nothing has written it, and the value is used",
                    words_buffer(finding, cause->region));
    if (written_find(allocation->written, 0, allocation->size_bytes, true) == allocation->size_bytes)
        finding_note(finding, "none of its %llu bytes had been written before this launch",
                     (unsigned long long)allocation->size_bytes);
    else
        finding_note(finding, "of its %llu bytes, those from offset %llu up to %llu had not been written",
                     (unsigned long long)allocation->size_bytes, (unsigned long long)offset,
                     (unsigned long long)written_find(allocation->written, offset, allocation->size_bytes, true));
    finding_help(finding, "`cudaMalloc` and `torch.empty` do not clear memory: fill it first, or drop the value with a "
                          "branch or a select; multiplying by zero does not clear a stale NaN");
    conflict_finish(finding, cluster, cause);
}

const struct rule global_uninitialized = {.on_misuse = on_misuse};
